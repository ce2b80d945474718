package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/farnode/farnode/test/sandbox"
)

// An injector stands in for a program that cannot run in the sandbox, and does to a pod what that program's source does.
type injector struct {
	// mark is an annotation that it leaves.
	mark   string
	inject func(*corev1.Pod) error
}

// start returns once every new pod of a namespace passes through the injector.
func (i injector) start(r *rig, c *sandbox.Cluster, namespace string) {
	r.Helper()
	routingHook{cluster: c, namespace: namespace, resource: routingPods, pod: i.inject}.start(r)
	routingAwaitAdmission(r, c, namespace, routingPods, routingPod("trial", ""), i.mark)
}

// inNewNamespace returns the same farnode, seen from a host namespace that has the injector.
func (i injector) inNewNamespace(r *rig) *rig {
	r.Helper()
	r = routingIn(r, sandbox.Namespace(r, r.host))
	i.start(r, r.host, r.namespace)
	return r
}

// meshContainers are a container that sets up iptables, and a proxy that holds the pod back until it has reached its control plane.
func meshContainers(setUp, proxy string, env ...corev1.EnvVar) []corev1.Container {
	never := &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"false"}}}, FailureThreshold: 600}
	return []corev1.Container{
		{
			Name: setUp, Image: sandbox.BusyboxImage, Command: []string{"true"},
			SecurityContext: &corev1.SecurityContext{Capabilities: &corev1.Capabilities{Add: []corev1.Capability{"NET_ADMIN", "NET_RAW"}}},
		},
		{
			Name: proxy, Image: sandbox.BusyboxImage, Command: []string{"sh", "-c", untilStopped}, Env: env,
			RestartPolicy: new(corev1.ContainerRestartPolicyAlways), StartupProbe: never,
		},
	}
}

var istio = injector{"sidecar.istio.io/status", func(pod *corev1.Pod) error {
	if pod.Labels["sidecar.istio.io/inject"] == "false" {
		return nil
	}
	originals := map[string]corev1.ProbeHandler{}
	for _, c := range pod.Spec.Containers {
		if probe := c.ReadinessProbe; probe != nil && probe.Exec == nil {
			path := "/app-health/" + c.Name + "/readyz"
			originals[path] = probe.ProbeHandler
			probe.ProbeHandler = corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(15020)}}
		}
	}
	probers, err := json.Marshal(originals)
	added := meshContainers("istio-init", "istio-proxy", corev1.EnvVar{Name: "ISTIO_KUBE_APP_PROBERS", Value: string(probers)})
	added[1].VolumeMounts = []corev1.VolumeMount{{Name: "istiod-ca-cert", MountPath: "/var/run/secrets/istio"}}
	pod.Spec.InitContainers = append(added, pod.Spec.InitContainers...)
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "istiod-ca-cert", VolumeSource: corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: "istio-ca-root-cert"}},
	}})
	metav1.SetMetaDataLabel(&pod.ObjectMeta, "security.istio.io/tlsMode", "istio")
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "sidecar.istio.io/status",
		`{"initContainers":["istio-init","istio-proxy"],"containers":null,"volumes":["istiod-ca-cert"],"imagePullSecrets":null}`)
	return err
}}

var linkerd = injector{"linkerd.io/proxy-version", func(pod *corev1.Pod) error {
	if pod.Annotations["linkerd.io/inject"] == "disabled" {
		return nil
	}
	added := meshContainers("linkerd-init", "linkerd-proxy")
	// As an ordinary container, it comes first.
	added[1].RestartPolicy = nil
	pod.Spec.InitContainers = slices.Insert(pod.Spec.InitContainers, 0, added[0])
	pod.Spec.Containers = slices.Insert(pod.Spec.Containers, 0, added[1])
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "linkerd.io/inject", "enabled")
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "linkerd.io/proxy-version", "edge")
	return nil
}}

// openShift is the constraint restricted-v2 for the users, groups and level of one namespace, and a cluster's default node selector.
type openShift struct {
	firstID  int64
	level    string
	selector map[string]string
}

const openShiftBlock = 10000

// start also has the namespace enforce Pod Security restricted, as OpenShift does.
func (o openShift) start(r *rig, c *sandbox.Cluster, namespace string) {
	r.Helper()
	block := fmt.Sprintf("%d/%d", o.firstID, openShiftBlock)
	c.Apply(r, "", fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: restricted},
  annotations: {openshift.io/sa.scc.uid-range: %s, openshift.io/sa.scc.supplemental-groups: %[2]s, openshift.io/sa.scc.mcs: %q}}}`,
		namespace, block, o.level))
	injector{"openshift.io/scc", o.admit}.start(r, c, namespace)
}

func (o openShift) admit(pod *corev1.Pod) error {
	pod.Spec.SecurityContext = cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	whole := pod.Spec.SecurityContext
	whole.FSGroup = cmp.Or(whole.FSGroup, &o.firstID)
	whole.SELinuxOptions = cmp.Or(whole.SELinuxOptions, &corev1.SELinuxOptions{Level: o.level})
	whole.SeccompProfile = cmp.Or(whole.SeccompProfile, &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault})
	valid := *whole.FSGroup == o.firstID && whole.SELinuxOptions.Level == o.level
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			containers[i].SecurityContext = cmp.Or(containers[i].SecurityContext, &corev1.SecurityContext{})
			c := containers[i].SecurityContext
			if whole.RunAsUser == nil {
				c.RunAsUser = cmp.Or(c.RunAsUser, &o.firstID)
			}
			if whole.RunAsNonRoot == nil {
				c.RunAsNonRoot = cmp.Or(c.RunAsNonRoot, new(true))
			}
			c.AllowPrivilegeEscalation = cmp.Or(c.AllowPrivilegeEscalation, new(false))
			c.Capabilities = cmp.Or(c.Capabilities, &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}})
			user := *cmp.Or(c.RunAsUser, whole.RunAsUser)
			valid = valid && user >= o.firstID && user < o.firstID+openShiftBlock
		}
	}
	if !valid {
		return errors.New("unable to validate against any security context constraint")
	}
	pod.Spec.NodeSelector = labels.Merge(o.selector, pod.Spec.NodeSelector)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "openshift.io/scc", "restricted-v2")
	return nil
}
