package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/farnode/farnode/test/sandbox"
)

// A parityPod is the pod of rig.create with further fields in YAML, where $NAMESPACE is its own.
type parityPod struct {
	script string
	// main is for the container that runs the script. Containers in spec come after it.
	metadata, spec, main string
}

// parityServe prints "up" once it handles SIGTERM, on which it exits 0.
const parityServe = "trap 'exit 0' TERM; echo up; sleep 86400 & wait"

// parityIdle, in a spec, keeps the copy off the remote's node, for tests that need nothing to run.
const parityIdle = "schedulerName: nobody, "

func (p parityPod) create(r *rig, name string, edits ...func(*corev1.Pod)) *corev1.Pod {
	r.Helper()
	return r.create(name, p.script, func(pod *corev1.Pod) {
		overlay := func(fields string, onto any) {
			r.must(yaml.UnmarshalStrict([]byte("{"+strings.ReplaceAll(r.expand(fields), "$NAMESPACE", r.namespace)+"}"), onto))
		}
		main := pod.Spec.Containers[0]
		pod.Spec.Containers = nil
		overlay(p.metadata, &pod.ObjectMeta)
		overlay(p.spec, &pod.Spec)
		overlay(p.main, &main)
		pod.Spec.Containers = append([]corev1.Container{main}, pod.Spec.Containers...)
		for _, edit := range edits {
			edit(pod)
		}
	})
}

func parityContainer(name, script, fields string) string {
	return fmt.Sprintf(`{name: %s, image: "$BUSYBOX", command: [sh, -c, %q], %s}`, name, script, fields)
}

// mountOfV, in a container, mounts the volume named v.
const mountOfV = "volumeMounts: [{name: v, mountPath: /v}]"

// parityMounting returns a pod that runs its script in a volume.
func parityMounting(volume, script string) parityPod {
	return parityPod{
		script: "cd /v; " + script, spec: "volumes: [{name: v, " + volume + "}]", main: mountOfV,
	}
}

// parityPatch applies a strategic merge patch, in YAML, to a host pod.
func parityPatch(r *rig, name, patch string, subresources ...string) *corev1.Pod {
	r.Helper()
	return parityPatchIn(r, r.host, r.namespace, name, patch, subresources...)
}

// parityPatchCopy does the same to a copy, as somebody on the remote would.
func parityPatchCopy(r *rig, name, patch string, subresources ...string) *corev1.Pod {
	r.Helper()
	return parityPatchIn(r, r.remote, r.remoteNamespace, name, patch, subresources...)
}

func parityPatchIn(r *rig, c *sandbox.Cluster, namespace, name, patch string, subresources ...string) *corev1.Pod {
	r.Helper()
	var fields map[string]any
	r.must(yaml.Unmarshal([]byte("{"+r.expand(patch)+"}"), &fields))
	data, err := json.Marshal(fields)
	r.must(err)
	pod, err := c.Client.CoreV1().Pods(namespace).Patch(r.Context(), name, types.StrategicMergePatchType,
		data, metav1.PatchOptions{FieldValidation: "Strict"}, subresources...)
	r.must(err)
	return pod
}

func parityLog(r *rig, pod, container string) (string, error) {
	log, err := r.host.Client.CoreV1().Pods(r.namespace).GetLogs(pod, &corev1.PodLogOptions{Container: container}).Do(r.Context()).Raw()
	if err != nil {
		return "", err
	}
	return string(log), nil
}

// parityAwaitOutput waits until the words that a host pod's main container has printed are these.
func parityAwaitOutput(r *rig, name, want string) {
	r.Helper()
	r.awaitPod(name, func(p *corev1.Pod) bool { return p.Status.Phase != corev1.PodPending })
	parityAwait(r, "the output of "+name, regexp.QuoteMeta(want), func() (any, error) {
		log, err := parityLog(r, name, "main")
		return parityWords(log), err
	})
}

func parityWords(text string) string { return strings.Join(strings.Fields(text), " ") }

// parityAwait waits until a pattern matches all of what get returns, as fmt prints it.
func parityAwait(r *rig, what, pattern string, get func() (any, error)) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		got, err := get()
		if err != nil {
			return fmt.Errorf("%s: %w", what, err)
		}
		return parityMatch(what, fmt.Sprint(got), pattern)
	})
}

func parityMatch(what, got, pattern string) error {
	return wantThat(regexp.MustCompile("^(?s:"+pattern+")$").MatchString(got), "%s is %q, want %s", what, got, pattern)
}

// parityAwaitCopy waits until pick finds this in a pod's copy.
func parityAwaitCopy(r *rig, name, want string, pick func(*corev1.Pod) any) {
	r.Helper()
	parityAwait(r, "in the copy of "+name, regexp.QuoteMeta(want), func() (any, error) {
		copied, err := r.remotePod(name)
		if err != nil {
			return nil, err
		}
		return pick(copied), nil
	})
}

// parityAwaitRefusal waits for a pod to fail with these words, and checks that it never had a copy.
func parityAwaitRefusal(r *rig, name, words string) {
	r.Helper()
	status := r.awaitPhase(name, corev1.PodFailed).Status
	if status.Reason != "Refused" || !strings.Contains(status.Message, words) {
		r.Errorf("%s failed as %s: %s; want Refused with %q", name, status.Reason, status.Message, words)
	}
	r.equal("copies of "+name, r.creations(name), 0)
}

// parityCheckQuiet fails if farnode goes on writing to a settled pod or its copy.
func parityCheckQuiet(r *rig, name string) {
	r.Helper()
	writes := func() int {
		return len(routingWrites(r, r.host, r.hostUser.Name, r.namespace, "pods", name)) +
			len(routingWrites(r, r.remote, r.remoteUser.Name, r.remoteNamespace, "pods", name))
	}
	// The last write of a change may still be on its way. The slowest loop that farnode could get into writes every 2 s.
	count, since := writes(), time.Now()
	sandbox.Eventually(r, func() error {
		if now := writes(); now != count {
			count, since = now, time.Now()
		}
		return wantThat(time.Since(since) > 3*time.Second, "farnode keeps writing to %s: %d times so far", name, count)
	})
}

func unschedulable(p *corev1.Pod) { p.Spec.SchedulerName = "nobody" }

func mountingSecret(name string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.Volumes = []corev1.Volume{{Name: "key", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name}}}}
		p.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "key", MountPath: "/key"}}
	}
}
