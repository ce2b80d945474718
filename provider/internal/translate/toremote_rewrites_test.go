package translate

import (
	"fmt"
	"testing"

	"github.com/farnode/farnode/provider/config"
)

func TestImagesAreRewrittenByWholeParts(t *testing.T) {
	w := rewriter{Images: []config.Rewrite{
		{From: "a.example", To: "m/a"}, {From: "a.example/ml/", To: "m/ml/"}, {From: defaultRegistry, To: "m/hub"},
	}}
	for image, want := range map[string]string{
		"a.example/app:1": "m/a/app:1", "a.example/ml/app@sha256:0": "m/ml/app@sha256:0", "a.example/mlops": "m/a/mlops",
		"a.example.org/app": "a.example.org/app", "a.example:5000/app": "a.example:5000/app",
		"busybox:1": "m/hub/library/busybox:1", "team/app": "m/hub/team/app", "localhost/app": "localhost/app", "": "",
	} {
		checkSame(t, image, w.image(image), want)
	}
}

func TestAddressesAreRewrittenWholeAndOnce(t *testing.T) {
	w := rewriter{Addresses: []config.Rewrite{
		{From: "minio.flyte", To: "store"}, {From: "minio.flyte:9000", To: "minio.flyte:443"}, {From: "store", To: "other"},
	}}
	for text, want := range map[string]string{
		"--url=http://minio.flyte/b,minio.flyte.": "--url=http://store/b,store.",
		"minio.flyte:9000/é":                      "minio.flyte:443/é",
		"minio.flyte:90001":                       "store:90001",
		"minio.flyte.svc my-minio.flyte restore":  "minio.flyte.svc my-minio.flyte restore",
	} {
		checkSame(t, text, w.addresses(text), want)
	}
}

func TestLabelsAndResourcesAreRewrittenWhereverTheyStand(t *testing.T) {
	spec := func(key, value, resource string) string {
		return fmt.Sprintf(`{nodeSelector: {%[1]s: %[2]s, zone: a}, tolerations: [{key: %[1]s, value: %[2]s}, {key: %[3]s}],
  topologySpreadConstraints: [{topologyKey: %[1]s}], containers: [{resources: {limits: {%[3]s: 1, cpu: 2}}}],
  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: %[1]s}]}, nodeAffinity: {
    requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: %[1]s, values: [%[2]s, other]}]}]},
    preferredDuringSchedulingIgnoredDuringExecution: [{preference: {matchExpressions: [{key: %[1]s, values: [%[2]s]}]}}]}}}`, key, value, resource)
	}
	pod := podWith(t, spec("eks", "SPOT", "a/gpu"))
	rewriter{
		NodeLabels: []config.LabelRewrite{{From: "eks", To: "gke", Values: map[string]string{"SPOT": "spot"}}},
		Resources:  []config.Rewrite{{From: "a/gpu", To: "b/gpu"}},
	}.podSpec(&pod.Spec)
	checkSame(t, "spec", pod.Spec, podWith(t, spec("gke", "spot", "b/gpu")).Spec)
}
