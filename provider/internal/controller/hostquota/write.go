package hostquota

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

const (
	// A job is out of line for so long after the host has refused one of its quota pods, for lack of quota or for another reason.
	fullRetry, refusalRetry = time.Second, 10 * time.Second
	// fenceRetry is how often a node finds out whether the admission policies have been upgraded.
	fenceRetry = time.Minute
)

// exceededQuota finds the name in a quota's refusal. Its other words change from one try to the next.
var exceededQuota = regexp.MustCompile(`(?:exceeded quota|status unknown for quota): ([^,]+),`)

// fence is what the host has shown of the admission policy that keeps farnode to its own pods.
type fence struct {
	// allows says that a quota pod has got past it, and refusedAt is when one last did not.
	allows    bool
	refusedAt time.Time
}

// fencedFor returns for how much longer nothing is to be charged, since the policy is older than quota pods.
func (c *Controller) fencedFor() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return max(0, time.Until(c.fence.refusedAt.Add(fenceRetry)))
}

// noteFence takes the host's answer to a create, and reports whether the policy has refused it.
func (c *Controller) noteFence(err error) (refused bool) {
	c.mu.Lock()
	if refused = isOldFence(err); refused {
		c.fence = fence{refusedAt: time.Now()}
	} else if err == nil || isRefusal(err) {
		c.fence = fence{allows: true}
	}
	c.mu.Unlock()
	if refused && c.isFenced() {
		c.requeueAll()
	}
	return refused
}

// isFenced also says so on the Node.
func (c *Controller) isFenced() bool {
	isFenced := c.fencedFor() > 0
	if isFenced {
		c.warnOnNode("the admission policies of an older release refuse its quota pods")
	}
	return isFenced
}

func (c *Controller) knowsFence() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.fence.allows
}

// isOldFence is false for today's fence, which refuses a quota pod only if a webhook has changed it. That concerns one namespace.
func isOldFence(err error) bool {
	return isRefusal(err) && strings.Contains(err.Error(), marks.OldFenceCreateMessage)
}

// isRefusal reports whether the host's admission has judged a pod. A webhook's verdict may be any of these.
func isRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

func (p *pass) listLive() (pods []*corev1.Pod, err error) {
	list, err := p.options.Host.Core.CoreV1().Pods(p.namespace).List(p.ctx, metav1.ListOptions{FieldSelector: marks.QuotaPods})
	if err != nil {
		return nil, fmt.Errorf("listing the quota pods on the host: %w", err)
	}
	present := sets.New[types.UID]()
	for i := range list.Items {
		pods = append(pods, &list.Items[i])
		present.Insert(list.Items[i].UID)
	}
	p.created = p.created.Intersection(present)
	return pods, nil
}

// carryOut makes a plan's writes, and gives its answers. The watch of the quota pods brings the plan that lets a job in.
func (p *pass) carryOut(decisions []*decision, strays []*corev1.Pod) error {
	if err := p.options.Lease.Check(); err != nil {
		return err
	}
	failure := p.deleteAll(strays)
	for _, d := range decisions {
		failure = cmp.Or(failure, p.write(d))
		// Under the old policy no job waits, so that must be ruled out before one is told to.
		if d.isAsked && d.wait != nil && !p.knowsFence() && p.fencedFor() == 0 {
			failure = cmp.Or(failure, p.probe(d.job))
		}
		if p.fencedFor() > 0 {
			return nil
		}
		p.noteSeats(d)
		p.warnOfOverrun(d)
		if d.hasAnswer() {
			p.answer(d.object.GetUID(), d.object.GetGeneration(), d.wait)
		} else if d.isAsked {
			p.unsettle(d.object.GetUID())
		}
	}
	return cmp.Or(failure, p.recount(decisions))
}

// recount has a quota count afresh if it misses some of farnode's pods. It does miss one that is created just as another is deleted,
// and would let the namespace's own pods spend that part for minutes.
func (p *pass) recount(decisions []*decision) error {
	p.undercount.set(p.planner.isUndercounted, p.planner.now)
	at := slices.IndexFunc(decisions, func(d *decision) bool { return d.isKept && len(d.pods) > 0 })
	isNew := p.undercount.value && p.recountedAt.Before(p.undercount.since)
	if at < 0 || !isNew || !p.planner.hasLasted(p.undercount.since, settleTime) {
		return nil
	}
	p.recountedAt = p.planner.now
	return p.probe(decisions[at].job)
}

// noteSeats tells MakeRoom whether it can help a job.
func (p *pass) noteSeats(d *decision) {
	isLetIn := d.isLetIn || d.hasCopy
	hasSeats := isLetIn && d.isKept && slices.ContainsFunc(d.pods, func(h held) bool { return h.Seat })
	p.mu.Lock()
	defer p.mu.Unlock()
	if hasSeats || p.requests[d.object.GetUID()] != nil {
		p.requestLocked(d.object).hasSeats = hasSeats
	}
}

