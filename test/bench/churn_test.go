//go:build bench

package bench

import (
	"context"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// hasChurned keeps -count from repeating hours.
var hasChurned bool

// TestChurn creates, ends and deletes two pods a second, and a RayJob every five. Every fifth pod has a Secret of its own.
func TestChurn(t *testing.T) {
	if hasChurned {
		t.Skip("the churn runs once")
	}
	hasChurned = true
	r := playedRig(t, bothKinds...)
	f := r.startFarnode(r.remoteAccount.Kubeconfig)
	plain, secretive, jobs := r.through(f, pods{}), r.through(f, pods{}), r.through(f, rayJobs{})
	churning, stop := context.WithTimeout(r.ctx, *churnFlag)
	defer stop()
	lives := []func() []float64{
		paced(churning, 625*time.Millisecond, func(int) float64 { return plain.podLife(task(f.NodeName)) }),
		paced(churning, 2500*time.Millisecond, func(int) float64 { return secretive.lifeWithSecret(task(f.NodeName)) }),
		paced(churning, 5*time.Second, func(int) float64 { return jobs.jobLife() }),
	}

	var tenths [10]float64
	for i := range tenths {
		var readings []float64
		for range 20 {
			time.Sleep(*churnFlag / 200)
			r.must(context.Cause(r.ctx))
			readings = append(readings, f.Usage().Private)
		}
		tenths[i] = median(readings)
		t.Logf("tenth %d: %.2f MiB", i+1, tenths[i])
	}
	t.Logf("%d pods and %d RayJobs in %s", len(lives[0]())+len(lives[1]()), len(lives[2]()), *churnFlag)
	r.must(context.Cause(r.ctx))
	r.ratio("memory/churn", tenths[9], tenths[0])
	r.ratio("memory/churn/late", tenths[9], tenths[4])
}

func (w *route) jobLife() float64 {
	name, wait := w.submit()
	took := wait()
	w.expect(w.host.dynamic.Resource(sandbox.RayJob.Resource).Namespace(w.namespace).Delete(w.ctx, name, metav1.DeleteOptions{}))
	return millis(took)
}

// podLife gives the copy an event, as a kubelet would, and leaves farnode time to mirror it.
func (w *route) podLife(spec corev1.PodSpec) float64 {
	name := w.name(w.serial.Add(1))
	wait := w.await(name, w.kind.succeeded)
	w.createFrom(&corev1.Pod{Spec: spec}, name)
	took := wait()
	copied, err := w.remote.core.CoreV1().Pods(w.namespace).Get(w.ctx, name, metav1.GetOptions{})
	if !w.expect(err) {
		return 0
	}
	_, err = w.remote.core.CoreV1().Events(w.namespace).Create(w.ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: name},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: w.namespace, Name: name, UID: copied.UID},
		Type:           corev1.EventTypeNormal, Reason: "Started", Count: 1, FirstTimestamp: metav1.Now(), LastTimestamp: metav1.Now(),
	}, metav1.CreateOptions{})
	time.Sleep(time.Second)
	w.expect(errors.Join(err, w.host.core.CoreV1().Pods(w.namespace).Delete(w.ctx, name, metav1.DeleteOptions{})))
	return millis(took)
}

func (w *route) lifeWithSecret(spec corev1.PodSpec) float64 {
	secrets := w.host.core.CoreV1().Secrets(w.namespace)
	secret, err := secrets.Create(w.ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "secret-"}, StringData: map[string]string{"key": secretValue},
	}, metav1.CreateOptions{})
	if !w.expect(err) {
		return 0
	}
	defer func() { w.expect(secrets.Delete(w.ctx, secret.Name, metav1.DeleteOptions{})) }()
	spec.Containers[0].EnvFrom = []corev1.EnvFromSource{
		{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: secret.Name}}},
	}
	return w.podLife(spec)
}
