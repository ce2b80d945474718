package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/farnode/farnode/test/sandbox"
)

const injectSecretsLabel = `inject-flyte-secrets: "true"`

// flyteWebhook adds a task's secret to a pod in the style that the pod's annotation names.
type flyteWebhook struct{ mended, used atomic.Bool }

func (f *flyteWebhook) spec(object []byte) (any, error) {
	var pod corev1.Pod
	if err := json.Unmarshal(object, &pod); err != nil {
		return nil, err
	}
	style := pod.Annotations["flyte.secrets/s0"]
	stillBroken := style == "broken" && !f.mended.Load()
	usedUp := style == "once" && f.used.Load()
	if stillBroken || usedUp {
		return nil, errors.New("the secret store is down")
	}
	env, volume := corev1.EnvVar{Name: "_FSEC_TOKEN"}, corev1.Volume{Name: "secret-" + rand.String(5)}
	mount := corev1.VolumeMount{Name: volume.Name, MountPath: "/etc/flyte/secrets"}
	if style == "v2" {
		env.Value, volume.EmptyDir = "sesame", &corev1.EmptyDirVolumeSource{}
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, corev1.Container{
			Name: "init-embedded-secret", Image: sandbox.BusyboxImage,
			Command: []string{"sh", "-c", "echo -n $VALUE >/etc/flyte/secrets/token"},
			Env:     []corev1.EnvVar{{Name: "VALUE", Value: "sesame"}}, VolumeMounts: []corev1.VolumeMount{mount},
			Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("64Mi")}},
		})
	} else {
		env.ValueFrom = &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: "group"}, Key: "token", Optional: new(true),
		}}
		volume.Secret = &corev1.SecretVolumeSource{
			SecretName: "group", Items: []corev1.KeyToPath{{Key: "token", Path: "token"}}, Optional: new(true),
		}
	}
	pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
	for i := range pod.Spec.Containers {
		c := &pod.Spec.Containers[i]
		c.Env, c.VolumeMounts = append([]corev1.EnvVar{env}, c.Env...), append(c.VolumeMounts, mount)
	}
	return pod.Spec, nil
}

// A secretTask is a kind whose first template asks for a secret, and whose second does not.
type secretTask struct {
	kind          sandbox.Kind
	manifest      func(name, metadata string) string
	first, second string
}

var secretTasks = map[string]secretTask{
	"ray": {sandbox.RayJob, func(name, metadata string) string {
		return fmt.Sprintf(`{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: %s, labels: {%s}}, spec: {entrypoint: ls,
  submitterPodTemplate: {spec: {containers: [{name: submitter, image: none}]}},
  rayClusterSpec: {headGroupSpec: {template: {metadata: {%s}, spec: {containers: [{name: ray, image: none}]}}}}}}`,
			name, routingSelected, metadata)
	}, "spec.rayClusterSpec.headGroupSpec.template", "spec.submitterPodTemplate.spec.containers"},
	"spark": {sandbox.SparkApplication, func(name, metadata string) string {
		return routingSparkJob(name, routingSelected, metadata)
	}, "spec.driver.template", "spec.executor"},
}

func (task secretTask) submit(r *rig, name, style string) routingKind {
	r.Helper()
	r.apply(task.manifest(name, fmt.Sprintf("labels: {%s}, annotations: {flyte.secrets/s0: %s}", injectSecretsLabel, style)))
	return routingKind{r, task.kind}
}

// checkSecretArrives plays the operator: it runs a pod from a template of the copy.
func (k routingKind) checkSecretArrives(name, path string) {
	box.NeedNodes(k)
	var template corev1.PodTemplateSpec
	k.must(json.Unmarshal([]byte(k.field(k.awaitForwarded(name), path)), &template))
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: template.Spec}
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	pod.Spec.Containers[0].Image = sandbox.BusyboxImage
	pod.Spec.Containers[0].Command = []string{"sh", "-c", "echo $_FSEC_TOKEN $(cat /etc/flyte/secrets/token)"}
	pods := k.remote.Client.CoreV1().Pods(k.remoteNamespace)
	_, err := pods.Create(k.Context(), pod, metav1.CreateOptions{})
	k.must(err)
	sandbox.Eventually(k, func() error {
		logs, err := pods.GetLogs(name, &corev1.PodLogOptions{}).DoRaw(k.Context())
		if string(logs) != "sesame sesame\n" {
			return errors.Join(err, fmt.Errorf("the pod printed %q", logs))
		}
		return nil
	})
}

func TestFlytesTaskSecretsReachTheRemotesPods(t *testing.T) {
	parallel(t)
	host, _, west := rayAndSparkClusters(t)
	// The quota is there for the dry runs. It would hold back the jobs, which give no limits.
	r, flyte := newRig(t, setup{remote: west, plugins: "ray,spark", config: "host: {enforceQuota: false}\n"}), &flyteWebhook{}
	routingHook{cluster: host, namespace: r.namespace, resource: routingPods, labels: injectSecretsLabel, spec: flyte.spec}.start(r)
	routingAwaitAdmission(r, host, r.namespace, routingPods, routingPod("probe", injectSecretsLabel), "_FSEC_TOKEN")
	r.apply(`{apiVersion: v1, kind: Secret, metadata: {name: group}, stringData: {token: sesame}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: project}, spec: {hard: {limits.memory: 100Mi}}}`)
	routingAwaitAdmission(r, host, r.namespace, routingPods, routingPod("probe", ""), "must specify limits.memory")

	for plugin, task := range secretTasks {
		for _, style := range []string{"v1", "v2"} {
			name := plugin + "-" + style
			r.run(name, func(r *rig) {
				jobs := task.submit(r, name, style)
				copied := jobs.awaitForwarded(name)
				source, err := jobs.source(name)
				r.must(err)
				r.equal("the template without the label", jobs.field(copied, task.second), jobs.field(source, task.second))

				// The webhook's names are random, and any write to the spec would run a Spark job again.
				jobs.change(name, "/metadata/labels/round", `"two"`)
				jobs.await(jobs.copyOf, name, "metadata.labels.round", "two")
				r.equal("the spec after a change of label", jobs.field(jobs.awaitForwarded(name), "spec"), jobs.field(copied, "spec"))
				pods, err := host.Client.CoreV1().Pods(r.namespace).List(r.Context(), metav1.ListOptions{})
				r.must(err)
				r.equal("pods on the host", len(pods.Items), 0)
				jobs.checkSecretArrives(name, task.first)
			})
		}
	}

	r.run("a job is suspended while the dry run fails, and keeps its secrets", func(r *rig) {
		jobs, task := routingKind{r, sandbox.RayJob}, secretTasks["ray"]
		copied := task.submit(r, "suspended", "once").awaitForwarded("suspended")
		flyte.used.Store(true)
		jobs.change("suspended", "/spec/suspend", "true")
		jobs.await(jobs.copyOf, "suspended", "spec.suspend", "true")
		r.equal("the head's template", jobs.field(jobs.awaitForwarded("suspended"), task.first), jobs.field(copied, task.first))
	})

	r.run("a job waits for as long as the dry run fails", func(r *rig) {
		for name, task := range secretTasks {
			jobs := task.submit(r, name, "broken")
			r.awaitEvent(name, "HostAdmission", "the secret store is down")
			jobs.awaitStatus(name, "HostAdmission")
			jobs.checkUnsent(name)
		}
		flyte.mended.Store(true)
		for name, task := range secretTasks {
			jobs := routingKind{r, task.kind}
			jobs.await(jobs.copyOf, name, task.first, "_FSEC_TOKEN")
		}
	})
}
