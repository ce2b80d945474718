package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// Flyte's charts give each namespace such a quota. It makes every container give limits, which the tests' jobs leave to the LimitRange.
const kindsQuota = `
apiVersion: v1
kind: LimitRange
metadata: {name: defaults}
spec: {limits: [{type: Container, default: {cpu: 2, memory: 4Gi}, defaultRequest: {cpu: 1m, memory: 1Mi}}]}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: project-quota}
spec: {hard: {limits.cpu: 1000, limits.memory: 4Ti}}`

func (r kindsRig) withQuota() kindsRig {
	r.Helper()
	r.host.Apply(r, r.namespace, kindsQuota)
	sandbox.Eventually(r, func() error {
		quota, err := r.host.Client.CoreV1().ResourceQuotas(r.namespace).Get(r.Context(), "project-quota", metav1.GetOptions{})
		if err == nil && len(quota.Status.Used) == 0 {
			return errors.New("the quota is not in force")
		}
		return err
	})
	return r
}

// awaitShadows waits until a label selector finds count pods in this phase on the remote, and the
// shadows of exactly those on the host. It returns their names, sorted.
func (r kindsRig) awaitShadows(job kindsJob, selector string, count int, phase corev1.PodPhase) (names []string) {
	r.Helper()
	options := metav1.ListOptions{LabelSelector: selector}
	sandbox.Within(r, 2*sandbox.Timeout, func() error {
		pods, remoteErr := r.remote.Client.CoreV1().Pods(r.remoteNamespace).List(r.Context(), options)
		shadows, hostErr := r.host.Client.CoreV1().Pods(r.namespace).List(r.Context(), options)
		if err := errors.Join(remoteErr, hostErr); err != nil {
			return err
		}
		if len(pods.Items) != count || len(shadows.Items) != count {
			return fmt.Errorf("%s finds %d pods and %d shadows, not %d", selector, len(pods.Items), len(shadows.Items), count)
		}
		names = nil
		for i, pod := range pods.Items {
			if err := r.checkShadow(job, &pod, &shadows.Items[i], phase); err != nil {
				return fmt.Errorf("the shadow of %s: %w", pod.Name, err)
			}
			names = append(names, pod.Name)
		}
		return nil
	})
	if listed := strings.Fields(r.kubectl("get", "pods", "--selector", selector,
		"-o", "jsonpath={.items[*].metadata.name}")); !slices.Equal(listed, names) {
		r.Fatalf("kubectl lists %v, not %v", listed, names)
	}
	return names
}

func (r kindsRig) checkShadow(job kindsJob, pod, shadow *corev1.Pod, phase corev1.PodPhase) error {
	switch {
	case shadow.Name != pod.Name || shadow.Spec.NodeName != r.node:
		return fmt.Errorf("it is %s on node %q", shadow.Name, shadow.Spec.NodeName)
	case !metav1.IsControlledBy(shadow, job):
		return fmt.Errorf("its owners are %v", shadow.OwnerReferences)
	case !shadow.Spec.Containers[0].Resources.Limits.Memory().IsZero():
		return fmt.Errorf("a quota would count it for %v", shadow.Spec.Containers[0].Resources)
	case shadow.Status.Phase != phase || pod.Status.Phase != phase:
		return fmt.Errorf("it is %s, and the pod has %v", shadow.Status.Phase, pod.Status)
	}
	for key, value := range pod.Labels {
		if key == "sparkoperator.k8s.io/launched-by-spark-operator" {
			// A shadow must not have it, or a Spark operator on the host would take the shadow for its own.
			value = ""
		}
		if !strings.HasPrefix(key, "farnode.dev/") && shadow.Labels[key] != value {
			return fmt.Errorf("its label %s is %q, not %q", key, shadow.Labels[key], value)
		}
	}
	return nil
}

// forbidFailedShadows watches until its result is called. A pod that its operator deletes exits with
// an error, and Flyte v2 would fail the task if the shadow showed that.
func (r kindsRig) forbidFailedShadows() (stop func()) {
	r.Helper()
	watcher, err := r.host.Client.CoreV1().Pods(r.namespace).Watch(r.Context(), metav1.ListOptions{ResourceVersion: "0"})
	r.must(err)
	var watching sync.WaitGroup
	watching.Go(func() {
		for event := range watcher.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok && pod.Status.Phase == corev1.PodFailed {
				r.Errorf("the shadow %s was Failed", pod.Name)
			}
		}
	})
	return func() {
		watcher.Stop()
		watching.Wait()
	}
}

// deleteAndAwaitCascade deletes the host's object, and waits until the copy, the selected pods and their shadows are gone.
func (r kindsRig) deleteAndAwaitCascade(job kindsJob, selectors ...string) {
	r.Helper()
	r.kubectl("delete", job.resource.GroupResource().String(), job.GetName())
	sandbox.Eventually(r, func() error {
		if _, err := r.onRemote(job); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("the copy is not gone"), err)
		}
		return nil
	})
	for _, selector := range selectors {
		r.awaitShadows(job, selector, 0, "")
	}
}
