// Package defaults asks the host what its admission gives every pod of a namespace, so that copies can leave that out.
package defaults

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/lru"

	"github.com/farnode/farnode/provider/internal/fault"
)

const (
	namespacesRemembered = 256
	// maxAge lets the pods of a burst share one request, and still lets a change to the namespace count at once.
	maxAge         = time.Second
	requestTimeout = 10 * time.Second
)

// Reader implements translate.Defaults. It is safe for concurrent use.
type Reader struct {
	ctx                    context.Context // A translation has none of its own.
	host                   typedcorev1.CoreV1Interface
	annotations, selectors *lru.Cache
}

type answer struct {
	entries map[string]string
	at      time.Time
}

// NewReader returns a Reader that makes requests until ctx ends.
func NewReader(ctx context.Context, host typedcorev1.CoreV1Interface) *Reader {
	return &Reader{ctx, host, lru.New(namespacesRemembered), lru.New(namespacesRemembered)}
}

// Annotations returns those of a pod's namespace.
func (r *Reader) Annotations(pod *corev1.Pod) (map[string]string, error) {
	last, err := r.ask(r.annotations, pod.Namespace, func(ctx context.Context) (map[string]string, error) {
		namespace, err := r.host.Namespaces().Get(ctx, pod.Namespace, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return namespace.Annotations, nil
	})
	if err != nil {
		return nil, fault.Wait(fault.HostError, "farnode cannot read namespace %q on the host, for what it adds to pods: %v", pod.Namespace, err)
	}
	return last.entries, nil
}

// NodeSelector returns the one that a dry run of the pod gets.
func (r *Reader) NodeSelector(trial *corev1.Pod) (map[string]string, error) {
	last, err := r.ask(r.selectors, trial.Namespace, func(ctx context.Context) (map[string]string, error) {
		admitted, err := r.host.Pods(trial.Namespace).Create(ctx, trial, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil {
			return nil, err
		}
		return admitted.Spec.NodeSelector, nil
	})
	refused := apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
	switch {
	case err == nil:
		return last.entries, nil
	case !refused:
		return nil, fault.Wait(fault.HostAdmission, "a dry run on the host, which shows its default node selector, failed: %v", err)
	case !last.at.IsZero():
		// A quota that has just filled up must not change where pods go.
		return last.entries, nil
	default:
		return nil, fault.Refuse("it refuses a dry run: %v", err)
	}
}

// ask returns the last answer about a namespace along with an error. That is zero if there has been none.
func (r *Reader) ask(answers *lru.Cache, namespace string, request func(context.Context) (map[string]string, error)) (answer, error) {
	cached, _ := answers.Get(namespace)
	last, _ := cached.(answer)
	if time.Since(last.at) < maxAge {
		return last, nil
	}
	ctx, cancel := context.WithTimeout(r.ctx, requestTimeout)
	defer cancel()
	entries, err := request(ctx)
	if err != nil {
		return last, err
	}
	last = answer{entries, time.Now()}
	answers.Add(namespace, last)
	return last, nil
}
