package install

import (
	"maps"
	"net"
	"path"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/farnode/farnode/provider/internal/marks"
)

// The names of the pod's volumes, which are also their directories under mountRoot.
const (
	configVolume = "config"
	remoteVolume = "remote"
	mountRoot    = "/etc/farnode"
)

// The variables of farnode's container. TerminationLogVariable names the file in which it says why it has exited.
const (
	addressVariable        = "POD_IP"
	TerminationLogVariable = "FARNODE_TERMINATION_LOG"
)

func (p Plan) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: Labels(p.Config.NodeName)}
}

func (p Plan) disruptionBudget() *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{ObjectMeta: p.ownMeta(), Spec: policyv1.PodDisruptionBudgetSpec{
		Selector:                   p.selector(),
		MaxUnavailable:             new(intstr.FromInt32(1)),
		UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
	}}
}

// deployment is also the chart's and the kustomize base's: run make generate after a change.
func (p Plan) deployment() *appsv1.Deployment {
	_, portText, _ := net.SplitHostPort(p.Config.MetricsAddress) // validated
	port := intstr.Parse(portText).IntVal
	annotations := usualAnnotations(port)
	annotations[marks.ChecksumAnnotation] = p.restartChecksum()
	if address := p.Config.KubeletAPI.Address; address != "" {
		annotations[marks.AddressAnnotation] = address
	}
	// An upgrade that cannot start leaves the old replicas running.
	replicas, unavailable, surge := p.Replicas, intstr.FromInt32(0), intstr.FromString("100%")
	if p.LogVolume.TakesOnePod() {
		// The old pod must let go of the volume first. Recreate would wait for ever for one whose machine has died.
		replicas, unavailable, surge = 1, intstr.FromInt32(1), intstr.FromInt32(0)
	}
	pod := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: Labels(p.Config.NodeName), Annotations: annotations}, Spec: p.podSpec(port)}
	p.Pod.addTo(&pod)
	return &appsv1.Deployment{ObjectMeta: p.ownMeta(), Spec: appsv1.DeploymentSpec{
		Replicas: &replicas,
		Selector: p.selector(),
		Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: &unavailable, MaxSurge: &surge}},
		Template: pod,
	}}
}

func usualAnnotations(metricsPort int32) map[string]string {
	return map[string]string{
		"prometheus.io/scrape": "true",
		"prometheus.io/port":   strconv.Itoa(int(metricsPort)),
		// Without this, scratch space would keep the host's autoscaler from ever removing the pod's machine.
		"cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes": scratchVolume,
	}
}

func defaultResources() corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Requests: corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("100m"),
		corev1.ResourceMemory: resource.MustParse("128Mi"),
	}}
}

func (p Plan) podSpec(metricsPort int32) corev1.PodSpec {
	name := Name(p.Config.NodeName)
	config := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}
	for _, key := range slices.Sorted(maps.Keys(p.Files)) {
		config.Items = append(config.Items, corev1.KeyToPath{Key: key, Path: pathOf(key)})
	}
	spec := corev1.PodSpec{
		ServiceAccountName: name,
		Affinity:           p.affinity(),
		Containers:         []corev1.Container{p.container(metricsPort)},
		// The user is the image's, since OpenShift refuses one that it has not picked itself.
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot:   new(true),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Volumes: []corev1.Volume{
			{Name: configVolume, VolumeSource: corev1.VolumeSource{ConfigMap: config}},
			{Name: remoteVolume, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name}}},
			// farnode holds itself to logs.keep.total. A sizeLimit would stop no write, and only get the pod evicted once that is raised.
			{Name: scratchVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
		},
	}
	if p.LogVolume.IsSet() {
		p.mountLogVolume(&spec)
	}
	for _, secret := range p.PullSecrets {
		spec.ImagePullSecrets = append(spec.ImagePullSecrets, corev1.LocalObjectReference{Name: secret})
	}
	return spec
}

// affinity keeps farnode off every virtual node, and its replicas apart.
func (p Plan) affinity() *corev1.Affinity {
	return &corev1.Affinity{
		NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
				{Key: marks.ClusterLabel, Operator: corev1.NodeSelectorOpDoesNotExist},
				{Key: marks.TypeLabel, Operator: corev1.NodeSelectorOpNotIn, Values: []string{marks.TypeValue}},
			}}},
		}},
		PodAntiAffinity: &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{
			Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: p.selector()},
		}}},
	}
}

func (p Plan) container(metricsPort int32) corev1.Container {
	probe := func(path string, period, failures int32) *corev1.Probe {
		return &corev1.Probe{PeriodSeconds: period, TimeoutSeconds: 3, FailureThreshold: failures, ProbeHandler: corev1.ProbeHandler{
			HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromString("metrics")},
		}}
	}
	return corev1.Container{
		Name:  marks.Manager,
		Image: p.Image,
		Args: []string{
			"run",
			"--node-name", p.Config.NodeName,
			"--config", path.Join(mountRoot, configVolume, ConfigKey),
			"--remote-kubeconfig", path.Join(mountRoot, remoteVolume, KubeconfigKey),
			"--log-format", p.LogFormat,
		},
		Env: []corev1.EnvVar{
			{Name: addressVariable, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.podIP"}}},
			{Name: TerminationLogVariable, Value: corev1.TerminationMessagePathDefault},
		},
		Ports: []corev1.ContainerPort{
			{Name: "kubelet", ContainerPort: int32(p.Config.KubeletAPI.Port)},
			{Name: "metrics", ContainerPort: metricsPort},
		},
		LivenessProbe:  probe("/healthz", 10, 6),
		ReadinessProbe: probe("/readyz", 2, 3),
		// For an exit that comes before farnode can write its own message.
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
		VolumeMounts: []corev1.VolumeMount{
			{Name: configVolume, MountPath: path.Join(mountRoot, configVolume), ReadOnly: true},
			{Name: remoteVolume, MountPath: path.Join(mountRoot, remoteVolume), ReadOnly: true},
			{Name: scratchVolume, MountPath: scratchDir},
		},
	}
}
