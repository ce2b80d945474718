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

// FromRemote sorts the error of a request to a remote; doing is like `creating pods in "team-a"`.
// Whatever is not known to be final is transient, because a job that waits is not lost.
func FromRemote(remote, doing string, err error) error {
	if err == nil || As(err) != nil {
		return err
	}
	words := err.Error()
	hasPhrase := func(phrase string) bool { return strings.Contains(words, phrase) }
	// A proxy's error page says nothing about the object.
	fromAPIServer := !apierrors.IsUnexpectedServerError(err)
	forbidden := apierrors.IsForbidden(err)
	quota := forbidden && hasPhrase("exceeded quota")

	switch {
	case hasPhrase("strict decoding error"):
		return final(`remote %q would drop fields, as its CRD is older than the host's; upgrade it or leave them out: %s`,
			remote, words[strings.Index(words, "strict decoding error"):])
	case quota && exceedsWholeQuota(words):
		return final("the workload is larger than the whole quota on remote %q: %s", remote, words)
	case quota:
		return Wait(QuotaFull, "the quota on remote %q is full: %s", remote, usedAmounts.ReplaceAllString(words, ""))
	case apierrors.IsRequestEntityTooLargeError(err),
		fromAPIServer && (apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)),
		forbidden && slices.ContainsFunc(policyPhrases, hasPhrase):
		return final("remote %q refuses %s: %s", remote, doing, words)
	case forbidden:
		return Wait(RemoteForbidden, "remote %q forbids %s: %s", remote, doing, words)
	default:
		return Wait(RemoteError, "%s on remote %q failed: %s", doing, remote, words)
	}
}

func final(format string, args ...any) error {
	f := Refuse(format, args...)
	f.Reason = RemoteRefused
	return f
}

var (
	quotaAmounts = regexp.MustCompile(`requested: (\S+), used: \S+, limited: (\S+)`)
	// usedAmounts change all the time, and each new message would be a write on the host.
	usedAmounts = regexp.MustCompile(` used: \S+,`)
)

func exceedsWholeQuota(words string) bool {
	found := quotaAmounts.FindStringSubmatch(words)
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
