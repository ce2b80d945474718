package cli

import (
	"strings"
	"testing"
)

const (
	podWithEnv = `{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {tier: a}},
  spec: {containers: [{name: main, image: app, env: [{name: KEPT}]}]}}`
	smallRayJob = `{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: j},
  spec: {rayClusterSpec: {headGroupSpec: {template: {spec: {containers: [{name: main, image: app}]}}}}}}`
)

// renderPatched renders a pod, or for the target "plugin: ray" a RayJob, under one overlay whose patch starts on line 7.
func renderPatched(t *testing.T, target, patch string) rendering {
	t.Helper()
	workload := podWithEnv
	if target == "plugin: ray" {
		workload = smallRayJob
	}
	return renderWith(t, workload, []string{"overlays:\n- name: o\n  target: {" + target + "}\n  patch: " + patch + "\n"})
}

func TestAnOverlayMeansWhatItsAuthorTyped(t *testing.T) {
	const specs, ray, pod = "podSpecs: true", "plugin: ray", "kind: Pod"
	inHead := func(fields string) string { return "{spec: {rayClusterSpec: {headGroupSpec: {" + fields + "}}}}" }
	for _, c := range []struct{ target, patch, want string }{
		{specs, "\n    containers:\n    - name: main\n      env:\n      # - {name: A}", "name: KEPT"},
		{specs, "\n    containers:\n    - name: main\n      env:\n      - # name: A", "name: KEPT"},
		{specs, "|\n    containers:\n    - name: main\n      env:", "name: KEPT"},
		{specs, "{containers: [{name: main, env: null}]}", "- image: app\n"},
		{specs, "{enableServiceLinks: off}", "enableServiceLinks: false"},
		{specs, "{containers: [{name: main, env: [{name: A, value: yes}]}]}", `value: "yes"`},
		{specs, "{containers: [{name: main, resources: {limits: {cpu: 0.50}}}]}", "cpu: 500m"},
		{specs, "{volumes: [{name: v, secret: {secretName: s, defaultMode: 0644}}]}", "defaultMode: 420"},
		{specs, "|\n    ---\n    # Empty.\n    ---\n    hostname: h", "hostname: h"},
		{specs, `'{"containers": [{"name": "main", "workingDir": "\/work"}]}'`, "workingDir: /work"},
		{pod, "[{op: add, path: /spec/enableServiceLinks, value: no}]", "enableServiceLinks: false"},
		{pod, "[{op: add, path: /spec/containers/0/env/-, value: {name: A, value: no}}]", `value: "no"`},
		{pod, "[{op: add, path: /metadata/labels/spot, value: on}]", `spot: "on"`},
		{"", "{metadata: {labels: {spot: yes}}}", `spot: "yes"`},
		{ray, "{spec: {shutdownAfterJobFinishes: yes}}", "shutdownAfterJobFinishes: true"},
		{ray, `{spec: {jobId: "yes", rayClusterSpec: {rayVersion: "2.10"}}}`, `rayVersion: "2.10"`},
		{ray, `{spec: {jobId: "yes"}}`, `jobId: "yes"`},
		{ray, inHead("rayStartParams: {include-dashboard: no}"), `include-dashboard: "no"`},
		{ray, inHead("template: {spec: {nodeSelector: {spot: no}}}"), `spot: "no"`},
	} {
		renderPatched(t, c.target, c.patch).mustHold(t, c.want)
	}
	dateElsewhere := "nodeLabels: {since: &day 2024-01-02}\noverlays: [{name: o, patch: {metadata: {labels: {day: *day}}}}]"
	renderWith(t, podWithEnv, []string{dateElsewhere}).mustHold(t, `day: "2024-01-02"`+"\n")
}

func TestAnOverlayThatCouldBeMisreadFailsAtLoad(t *testing.T) {
	const specs, ray = "podSpecs: true", "plugin: ray"
	for _, c := range []struct{ target, patch, want string }{
		{ray, "{spec: {rayClusterSpec: {rayVersion: 2.10}}}", "spec.rayClusterSpec.rayVersion: 2.10 would become the number 2.1"},
		{ray, "[{op: add, path: /spec/jobId, value: 010}]", "spec.jobId: 010 would become the number 8"},
		{ray, "{Spec: {suspend: true}}", `unknown field "Spec"; did you mean "spec"?`},
		{ray, "{rayClusterSpec: {}}", `unknown field "rayClusterSpec"; did you mean "spec"?`},
		{ray, "{metadata: {labels: {v: 1}}}", "metadata.labels.v: want text; put 1 in quotes"},
		{ray, "{metadata: {labels: [a]}}", "json: cannot unmarshal array"},
		{"plugin: spark", "{spec: {sparkConf: {spark.executor.instances: 2}}}", "spec.sparkConf.spark.executor.instances: want text"},
		{"", "{metadata: {annotations: {sidecar.istio.io/inject: false}}}", "metadata.annotations.sidecar.istio.io/inject: want text"},
		{specs, "|\n    hostname: a\n    ---\n    subdomain: b", "it holds a second document"},
		{specs, "[{op: add, path: /hostname, value: }]", "operation 0 needs a value"},
	} {
		want := "a.yaml: line 7: overlays[0].patch: " + c.want
		if got := renderPatched(t, c.target, c.patch); got.code == 0 || !strings.Contains(got.errs, want) {
			t.Errorf("%s: got %+v, want %q", c.patch, got, want)
		}
	}
}

func TestAJSONPatchCannotGrowACopyWithoutEnd(t *testing.T) {
	const doubling = "{op: copy, from: /spec/a, path: /spec/a/-},"
	patch := "[{op: add, path: /spec/a, value: [" + strings.Repeat("x", 4000) + "]}," + strings.Repeat(doubling, 11) + "]"
	if got := renderPatched(t, "plugin: ray", patch); got.code == 0 || !strings.Contains(got.errs, "exceeding the limit") {
		t.Errorf("got exit code %d and %q", got.code, got.errs)
	}
}