// unsettle takes back a yes. A job that was waiting keeps its reason.
func (c *Controller) unsettle(uid types.UID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.requests[uid]; r != nil && r.answer == nil {
		r.answer = unsettled
	}
}

func (p *pass) write(d *decision) error {
	created, err := p.createAll(d)
	switch {
	case err == nil:
		return p.deleteAll(d.delete)
	case apierrors.IsAlreadyExists(err):
		// Another member is at it too. The quota has counted that pod twice, and counts afresh when any pod is deleted.
		d.refusal, d.retryAt = unsettled, time.Now().Add(fullRetry)
		p.queue.AddAfter(p.namespace, fullRetry)
		return p.probe(d.job)
	case p.noteFence(err):
		return nil
	}
	isContended := apierrors.IsConflict(err) || apierrors.IsTooManyRequests(err)
	if _, isAnswer := errors.AsType[*apierrors.StatusError](err); isAnswer && !isContended {
		p.noteRefusal(d, err)
		err = nil
	}
	if d.isGrowing {
		err = cmp.Or(err, p.deleteAll(created))
	}
	return err
}

func (p *pass) noteRefusal(d *decision, err error) {
	retry := refusalRetry
	d.refusal = fault.Wait(fault.HostAdmission, "the host refuses the pod that would stand for it in its namespace's ResourceQuotas: %v", err)
	if found := exceededQuota.FindStringSubmatch(err.Error()); found != nil {
		d.refusal, retry = quotaFull(found[1]), fullRetry
	} else if d.isLetIn {
		p.options.Events.Warn(d.object, d.refusal.Reason, "it goes on uncharged, since "+d.refusal.Message)
	}
	d.retryAt = time.Now().Add(retry)
	p.queue.AddAfter(p.namespace, doubtTime)
}

// createAll gives each pod the first number that is free, and stops at the first failure.
func (p *pass) createAll(d *decision) (created []*corev1.Pod, err error) {
	taken, number := sets.New[string](), 0
	for _, h := range d.pods {
		taken.Insert(h.pod.Name)
	}
	for _, c := range d.create {
		for taken.Has(podName(d.object.GetUID(), strconv.Itoa(number))) {
			number++
		}
		pod, err := p.createPod(d.job, c, strconv.Itoa(number))
		if err != nil {
			return created, err
		}
		taken.Insert(pod.Name)
		created = append(created, pod)
	}
	return created, nil
}

func (p *pass) createPod(j *job, c charge, suffix string) (*corev1.Pod, error) {
	wanted := p.planner.podFor(j, c, podName(j.object.GetUID(), suffix), p.options.Config.NodeName)
	pod, err := p.options.Host.Pods().Create(p.ctx, wanted)
	if err != nil {
		return nil, err
	}
	p.noteFence(nil)
	p.created.Insert(pod.UID)
	// If this fails, it is done again when the pod is to go.
	_ = p.removeKueuesFinalizer(pod)
	return pod, nil
}

// probe creates a quota pod that stands for nothing, and deletes it. A dry run would not do: the old policy lets that pass.
func (p *pass) probe(j *job) error {
	pod, err := p.createPod(j, charge{group: group{scope: p.planner.shadowScope()}}, marks.Digest(8, p.options.Config.NodeName))
	switch {
	case err == nil:
		return p.deleteAll([]*corev1.Pod{pod})
	case p.noteFence(err), isRefusal(err), apierrors.IsAlreadyExists(err):
		return nil
	default:
		return fmt.Errorf("creating a quota pod on the host: %w", err)
	}
}

func (p *pass) deleteAll(pods []*corev1.Pod) error {
	for _, pod := range pods {
		err := p.removeKueuesFinalizer(pod)
		if err == nil && pod.DeletionTimestamp == nil {
			err = p.options.Host.Pods().Delete(p.ctx, pod, new(int64(0)))
		}
		if err != nil {
			return fmt.Errorf("deleting the quota pod %s on the host: %w", pod.Name, err)
		}
	}
	return nil
}

func hasKueuesFinalizer(pod *corev1.Pod) bool {
	return slices.Contains(pod.Finalizers, marks.KueueFinalizer)
}

// removeKueuesFinalizer is needed since Kueue never removes it from a pod that has no Workload.
func (p *pass) removeKueuesFinalizer(pod *corev1.Pod) error {
	if !hasKueuesFinalizer(pod) {
		return nil
	}
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"$deleteFromPrimitiveList/finalizers":[%q]}}`, pod.UID, marks.KueueFinalizer)
	_, err := p.options.Host.Pods().Patch(p.ctx, pod, types.StrategicMergePatchType, patch)
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
