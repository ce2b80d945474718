package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// podTraits are patches to a pod's spec. Most touch something that translation rewrites.
var podTraits = []string{
	`{tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]}`,
	`{affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: farnode.dev/cluster, operator: In, values: [$NODE]}]}]}}}}`,
	`{affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1,
  preference: {matchExpressions: [{key: farnode.dev/pool, operator: Exists}]}}]}}}`,
	`{affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {},
  matchLabelKeys: [app]}]}}}`,
	`{topologySpreadConstraints: [{maxSkew: 1, topologyKey: farnode.dev/cluster, whenUnsatisfiable: ScheduleAnyway}]}`,
	`{topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {},
  matchLabelKeys: [app]}]}`,
	`{automountServiceAccountToken: false}`,
	`{readinessGates: [{conditionType: example.com/ready}]}`,
	`{hostname: one, subdomain: peers, setHostnameAsFQDN: true}`,
	`{activeDeadlineSeconds: 3600, shareProcessNamespace: true}`,
	`{volumes: [{name: a, secret: {secretName: absent.with.dots, optional: true}}]}`,
	`{volumes: [{name: b, projected: {sources: [{serviceAccountToken: {path: t}}, {configMap: {name: kube-root-ca.crt}}]}}]}`,
	`{volumes: [{name: c, downwardAPI: {items: [{path: l, fieldRef: {fieldPath: metadata.labels}},
  {path: u, fieldRef: {fieldPath: metadata.uid}}]}}]}`,
	`{volumes: [{name: d, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce],
  resources: {requests: {storage: 1Mi}}}}}}]}`,
	`{containers: [{name: main, env: [{name: NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}],
  envFrom: [{configMapRef: {name: absent, optional: true}}]}]}`,
	`{containers: [{name: main, resources: {limits: {memory: 8Mi}}}]}`,
	`{initContainers: [{name: sidecar, image: none, restartPolicy: Always}], imagePullSecrets: [{name: absent}]}`,
	`{volumes: [{name: e, hostPath: {path: /tmp}}]}`,
}

// The API servers say what is valid: the host's takes the pod, and the remote's must take its copy.
func TestAnyValidPodGivesAValidCopyOrARefusal(t *testing.T) {
	parallel(t)
	r, random := newRig(t, setup{}), rand.New(rand.NewPCG(1, 2))
	refused := map[string]bool{}
	for i := range 40 {
		pod := r.create(fmt.Sprint("pod.", i), "true", unschedulable, func(p *corev1.Pod) {
			p.Labels = map[string]string{"app": "property"}
			for _, trait := range podTraits {
				if random.IntN(4) == 0 {
					r.addTrait(&p.Spec, trait)
				}
			}
		})
		refused[pod.Name] = strings.Contains(pod.Spec.String(), "HostPathVolumeSource{")
	}
	for name, isRefused := range refused {
		if isRefused {
			r.equal("the reason of "+name, r.awaitPhase(name, corev1.PodFailed).Status.Reason, "Refused")
		} else {
			r.awaitCopy(name)
		}
	}
}

func (r *rig) addTrait(spec *corev1.PodSpec, trait string) {
	r.Helper()
	patch, err := yaml.ToJSON([]byte("---\n" + r.expand(trait)))
	r.must(err)
	before, err := json.Marshal(spec)
	r.must(err)
	after, err := strategicpatch.StrategicMergePatch(before, patch, corev1.PodSpec{})
	r.must(err)
	*spec = corev1.PodSpec{}
	r.must(json.Unmarshal(after, spec))
}
