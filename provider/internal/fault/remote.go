package fault

import (
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
)

// policyPhrases tell a 403 of admission policy from one of RBAC or a proxy. The API gives no other sign.
var policyPhrases = []string{
	"violates PodSecurity", "denied the request", "denied request", "security context constraint",
	"must specify", "usage per ", "limit to request ratio", "insufficient quota to match these scopes",
}

// FromRemote sorts the error of a request to a remote. doing is a phrase such as `creating pods in "team-a"`.
// Whatever is not known to be terminal is transient, because a job that waits is not lost.
func FromRemote(remote, doing string, err error) error {
	if err == nil || As(err) != nil {
		return err
	}
	message := err.Error()
	hasPhrase := func(phrase string) bool { return strings.Contains(message, phrase) }
	// A proxy's error page says nothing about the object.
	fromAPIServer := !apierrors.IsUnexpectedServerError(err)
	forbidden := apierrors.IsForbidden(err)
	quota := ExceedsQuota(err)
	malformed := apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
	deniedByPolicy := forbidden && slices.ContainsFunc(policyPhrases, hasPhrase)

	switch {
	case hasPhrase("strict decoding error"):
		return remoteRefusal(`remote %q would drop fields, as its CRD is older than the host's; upgrade it or leave them out: %s`,
			remote, message[strings.Index(message, "strict decoding error"):])
	case quota && exceedsWholeQuota(message):
		return remoteRefusal("the workload is larger than the whole quota on remote %q: %s", remote, message)
	case quota:
		return Wait(QuotaFull, "the quota on remote %q is full: %s", remote, usedAmounts.ReplaceAllString(message, ""))
	case apierrors.IsRequestEntityTooLargeError(err), fromAPIServer && malformed, deniedByPolicy:
		return remoteRefusal("remote %q refuses %s: %s", remote, doing, message)
	case forbidden:
		return Wait(RemoteForbidden, "remote %q forbids %s: %s", remote, doing, message)
	default:
		return Wait(RemoteError, "%s on remote %q failed: %s", doing, remote, message)
	}
}

// ExceedsQuota reports whether a cluster refused an object because a ResourceQuota is full.
func ExceedsQuota(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
}

// IsDenial reports whether a remote would refuse the same request again, however much of its quota were free.
func IsDenial(err error) bool { return !ExceedsQuota(err) && IsTerminal(FromRemote("", "", err)) }

// LacksAccount reports whether a remote refused a pod because its service account does not exist.
func LacksAccount(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "error looking up service account")
}

func remoteRefusal(format string, args ...any) error {
	f := Refuse(format, args...)
	f.Reason = RemoteRefused
	return f
}

var (
	quotaAmounts = regexp.MustCompile(`requested: (\S+), used: \S+, limited: (\S+)`)
	// usedAmounts change all the time, and each new message would be a write on the host.
	usedAmounts = regexp.MustCompile(` used: \S+,`)
)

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
