package hostapi

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/podindex"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

const (
	// indexTimeout is how long after its first request a pod is waited for, until its shadow or its address shows.
	// Any later request waits for minIndexTimeout.
	indexTimeout    = 20 * time.Second
	minIndexTimeout = time.Second
	indexPoll       = 25 * time.Millisecond
	// The index is believed for so long while it may be behind. With lapseTimeout, and the 23 s in which an outage shows,
	// both stay under a minute.
	refillTimeout = 50 * time.Second
	outageTimeout = 25 * time.Second
	// graceLeeway is how long past its grace period a pod counts as running, if nothing says that it has ended.
	graceLeeway = 45 * time.Second
)

// ErrRefilling is the Problem at the start of a term, as after a config reload.
var ErrRefilling = errors.New("farnode is filling its caches")

// awaitAccess returns the host pod that a caller may act as. A new pod can call before the index knows it.
func (p *Proxy) awaitAccess(ctx context.Context, who caller, from *source) (host *corev1.Pod, refused *refusal) {
	isDecided := func(context.Context) (bool, error) {
		host, refused = p.access(who, from)
		return refused == nil || !refused.early, nil
	}
	if decided, _ := isDecided(ctx); !decided {
		timeout := max(indexTimeout-time.Since(who.firstSeen), minIndexTimeout)
		_ = wait.PollUntilContextTimeout(ctx, indexPoll, timeout, false, isDecided) // refused has the answer.
	}
	return host, refused
}

// access is the verdict of this moment.
func (p *Proxy) access(who caller, from *source) (*corev1.Pod, *refusal) {
	pair, found := p.options.Pods.ByRemote(who.pod, who.uid)
	if problem := p.options.Problem(); problem != nil && (!found || p.isStale(problem)) {
		return nil, unavailable("farnode cannot tell whether pod %s runs: %v", who.pod, problem).forNow()
	}
	if !found {
		return nil, forbidden(refusedPod, "pod %s on the remote stands for no pod of the host", who.pod).forNow()
	}
	return pair.Host, judge(pair, from.sourceKey, p.options.Lists, p.options.HostClock.Now(), p.options.RemoteClock.Now())
}

func (p *Proxy) isStale(problem error) bool {
	timeout := outageTimeout
	if errors.Is(problem, ErrRefilling) {
		timeout = refillTimeout
	}
	return time.Since(*p.lastCurrent.Load()) > timeout
}

// judge says why the remote pod of a pair, calling from a source, may not act as its host pod.
func judge(pair podindex.Pair, from sourceKey, lists func(namespace, account string) bool, hostNow, remoteNow time.Time) *refusal {
	host, account := cluster.Key(pair.Host), accountOf(pair.Host)
	switch {
	case hasEnded(pair.Host, hostNow) || hasEnded(pair.Remote, remoteNow):
		return forbidden(refusedEnded, "pod %s has ended", host)
	case account == "":
		return forbidden(refusedAccount, "pod %s was not made from a template whose service account network.hostAPI lists", host)
	case !lists(host.Namespace, account):
		return forbidden(refusedAccount, "network.hostAPI does not list the service account %s/%s of pod %s", host.Namespace, account, host)
	case len(pair.Remote.Status.PodIPs) == 0:
		return unavailable("the remote does not show the address of pod %s yet", host).forNow()
	case pair.Remote.Namespace != from.namespace || !slices.Contains(podindex.Addresses(pair.Remote), from.address):
		return forbidden(refusedSource, "the token is another pod's, or the request does not come from an address that is that pod's alone")
	default:
		return nil
	}
}

// hasEnded is false for a pod that is stopping, which may yet have a result to report.
func hasEnded(pod *corev1.Pod, now time.Time) bool {
	// A deletionTimestamp is the end of the grace period.
	graceIsOver := pod.DeletionTimestamp != nil && now.Sub(pod.DeletionTimestamp.Time) > graceLeeway
	return graceIsOver || kinds.PodOutcome(pod) != kinds.Unfinished
}

// accountOf returns the account that a host pod stands for, or "". Admission names default in a shadow that stands for none.
func accountOf(host *corev1.Pod) string {
	if marks.IsShadow(host) && host.Annotations[marks.HostAccountAnnotation] != host.Spec.ServiceAccountName {
		return ""
	}
	return host.Spec.ServiceAccountName
}
