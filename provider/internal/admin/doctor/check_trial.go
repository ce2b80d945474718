package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/fault"
)

// maxGuesses bounds the namespaces that are tried where the config names none.
const maxGuesses = 10

// checkTrial wants a pod to pass in each namespace that the config names. If it names none, one that passes is enough:
// a namespace that may use the node need not be meant for any work.
func checkTrial(ctx context.Context, d *Doctor) []Finding {
	if d.Trial.Namespace != "" {
		return []Finding{d.tryNamespace(ctx, d.Trial.Namespace)}
	}
	served, err := d.served()
	if err != nil {
		return []Finding{couldNotTell("which namespaces may use the node", err.Error(), "name one with --probe-namespace")}
	}
	if len(served) == 0 {
		return []Finding{warn("no namespace of the host may use the node, so no work can run",
			"make one, or mend host.namespaces, host.namespaceSelector or remote.namespaces in farnode's config")}
	}
	var findings []Finding
	for _, namespace := range served {
		if slices.Contains(d.namedNamespaces(), namespace) {
			findings = append(findings, d.tryNamespace(ctx, namespace))
		}
	}
	if len(findings) > 0 {
		return withOneOK(findings)
	}
	return []Finding{bestOf(served[:min(len(served), maxGuesses)], func(namespace string) Finding { return d.tryNamespace(ctx, namespace) })}
}

func (d *Doctor) tryNamespace(ctx context.Context, namespace string) Finding {
	account, err := d.trialAccount(ctx, namespace)
	if err != nil {
		return notChecked(err)
	}
	return bestOf(trialSizes, func(limits corev1.ResourceList) Finding {
		return judgeTrial(&d.Config, d.tryPod(ctx, d.Trial.pod(d.Owner.Node, namespace, account, limits)))
	})
}

// bestOf tries until one passes. If none does, it returns the first that is no failure, or else the first.
func bestOf[T any](choices []T, try func(T) Finding) (best Finding) {
	for _, choice := range choices {
		found := try(choice)
		if found.Result == OK || found.Result == Skip {
			return found
		}
		if isBetter := best.Result == Fail && found.Result != Fail; best.Result == "" || isBetter {
			best = found
		}
	}
	return best
}

// withOneOK keeps every problem, and lets the first finding that has none stand for the others.
func withOneOK(findings []Finding) []Finding {
	isOK := func(f Finding) bool { return f.Result == OK }
	problems := slices.DeleteFunc(slices.Clone(findings), isOK)
	first := slices.IndexFunc(findings, isOK)
	if first < 0 {
		return problems
	}
	passed := findings[first]
	if others := len(findings) - len(problems) - 1; others > 0 {
		passed.Detail += fmt.Sprintf("; other namespaces that pass: %d", others)
	}
	return append([]Finding{passed}, problems...)
}

func couldNotTell(what, cause, fix string) Finding {
	return warn("could not tell "+what+": "+cause, fix)
}

const otherTrial = "--probe-namespace and --probe-image change the pod that doctor tries"

func judgeTrial(c *config.Config, run trialRun) Finding {
	pod := fmt.Sprintf("an ordinary pod of namespace %q", run.namespace)
	switch {
	case run.err == nil && run.reached == remoteAdmission:
		return ok("in a dry run, the host admits %s, and the remote its copy in %q", pod, run.remoteNamespace)
	case run.err == nil:
		return skip("could not tell whether the remote takes %s, as it cannot be asked; the host and the config do", pod)
	case run.reached == hostAdmission:
		return judgeHostAdmission(pod, run)
	case run.reached == translation:
		return judgeTranslation(pod, run)
	default:
		return judgeRemoteAdmission(c, pod, run)
	}
}

func judgeHostAdmission(pod string, run trialRun) Finding {
	switch err := run.err; {
	case !isAnswer(err), lacksRight(err):
		return couldNotTell("whether "+pod+" can run", err.Error(), "run doctor again, with a --probe-namespace in which you may create pods")
	case fault.ExceedsQuota(err) && !fault.ExceedsWholeQuota(err):
		return couldNotTell("whether "+pod+" can run", "a quota on the host is full: "+err.Error(), "wait for work to end, or raise that quota")
	case run.unrelated && (isPolicyDenial(err) || deniesImage(err)):
		return couldNotTell("whether "+pod+" can run", "a policy of the host refuses doctor's, on any node: "+err.Error(), otherTrial)
	default:
		return fail("the host refuses "+pod+": "+err.Error(), "mend what that names on the host; "+otherTrial)
	}
}

