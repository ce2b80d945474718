package defaults

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/lru"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// askAgainAfter paces the dry runs in a namespace whose pods choose their own tolerations.
const askAgainAfter = time.Minute

// Tolerations learns which tolerations the host gives a pod that has none. They come from flags of its API server,
// which only a dry run shows. It is safe for concurrent use.
type Tolerations struct {
	ctx  context.Context // A translation has none of its own.
	host typedcorev1.PodsGetter
	// first is the first answer, which stands for each namespace that has none of its own.
	first      atomic.Pointer[translate.DefaultTolerations]
	namespaces *lru.Cache
	// asking has the pods of a burst wait for one answer.
	asking sync.Mutex
}

// trial is the last dry run in a namespace, with the last answer that there has been.
type trial struct {
	answer translate.DefaultTolerations
	at     time.Time
}

// NewTolerations returns Tolerations that make requests until ctx ends.
func NewTolerations(ctx context.Context, host typedcorev1.PodsGetter) *Tolerations {
	return &Tolerations{ctx: ctx, host: host, namespaces: lru.New(namespacesRemembered)}
}

// Known returns what is known without a request.
func (t *Tolerations) Known() translate.DefaultTolerations {
	if first := t.first.Load(); first != nil {
		return *first
	}
	return translate.GuessedTolerations()
}

// For returns those of a pod's namespace. It asks only if there is no answer yet, or if the pod has other
// tolerations than the answer: it may have chosen them, or the host may have changed.
func (t *Tolerations) For(pod *corev1.Pod) translate.DefaultTolerations {
	if last := t.lastIn(pod.Namespace); !last.isDue(pod) {
		return last.answer
	}
	t.asking.Lock()
	defer t.asking.Unlock()
	if t.lastIn(pod.Namespace).isDue(pod) {
		// The answer says that it is a guess, and the pod is told so. The pod's own image passes a policy on registries.
		_ = t.Learn(t.ctx, pod.Namespace, pod.Spec.Containers[0].Image)
	}
	return t.lastIn(pod.Namespace).answer
}

func (t *Tolerations) lastIn(namespace string) trial {
	cached, _ := t.namespaces.Get(namespace)
	last, isCached := cached.(trial)
	if !isCached || last.answer.Guessed {
		last.answer = t.Known()
	}
	return last
}

func (t trial) isDue(pod *corev1.Pod) bool {
	if time.Since(t.at) < askAgainAfter {
		return false
	}
	if t.answer.Guessed {
		return true
	}
	// A pod that runs has been asked about, unless that was in another process.
	return !t.answer.Explain(pod) && (t.at.IsZero() || !marks.RecordOf(pod).HasCopy())
}

// Learn makes a dry run in a namespace.
func (t *Tolerations) Learn(ctx context.Context, namespace, image string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	admitted, err := t.host.Pods(namespace).Create(ctx, translate.TolerationTrial(namespace, image), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	answer := t.lastIn(namespace).answer
	if err == nil {
		answer = translate.TolerationsGiven(admitted)
		t.first.CompareAndSwap(nil, &answer)
	}
	t.namespaces.Add(namespace, trial{answer, time.Now()})
	return err
}
