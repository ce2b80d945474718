package fault

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
)

// policyPhrases tell a 403 of admission policy from one of RBAC or a proxy. The API gives no other sign.
var policyPhrases = slices.Concat(settingPhrases, []string{
	"denied the request", "denied request", "security context constraint", "insufficient quota to match these scopes",
})

// settingPhrases are those of what is set for a namespace: its Pod Security label, a quota that wants requests or limits, and a LimitRange.
var settingPhrases = []string{"violates PodSecurity", "must specify", "usage per ", "limit to request ratio"}

// passingDenial matches a denial by a webhook or a policy that speaks of the remote's state, and not of the workload:
// an object that it needs is missing, a quota of its own is full, or the policy's parameters have yet to be made.
var passingDenial = regexp.MustCompile(
	`(?s)denied (the )?request: .*("[^"]+" not found|(?i:exceed\w* (\w+ )?quota|quota exceeded)|failed to configure (policy|binding))`)

// FromRemote sorts the error of a request to a remote. doing is a phrase such as `creating pods in "team-a"`.
// Whatever is not known to be terminal is transient, because a job that waits is not lost.
func FromRemote(remote, doing string, err error) error {
	if err == nil || As(err) != nil {
		return err
	}
	message := err.Error()
	hasPhrase := func(phrase string) bool { return strings.Contains(message, phrase) }
	forbidden := apierrors.IsForbidden(err)
	quota := ExceedsQuota(err)

	switch {
	case hasPhrase("strict decoding error"):
		return remoteRefusal(`remote %q would drop fields, as its CRD is older than the host's; upgrade it or leave them out: %s`,
			remote, message[strings.Index(message, "strict decoding error"):])
	case quota && exceedsWholeQuota(message):
		f := Wait(QuotaFull, "the whole quota on remote %q is too small; have it raised, or ask for less: %s", remote, steadyWords(message))
		f.Oversized = true
		return f
	case quota:
		return Wait(QuotaFull, "the quota on remote %q is full: %s", remote, steadyWords(message))
	case forbidden && (hasPhrase("insufficient quota to match these scopes") || hasPhrase("status unknown for quota")):
		return Wait(QuotaFull, "remote %q has no quota for it yet: %s", remote, message)
	case passingDenial.MatchString(message):
		return Wait(RemoteError, "remote %q refuses %s for now: %s", remote, doing, message)
	case isVerdict(err):
		f := remoteRefusal("remote %q refuses %s: %s", remote, doing, message)
		f.MayBeLifted = forbidden && slices.ContainsFunc(settingPhrases, hasPhrase)
		return f
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return Wait(MissingNamespace, "remote %q refuses %s, as that namespace is being deleted", remote, doing)
	case forbidden:
		return Wait(RemoteForbidden, "remote %q forbids %s: %s", remote, doing, message)
	default:
		return Wait(RemoteError, "%s on remote %q failed: %s", doing, remote, message)
	}
}

// isVerdict reports whether an API server or its admission has judged the object itself.
func isVerdict(err error) bool {
	// A proxy's error page says nothing about the object.
	fromAPIServer := !apierrors.IsUnexpectedServerError(err)
	malformed := apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
	hasPhrase := func(phrase string) bool { return strings.Contains(err.Error(), phrase) }
	deniedByPolicy := apierrors.IsForbidden(err) && slices.ContainsFunc(policyPhrases, hasPhrase)
	return apierrors.IsRequestEntityTooLargeError(err) || fromAPIServer && malformed || deniedByPolicy
}

// ExceedsQuota reports whether a cluster refused an object because a ResourceQuota is full.
func ExceedsQuota(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
}

// IsDenial reports whether a remote would refuse the same request again, however much of its quota were free.
func IsDenial(err error) bool {
	return err != nil && !ExceedsQuota(err) && (isVerdict(err) || IsTerminal(FromRemote("", "", err)))
}

// LacksAccount reports whether a remote refused a pod because its service account does not exist.
func LacksAccount(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "error looking up service account")
}

func remoteRefusal(format string, args ...any) *Fault {
	f := Refuse(format, args...)
	f.Reason = RemoteRefused
	return f
}

var (
	quotaAmounts = regexp.MustCompile(`requested: (\S+), used: \S+, limited: (\S+)`)
	usedAmounts  = regexp.MustCompile(` used: \S+,`)
	refusedName  = regexp.MustCompile(`^\S+ "[^"]*" is forbidden: `)
)

// steadyWords leaves out of a quota's refusal what differs between two tries, as each new message would be a write on the host:
// the amounts in use, and the name, which is another in a dry run.
func steadyWords(message string) string {
	return usedAmounts.ReplaceAllString(refusedName.ReplaceAllString(message, ""), "")
}

// exceedsWholeQuota reports whether a quota's refusal shows a request that would not fit even if nothing else ran.
func exceedsWholeQuota(message string) bool {
	found := quotaAmounts.FindStringSubmatch(message)
	if found == nil {
		return false
	}
	limits := amounts(found[2])
	for name, requested := range amounts(found[1]) {
		if limit, ok := limits[name]; ok && requested.Cmp(limit) > 0 {
			return true
		}
	}
	return false
}

// amounts parses a list such as "cpu=1,pods=2".
func amounts(list string) map[string]resource.Quantity {
	parsed := map[string]resource.Quantity{}
	for pair := range strings.SplitSeq(list, ",") {
		name, text, _ := strings.Cut(pair, "=")
		if amount, err := resource.ParseQuantity(text); err == nil {
			parsed[name] = amount
		}
	}
	return parsed
}