func judgeTranslation(pod string, run trialRun) Finding {
	cause := run.err.Error()
	switch problem := fault.As(run.err); {
	case problem != nil && problem.Reason == fault.HostError:
		return couldNotTell("whether "+pod+" can run", cause, "run doctor again, as a user who may read that namespace")
	case run.defaultClass != "" && strings.Contains(cause, "mappings.priorityClasses"):
		return fail(fmt.Sprintf("farnode refuses %s, since the host gives the PriorityClass %q to each that names none, as for a globalDefault",
			pod, run.defaultClass), fmt.Sprintf(`add {name: %s, remote: ""} to mappings.priorityClasses in farnode's config, `+
			"or give a class of the remote's as its remote", run.defaultClass))
	default:
		return fail("farnode does not send "+pod+": "+cause, "mend what that names in farnode's config; farnode render shows each step")
	}
}

func judgeRemoteAdmission(c *config.Config, pod string, run trialRun) Finding {
	refused := fmt.Sprintf("the remote refuses the copy of %s in %q: %v", pod, run.remoteNamespace, run.err)
	hasPlugins := len(c.PluginDirs)+len(c.Compiled) > 0
	switch err := run.err; {
	case !isAnswer(err):
		return couldNotTell("whether the remote takes "+pod, err.Error(), "run doctor again")
	case apierrors.IsNotFound(err) && c.Remote.CreateNamespaces:
		return skip("could not tell whether the remote takes %s, as farnode has yet to make its namespace there", pod)
	case apierrors.IsNotFound(err):
		return fail(refused, "have that namespace made on the remote, or mend remote.namespace in farnode's config")
	case lacksRight(err):
		return fail(refused, "grant what the check of the remote's rights prints")
	case fault.ExceedsWholeQuota(err):
		return fail(refused, "have the remote's owner raise that quota")
	case fault.ExceedsQuota(err):
		return warn("a quota on the remote is full, so "+pod+" would wait: "+err.Error(), "wait for work to end, or have that quota raised")
	case fault.LacksAccount(err):
		return fail(refused, "have that account made on the remote, or mend mappings.defaultServiceAccount or mappings.serviceAccounts")
	case deniesImage(err):
		return couldNotTell("whether the remote takes "+pod, "with doctor's image, "+refused, "give --probe-image one that the remote allows")
	case run.othersPass && isPolicyDenial(err):
		return couldNotTell("whether the remote takes "+pod, "it has taken others of that namespace, but "+refused,
			"if your pods do not meet that policy either, fit the copies to it with an overlay")
	case hasPlugins && isPolicyDenial(err):
		return couldNotTell("whether the remote takes "+pod, "doctor runs no plugin, and without them "+refused, "try a real one with --probe")
	default:
		return fail(refused, "fit the copies to the remote with mappings or an overlay, or ask its owner; "+otherTrial)
	}
}

// isAnswer reports whether a cluster has judged a request. A webhook that fails is such a verdict too, and a timeout is not.
func isAnswer(err error) bool {
	_, fromServer := errors.AsType[*apierrors.StatusError](err)
	isBusy := apierrors.IsTooManyRequests(err) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) || apierrors.IsServiceUnavailable(err)
	return fromServer && !isBusy && !apierrors.IsUnexpectedServerError(err)
}

// lacksRight tells the 403 of an authorizer from that of admission.
func lacksRight(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "cannot create resource")
}

// isPolicyDenial is for an admission webhook or policy.
func isPolicyDenial(err error) bool {
	return strings.Contains(err.Error(), "denied the request") || strings.Contains(err.Error(), "denied request")
}

// deniesImage is for a policy on registries or signatures, which says nothing of the images that users run.
func deniesImage(err error) bool {
	words := strings.ToLower(err.Error())
	isAboutImage := strings.Contains(words, "image") || strings.Contains(words, "registr")
	return isAboutImage && (isPolicyDenial(err) || strings.Contains(words, "image policy webhook"))
}
