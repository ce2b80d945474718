package translate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// rulesFrom takes the fields of a config, and applies its rewrites.
func rulesFrom(t *testing.T, fields string) Rules {
	t.Helper()
	r, given := eastRules(), fromYAML[config.Config](t, "{"+fields+"}")
	given.Mappings.DefaultServiceAccount = r.Config.Mappings.DefaultServiceAccount
	r.Config.Mappings, r.Config.Rewrites, r.Config.Allow = given.Mappings, given.Rewrites, given.Allow
	r.Adapt = func(d *kinds.Definition, _, copied map[string]any) (map[string]any, error) {
		return Rewrite(given.Rewrites, d, copied)
	}
	return r
}

func jobWithMetadata(t *testing.T, metadata, spec string) *unstructured.Unstructured {
	t.Helper()
	return objectFrom(t, "{apiVersion: example.com/v1, kind: Job, metadata: {name: j, namespace: team, "+metadata+"}, spec: "+spec+"}")
}

// jobSetWith has the same metadata on the set, on a Job's template and on its pods' template.
func jobSetWith(t *testing.T, metadata string) *unstructured.Unstructured {
	t.Helper()
	return jobWithMetadata(t, metadata, fmt.Sprintf(
		"{replicatedJobs: [{template: {metadata: {%[1]s}, spec: {template: {metadata: {%[1]s}, spec: {containers: []}}}}}]}", metadata))
}

var jobSetLevels = []string{"metadata", "spec.replicatedJobs[].template.metadata", "spec.replicatedJobs[].template.spec.template.metadata"}

func TestANodeLabelOutsideAPodSpecIsRewrittenAndMustNotBeTheVirtualNodes(t *testing.T) {
	const exclusive = "alpha.jobset.sigs.k8s.io/exclusive-topology"
	r := rulesFrom(t, "rewrites: {nodeLabels: [{from: eks/group, to: gke/pool}, {from: gke/pool, to: twice}]}")
	rayJob := func(label string) *unstructured.Unstructured {
		return jobWithMetadata(t, "", `{rayClusterSpec: {workerGroupSpecs: [{labelRefs: [{valueFrom: {nodeRef: {
  fieldPath: "metadata.labels['`+label+`']"}}}]}]}}`)
	}
	for host, want := range map[string]string{"eks/group": "gke/pool", corev1.LabelHostname: corev1.LabelHostname} {
		set := jobSetWith(t, "annotations: {"+exclusive+": "+host+"}")
		copied := must(r.Resource(builtinKind("jobset"), set, set)).Object
		for _, level := range jobSetLevels {
			checkSame[any](t, host+" in "+level, fieldAt(copied, level+`.annotations["`+exclusive+`"]`), want)
		}
		copied = must(r.Resource(builtinKind("ray"), rayJob(host), rayJob(host))).Object
		checkSame(t, host+" in Ray", copied.Object["spec"], rayJob(want).Object["spec"])
	}
	const own = "farnode.dev/cluster"
	set := jobSetWith(t, "annotations: {"+exclusive+": "+own+"}")
	for plugin, job := range map[string]*unstructured.Unstructured{"jobset": set, "ray": rayJob(own)} {
		_, err := r.Resource(builtinKind(plugin), job, job)
		checkRefusal(t, plugin, err, `the node label "`+own+`" cannot be forwarded`)
	}
}

