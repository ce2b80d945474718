package translate

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

func TestASelectorMayMatchOnlyTheLabelsThatAJobsPodsCanHave(t *testing.T) {
	job := fromYAML[unstructured.Unstructured](t, `{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: tune, labels: {team: vision}},
  spec: {rayClusterSpec: {headGroupSpec: {template: {metadata: {labels: {role: trainer}}, spec: {
    affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: redis}}}]}},
    containers: [{name: head}]}}}}}}`)
	for selector, want := range map[string]bool{
		"role=trainer":                       true,
		"role=trainer,ray.io/node-type=head": true,
		"role=database":                      false,
		"app=redis":                          false,
		"name=head":                          false,
		"team=vision":                        false,
		"xray.io/node-type=head":             false,
		"ray.io/cluster=tune-x7k2p":          true,
		"ray.io/cluster=tuner,role=trainer":  false,

		"ray.io/cluster=tune,app.kubernetes.io/name=kuberay": true,
	} {
		checkSame(t, selector, MayBeSelected(builtinKind("ray"), job, must(labels.ConvertSelectorToLabelsMap(selector))), want)
	}
}
