//go:build bench

package bench

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	// farRoundTrip is what the link to a far remote adds, half of it each way.
	farRoundTrip = 100 * time.Millisecond
	// farPods are measured after one more, which is the first of its namespace.
	farPods = 24
	// flytePods run on a real kubelet, also after one more.
	flytePods = 8
)

func TestTwentySecrets(t *testing.T) {
	r := playedRig(t, pods{})
	kubeconfig := r.remote.FromAfar(t, r.remoteAccount, farRoundTrip/2)
	f := r.startFarnode(kubeconfig)
	w := r.through(f, pods{})
	w.timeArrivals("secrets", kubeconfig, func() corev1.PodSpec {
		spec := task(f.NodeName)
		for range 20 {
			secret := &corev1.SecretEnvSource{LocalObjectReference: w.addSecret(corev1.SecretTypeOpaque, "key", secretValue)}
			spec.Containers[0].EnvFrom = append(spec.Containers[0].EnvFrom, corev1.EnvFromSource{SecretRef: secret})
		}
		return spec
	})
}

// TestFlyteTask has a real kubelet, and the network on.
func TestFlyteTask(t *testing.T) {
	r := realRig(t)
	r.remote.LoadRelayImage(t)
	near := r.startNetwork("", r.remoteAccount.Kubeconfig, "")
	far := r.startNetwork("", r.remote.FromAfar(t, r.remoteAccount, farRoundTrip/2), "")
	near.awaitPaths()
	far.awaitPaths()

	floor, bridged := r.floor(pods{}), r.routeIn(near.namespace, pods{}, r.host, "")
	var straight, through []float64
	for i := range flytePods + 1 {
		floor.template = &corev1.Pod{Spec: floor.flyteTask("")}
		bridged.template = &corev1.Pod{Spec: bridged.flyteTask(near.farnode.NodeName)}
		// A kubelet looks at its containers once a second, so the pods start at all points of that second.
		offset := time.Duration(i) * time.Second / flytePods
		time.Sleep(offset)
		straight = append(straight, floor.trip())
		time.Sleep(offset)
		through = append(through, bridged.trip())
	}
	r.must(context.Cause(r.ctx))
	r.ratio("flyte/real", median(through[1:]), median(straight[1:]))

	w := r.routeIn(far.namespace, pods{}, r.host, "")
	w.timeArrivals("flyte/far", far.kubeconfig, func() corev1.PodSpec { return w.flyteTask(far.farnode.NodeName) })
}

// timeArrivals records, for each of some pods, the round trips from its create until the remote has it free to run.
func (w *route) timeArrivals(measure, kubeconfig string, build func() corev1.PodSpec) {
	arrivals := &route{rig: w.rig, namespace: w.namespace}
	arrivals.listen(w.remote, pods{})
	roundTrip := w.roundTripBy(kubeconfig)
	for i := range farPods + 1 {
		w.template = &corev1.Pod{Spec: build()}
		time.Sleep(farRoundTrip)
		arrived := arrivals.await(w.name(w.serial.Load()+1), w.kind.free)
		_, ended := w.submit()
		took := millis(arrived())
		ended()
		w.must(context.Cause(w.ctx))
		if i > 0 {
			w.ratio(measure, took, roundTrip)
		} else {
			w.Logf("the first took %.0f ms", took)
		}
		time.Sleep(2 * farRoundTrip)
	}
}

// roundTripBy returns the milliseconds that the least of requests takes.
func (r *rig) roundTripBy(kubeconfig string) float64 {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	r.must(err)
	config.QPS, config.Proxy = -1, r.remote.Config.Proxy
	client := kubernetes.NewForConfigOrDie(config).CoreV1().RESTClient()
	var took []float64
	for range 5 {
		began := time.Now()
		r.must(client.Get().AbsPath("/version").Do(r.ctx).Error())
		took = append(took, millis(time.Since(began)))
	}
	return median(took)
}

var secretValue = strings.Repeat("x", 64)

// flyteTask has three Secrets as variables and one as files, a ConfigMap and a pull secret. All of them are new.
func (w *route) flyteTask(node string) corev1.PodSpec {
	spec := task(node)
	c := &spec.Containers[0]
	for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "_FSEC_WANDB_TOKEN"} {
		key := &corev1.SecretKeySelector{LocalObjectReference: w.addSecret(corev1.SecretTypeOpaque, "key", secretValue), Key: "key"}
		c.Env = append(c.Env, corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: key}})
	}
	c.Env = append(c.Env, corev1.EnvVar{Name: "FLYTE_AWS_ENDPOINT", Value: fmt.Sprintf("http://store.%s:%d", w.namespace, serverPort)})
	files := w.addSecret(corev1.SecretTypeOpaque, "password", secretValue)
	settings, err := w.entry.core.CoreV1().ConfigMaps(w.namespace).Create(w.ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "settings-"}, Data: map[string]string{"config.yaml": "storage: {type: s3}"},
	}, metav1.CreateOptions{})
	w.must(err)
	spec.Volumes = []corev1.Volume{
		{Name: "secrets", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: files.Name}}},
		{Name: "settings", VolumeSource: corev1.VolumeSource{
			ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: settings.Name}},
		}},
	}
	c.VolumeMounts = []corev1.VolumeMount{{Name: "secrets", MountPath: "/etc/flyte/secrets"}, {Name: "settings", MountPath: "/etc/flyte/config"}}
	spec.ImagePullSecrets = []corev1.LocalObjectReference{w.addSecret(corev1.SecretTypeDockerConfigJson, corev1.DockerConfigJsonKey, `{"auths": {}}`)}
	return spec
}

func (w *route) addSecret(secretType corev1.SecretType, key, value string) corev1.LocalObjectReference {
	secret, err := w.entry.core.CoreV1().Secrets(w.namespace).Create(w.ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "secret-"}, Type: secretType, StringData: map[string]string{key: value},
	}, metav1.CreateOptions{})
	w.must(err)
	return corev1.LocalObjectReference{Name: secret.Name}
}