func TestAQueueIsMappedOnceOrLeftOutWhereverAJobNamesIt(t *testing.T) {
	r := rulesFrom(t, "mappings: {queues: [{name: ours, remote: guests}, {name: guests, remote: twice}]}")
	for _, c := range []struct{ plugin, metadata, spec, path string }{
		{"ray", "labels: {volcano.sh/queue-name: QUEUE}", "{}", `metadata.labels["volcano.sh/queue-name"]`},
		{"ray", "labels: {yunikorn.apache.org/queue: QUEUE}", "{}", `metadata.labels["yunikorn.apache.org/queue"]`},
		{"spark", "labels: {kai.scheduler/queue: QUEUE}", "{}", `metadata.labels["kai.scheduler/queue"]`},
		{"spark", "", "{driver: {labels: {kai.scheduler/queue: QUEUE}}}", `spec.driver.labels["kai.scheduler/queue"]`},
		{"spark", "", "{sparkConf: {spark.kubernetes.driver.annotation.yunikorn.apache.org/queue: QUEUE}}", `spec.sparkConf.*`},
		{"spark", "", "{batchSchedulerOptions: {queue: QUEUE}}", "spec.batchSchedulerOptions.queue"},
		{"pytorch", "", "{runPolicy: {schedulingPolicy: {queue: QUEUE}}}", "spec.runPolicy.schedulingPolicy.queue"},
		{"mpi", "annotations: {scheduling.volcano.sh/queue-name: QUEUE}", "{}", `metadata.annotations["scheduling.volcano.sh/*"]`},
		{"jobset", "", "{replicatedJobs: [{template: {metadata: {labels: {kai.scheduler/queue: QUEUE}}}}]}", jobSetLevels[1] + ".labels.*"},
	} {
		r.Config.Allow.OperatorRoles = true
		for host, want := range map[string]any{"ours": "guests", "other": nil} {
			job := jobWithMetadata(t, strings.ReplaceAll(c.metadata, "QUEUE", host), strings.ReplaceAll(c.spec, "QUEUE", host))
			copied := must(r.Resource(builtinKind(c.plugin), job, job))
			checkSame(t, host+" at "+c.path, fieldAt(copied.Object, c.path), want)
			isTold := slices.ContainsFunc(copied.Notes, func(note string) bool { return strings.Contains(note, "mappings.queues") })
			checkSame(t, "whether a note tells of "+host+" at "+c.path, isTold, want == nil)
		}
	}
}

func TestAQueueThatADefinitionAlsoListsIsMappedOnce(t *testing.T) {
	const path = `metadata.labels["volcano.sh/queue-name"]`
	d := &kinds.Definition{References: []kinds.Reference{{To: kinds.Queue, Path: must(kinds.ParsePath(path))}}}
	job := jobWithMetadata(t, "labels: {volcano.sh/queue-name: ours}", "{}")
	r := rulesFrom(t, "mappings: {queues: [{name: ours, remote: guests}]}")
	checkSame[any](t, "queue", fieldAt(must(r.Resource(d, job, job)).Object, path), "guests")
}

func TestTheHostsPodGroupsAndKeysAreLeftOutOfEveryTemplate(t *testing.T) {
	set := jobSetWith(t, "labels: {app: a, scheduling.x-k8s.io/pod-group: gang, kueue.x-k8s.io/queue-name: q}")
	copied := must(eastRules().Resource(builtinKind("jobset"), set, Payload(set)))
	for _, level := range jobSetLevels {
		checkSame(t, level, fieldAt(copied.Object, level+`.labels["*.x-k8s.io/*"]`), nil)
		checkSame[any](t, level, fieldAt(copied.Object, level+".labels.app"), "a")
	}
	checkSame(t, "notes", copied.Notes, []string{`PodGroup "gang" is not in mappings.podGroups, so scheduling.x-k8s.io/pod-group is left out`})

	copied = must(rulesFrom(t, "mappings: {podGroups: [{name: gang, remote: theirs}]}").Resource(builtinKind("jobset"), set, Payload(set)))
	for _, level := range jobSetLevels {
		checkSame[any](t, level+", with a mapping", fieldAt(copied.Object, level+`.labels["*.x-k8s.io/*"]`), "theirs")
	}
}

func TestYuniKornsTaskGroupsAreRefusedIfTheyPickNodes(t *testing.T) {
	for groups, want := range map[string]string{
		`[{"name": "a", "minMember": 2, "nodeSelector": {}}]`:              "",
		`[{"name": "a", "nodeSelector": {"farnode.dev/cluster": "east"}}]`: "task-groups cannot be forwarded",
	} {
		job := jobWithMetadata(t, "annotations: {yunikorn.apache.org/task-groups: '"+groups+"'}", "{}")
		_, err := eastRules().Resource(builtinKind("ray"), job, job)
		checkRefusal(t, groups, err, want)
	}
}

func TestAShadowLacksWhatHasJobSetsWebhookLookForItsLeadersNode(t *testing.T) {
	_, annotations := eastRules().ShadowMetadata(fromYAML[corev1.Pod](t, `{metadata: {annotations: {
  alpha.jobset.sigs.k8s.io/exclusive-topology: rack, jobset.sigs.k8s.io/jobset-name: set}}}`))
	checkSame(t, "annotations", without(annotations, func(key string) bool { return !strings.Contains(key, "jobset") }),
		map[string]string{"jobset.sigs.k8s.io/jobset-name": "set"})
}
