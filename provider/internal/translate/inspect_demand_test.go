package translate

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/farnode/farnode/provider/internal/kinds"
)

// oneCPU is a pod spec, and TEMPLATE in a job's spec stands for a template of it.
const oneCPU = `{containers: [{name: main, image: a, resources: {requests: {cpu: 1}}}]}`

func jobWith(t *testing.T, spec string) map[string]any {
	t.Helper()
	return objectFrom(t, "{metadata: {name: j, namespace: team}, spec: "+strings.ReplaceAll(spec, "TEMPLATE", "{spec: "+oneCPU+"}")+"}").Object
}

// describeSets gives each set as COUNT x REQUESTS, and then / LIMITS if it has any.
func describeSets(sets []PodSet) string {
	list := func(resources corev1.ResourceList) (text string) {
		for _, name := range slices.Sorted(maps.Keys(resources)) {
			quantity := resources[name]
			text += fmt.Sprintf(" %s=%s", name, &quantity)
		}
		return text
	}
	var texts []string
	for _, set := range sets {
		pod, options := &corev1.Pod{Spec: set.Spec}, resourcehelper.PodResourcesOptions{}
		text := fmt.Sprintf("%d x%s /%s", set.Count, list(resourcehelper.PodRequests(pod, options)), list(resourcehelper.PodLimits(pod, options)))
		texts = append(texts, strings.TrimSuffix(text, " /"))
	}
	return strings.Join(texts, "; ")
}

// checkSets takes specs, and the sets that each should give.
func checkSets(t *testing.T, d *kinds.Definition, cases map[string]string) {
	t.Helper()
	for spec, want := range cases {
		job := jobWith(t, spec)
		checkRefusal(t, spec, refuseUncounted(d, job), "")
		if got := describeSets(PodSets(d, job)); got != want {
			t.Errorf("%s %s:\n got %s\nwant %s", d.Resource.Kind, spec, got, want)
		}
		checkSame(t, "the job afterwards", job, jobWith(t, spec))
	}
}

func TestARayClusterCountsAsKubeRayScalesIt(t *testing.T) {
	const head = "headGroupSpec: {template: TEMPLATE}"
	workers := func(fields string) string {
		return "{" + head + ", workerGroupSpecs: [{template: TEMPLATE, " + fields + "}]}"
	}
	// A worker's memory and limits are those of the init container that KubeRay adds.
	const worker = " x cpu=1 memory=256Mi / cpu=200m memory=256Mi"
	clusters := map[string]string{
		workers("replicas: 3"):                                    "1 x cpu=1; 3" + worker,
		workers("replicas: null"):                                 "1 x cpu=1",
		workers("replicas: -3"):                                   "1 x cpu=1",
		workers("minReplicas: 2"):                                 "1 x cpu=1; 2" + worker,
		workers("replicas: 9, maxReplicas: 4"):                    "1 x cpu=1; 4" + worker,
		workers("replicas: 2, numOfHosts: 4"):                     "1 x cpu=1; 8" + worker,
		workers("replicas: 2, numOfHosts: 0"):                     "1 x cpu=1; 2" + worker,
		workers("replicas: 2, minReplicas: 2, suspend: true"):     "1 x cpu=1",
		workers("replicas: 2147483647, numOfHosts: 2147483647"):   "1 x cpu=1; 2147483647" + worker,
		workers("replicas: 2}, {template: TEMPLATE, replicas: 5"): "1 x cpu=1; 2" + worker + "; 5" + worker,
		"{" + head + ", enableInTreeAutoscaling: true}":           "1 x cpu=1500m memory=512Mi / cpu=500m memory=512Mi",
		"{" + head + ", enableInTreeAutoscaling: true, autoscalerOptions: {resources: {requests: {cpu: 2}}}}": "1 x cpu=3",
	}
	checkSets(t, builtinKind("raycluster"), clusters)

	const cluster = "rayClusterSpec: {" + head + "}"
	jobs := map[string]string{
		"{" + cluster + "}":                                                                  "1 x cpu=1; 1 x cpu=500m memory=200Mi / cpu=1 memory=1Gi",
		"{" + cluster + ", suspend: true}":                                                   "1 x cpu=1; 1 x cpu=500m memory=200Mi / cpu=1 memory=1Gi",
		"{" + cluster + ", submitterPodTemplate: TEMPLATE}":                                  "1 x cpu=1; 1 x cpu=1",
		"{" + cluster + ", submissionMode: SidecarMode}":                                     "1 x cpu=1500m memory=200Mi / cpu=1 memory=1Gi",
		"{" + cluster + ", submissionMode: InteractiveMode, submitterPodTemplate: TEMPLATE}": "1 x cpu=1",
		"{submissionMode: HTTPMode, rayClusterSpec: {" + head + ", historyServerOptions: {collectorOptions: {}}, " +
			"workerGroupSpecs: [{template: TEMPLATE, replicas: 2}]}}": "1 x cpu=1050m memory=64Mi / cpu=200m memory=256Mi; " +
			"2 x cpu=1050m memory=256Mi / cpu=200m memory=256Mi",
	}
	for spec, want := range clusters {
		jobs["{submissionMode: HTTPMode, rayClusterSpec: "+spec+"}"] = want
	}
	checkSets(t, builtinKind("ray"), jobs)
}

func TestReplicasDefaultAsTheirOperatorHasThem(t *testing.T) {
	checkSets(t, builtinKind("pytorch"), map[string]string{
		"{pytorchReplicaSpecs: {Master: {template: TEMPLATE}, Worker: {replicas: 7, template: TEMPLATE}}}":    "1 x cpu=1; 7 x cpu=1 memory=10Mi / cpu=100m memory=20Mi",
		"{elasticPolicy: {minReplicas: 1}, pytorchReplicaSpecs: {Worker: {replicas: 3, template: TEMPLATE}}}": "3 x cpu=1",
	})
	for plugin, field := range map[string]string{"xgboost": "xgbReplicaSpecs", "jax": "jaxReplicaSpecs", "paddle": "paddleReplicaSpecs"} {
		checkSets(t, builtinKind(plugin), map[string]string{
			"{" + field + ": {Master: {template: TEMPLATE}, Worker: {replicas: 2, template: TEMPLATE}}}": "1 x cpu=1; 2 x cpu=1",
		})
	}
	checkSets(t, builtinKind("tensorflow"), map[string]string{
		"{tfReplicaSpecs: {Chief: {replicas: 0, template: TEMPLATE}, PS: {replicas: 2, template: TEMPLATE}, Worker: {template: TEMPLATE}}}": "2 x cpu=1; 1 x cpu=1",
	})
	for _, d := range must(kinds.Builtin()) {
		if d.Plugin == "mpi" {
			launcher := "1 x cpu=1"
			if d.Resource.Version == "v1" {
				launcher += " ephemeral-storage=5Gi memory=512Mi / cpu=100m ephemeral-storage=5Gi memory=512Mi"
			}
			checkSets(t, d, map[string]string{
				"{mpiReplicaSpecs: {Launcher: {template: TEMPLATE}, Worker: {replicas: 4, template: TEMPLATE}}}": launcher + "; 4 x cpu=1",
				"{mpiReplicaSpecs: {Launcher: {template: TEMPLATE}, Worker: {template: TEMPLATE}}}":              launcher,
			})
		}
	}
	checkSets(t, builtinKind("dask"), map[string]string{
		"{job: TEMPLATE, cluster: {spec: {scheduler: TEMPLATE, worker: {replicas: 5, spec: " + oneCPU + "}}}}": "1 x cpu=1; 1 x cpu=1; 5 x cpu=1",
		"{job: TEMPLATE, cluster: {spec: {scheduler: TEMPLATE, worker: TEMPLATE}}}":                            "1 x cpu=1; 1 x cpu=1; 1 x cpu=1",
	})
}

func TestAJobSetCountsThePodsThatRunTogether(t *testing.T) {
	set := func(jobs ...string) string { return "{replicatedJobs: [" + strings.Join(jobs, ", ") + "]}" }
	sized := func(replicas int, fields string) string {
		return set(fmt.Sprintf("{name: a, replicas: %d, template: {spec: {template: TEMPLATE, %s}}}", replicas, fields))
	}
	job := func(name string, replicas int, status string, after ...string) string {
		var dependsOn []string
		for _, other := range after {
			dependsOn = append(dependsOn, "{name: "+other+", status: "+status+"}")
		}
		return fmt.Sprintf("{name: %s, replicas: %d, dependsOn: [%s], template: {spec: {template: TEMPLATE}}}",
			name, replicas, strings.Join(dependsOn, ", "))
	}
	const done = "Complete"
	large := strings.Replace(job("b", 1, done, "a"), "TEMPLATE", "{spec: {containers: [{resources: {requests: {cpu: 8}}}]}}", 1)
	checkSets(t, builtinKind("jobset"), map[string]string{
		set("{name: a, template: {spec: {template: TEMPLATE}}}"): "1 x cpu=1",
		sized(2, "parallelism: 3"):                               "6 x cpu=1",
		sized(2, "parallelism: 3, completions: 2"):               "4 x cpu=1",
		sized(2, "completions: 100"):                             "2 x cpu=1",

		set(job("a", 2, ""), job("b", 3, "Ready", "a")):                         "2 x cpu=1; 3 x cpu=1",
		set(job("a", 2, ""), job("b", 3, done, "a")):                            "3 x cpu=1",
		set(job("a", 3, ""), job("b", 3, done, "a")):                            "3 x cpu=1",
		set(job("a", 2, ""), job("b", 5, done, "a"), job("c", 3, done, "b")):    "5 x cpu=1",
		set(job("a", 2, ""), job("b", 2, ""), job("c", 3, done, "a", "b")):      "2 x cpu=1; 2 x cpu=1",
		set(job("a", 4, ""), job("b", 2, done, "a"), job("c", 3, done, "a")):    "2 x cpu=1; 3 x cpu=1",
		set(job("a", 1, ""), job("b", 2, done, "a"), job("c", 3, "")):           "1 x cpu=1; 2 x cpu=1; 3 x cpu=1",
		set(job("a", 1, ""), job("b", 0, done, "a"), job("c", 3, done, "b")):    "1 x cpu=1; 3 x cpu=1",
		set(job("a", 1, done, "b"), job("b", 2, done, "b", "one that is none")): "1 x cpu=1; 2 x cpu=1",
		set(job("a", 1, ""), large):                                             "1 x cpu=8",
		set(job("a", 2, ""), large):                                             "2 x cpu=1; 1 x cpu=8",
	})
}

func TestSparksPodsAreSizedAsSparkDoes(t *testing.T) {
	pods := func(count int, cpu, memory string) string {
		return fmt.Sprintf("%d x cpu=%s memory=%[3]s / memory=%[3]s", count, cpu, memory)
	}
	driver := pods(1, "1", "1408Mi") + "; "
	executors := func(count int) string { return driver + pods(count, "1", "1408Mi") }
	checkSets(t, builtinKind("spark"), map[string]string{
		`{}`:                         executors(1),
		`{executor: {instances: 5}}`: executors(5),
		`{sparkConf: {spark.executor.instances: " 4"}}`:                          executors(4),
		`{executor: {instances: 2}, sparkConf: {spark.executor.instances: "4"}}`: executors(2),

		`{dynamicAllocation: {enabled: true, maxExecutors: 9}}`:                                                           executors(1),
		`{dynamicAllocation: {enabled: true, initialExecutors: 3, minExecutors: 2}}`:                                      executors(3),
		`{dynamicAllocation: {enabled: true, minExecutors: 2}, executor: {instances: 6}}`:                                 executors(6),
		`{dynamicAllocation: {minExecutors: 2}}`:                                                                          executors(1),
		`{sparkConf: {spark.dynamicAllocation.enabled: "True", spark.dynamicAllocation.minExecutors: "4"}}`:               executors(4),
		`{driver: {cores: 2, memory: 512m}, executor: {cores: 4, coreRequest: 500m, memory: 10G}}`:                        pods(1, "2", "896Mi") + "; " + pods(1, "500m", "11Gi"),
		`{executor: {memory: "2048", memoryOverhead: 1gb}}`:                                                               driver + pods(1, "1", "3Gi"),
		`{executor: {memory: 10g}, memoryOverheadFactor: "0.2"}`:                                                          driver + pods(1, "1", "12Gi"),
		`{executor: {memory: 10g}, memoryOverheadFactor: "0.2", sparkConf: {spark.executor.memoryOverheadFactor: "0.5"}}`: driver + pods(1, "1", "15Gi"),
		`{sparkConf: {spark.executor.cores: "3", spark.executor.memory: 2g, spark.executor.minMemoryOverhead: 1g}}`:       driver + pods(1, "3", "3Gi"),
		`{sparkConf: {spark.memory.offHeap.enabled: "true", spark.memory.offHeap.size: "1048576"}}`:                       driver + pods(1, "1", "1409Mi"),
		`{sparkConf: {spark.memory.offHeap.size: 1g, spark.executor.pyspark.memory: 1g}}`:                                 executors(1),
		`{mainApplicationFile: "local:///pi.py", sparkConf: {spark.executor.pyspark.memory: "100"}}`:                      pods(1, "1", "1433Mi") + "; " + pods(1, "1", "1533Mi"),

		`{executor: {coreLimit: 1200m, memoryLimit: 2g}}`: driver + "1 x cpu=1 memory=1408Mi / cpu=1200m memory=2Gi",
		`{sparkConf: {spark.kubernetes.executor.request.cores: "0.1", spark.kubernetes.executor.limit.cores: "2"}}`: driver +
			"1 x cpu=100m memory=1408Mi / cpu=2 memory=1408Mi",
		`{executor: {gpu: {name: nvidia.com/gpu, quantity: 2}}}`: driver +
			"1 x cpu=1 memory=1408Mi nvidia.com/gpu=2 / memory=1408Mi nvidia.com/gpu=2",
		`{sparkConf: {spark.executor.resource.gpu.vendor: amd.com, spark.executor.resource.gpu.amount: "1"}}`: driver +
			"1 x amd.com/gpu=1 cpu=1 memory=1408Mi / amd.com/gpu=1 memory=1408Mi",
		`{executor: {sidecars: [{name: s, resources: {requests: {cpu: 2}}}]}}`:       driver + pods(1, "3", "1408Mi"),
		`{executor: {initContainers: [{name: s, resources: {requests: {cpu: 2}}}]}}`: driver + pods(1, "2", "1408Mi"),
		`{executor: {cores: 4, template: TEMPLATE}}`:                                 driver + pods(1, "4", "1408Mi"),
		`{executor: {template: {metadata: {labels: {a: b}}}}}`:                       executors(1),
		`{executor: {template: {spec: {containers: [{name: s, resources: {requests: {cpu: 2}}},
  {name: spark-kubernetes-executor, resources: {requests: {cpu: 9}, limits: {a.b/c: 1}}}]}}}}`: driver +
			"1 x a.b/c=1 cpu=3 memory=1408Mi / a.b/c=1 memory=1408Mi",
	})
}

func TestALimitWithoutARequestIsTheRequest(t *testing.T) {
	master := func(spec string) string { return "{pytorchReplicaSpecs: {Master: {template: {spec: " + spec + "}}}}" }
	checkSets(t, builtinKind("pytorch"), map[string]string{
		master("{containers: [{resources: {limits: {cpu: 2}}}]}"):                                  "1 x cpu=2 / cpu=2",
		master("{resources: {limits: {cpu: 2}}, containers: [{}]}"):                                "1 x cpu=2 / cpu=2",
		master("{resources: {limits: {cpu: 2}}, containers: [{resources: {requests: {cpu: 1}}}]}"): "1 x cpu=1 / cpu=2",
	})
}

func TestAJobWhosePodsCannotBeWorkedOutIsRefusedAndNeverCountsAsNothing(t *testing.T) {
	workers := func(replicas string) string {
		return "{pytorchReplicaSpecs: {Worker: {template: TEMPLATE, replicas: " + replicas + "}}}"
	}
	for _, c := range []struct{ plugin, spec, want string }{
		{"pytorch", workers("-2"), "spec.pytorchReplicaSpecs.Worker.template: count: it is -2"},
		{"pytorch", workers("many"), "want a whole number"},
		{"pytorch", workers("2.5"), "want a whole number"},
		{"pytorch", workers("1e30"), "want a whole number"},
		{"jobset", "{replicatedJobs: [{replicas: 9223372036854775807, template: {spec: {parallelism: 2, template: TEMPLATE}}}]}", "overflow"},
		{"spark", "{executor: {memory: lots}}", `"lots" is not a size`},
		{"spark", "{executor: {memory: 99999999999p}}", "too large"},
		{"spark", "{executor: {coreRequest: some}}", "spec.executor.template: resources[0]: quantities must match"},
		{"spark", "{sparkConf: {spark.executor.instances: many}}", "spec.executor.template: count"},
	} {
		d, job := builtinKind(c.plugin), objectFrom(t, "{apiVersion: a/v1, kind: Job, metadata: {name: j, namespace: team}}")
		job.Object["spec"] = jobWith(t, c.spec)["spec"]
		_, err := eastRules().Resource(d, job, Payload(job))
		checkRefusal(t, c.spec, err, c.want)
		if sets := PodSets(d, job.Object); len(sets) == 0 || sets[len(sets)-1].Count != 1 {
			t.Errorf("%s: got the sets %q, want one pod", c.spec, describeSets(sets))
		}
	}
}

func TestASetHasWhatAQuotasScopesLookAt(t *testing.T) {
	sets := PodSets(builtinKind("spark"), jobWith(t, `{
  driver: {priorityClassName: high, template: {spec: {priorityClassName: low, activeDeadlineSeconds: 60}}},
  executor: {affinity: {podAffinity: {}}, template: {spec: {priorityClassName: low}}}}`))
	driver, executor := sets[0].Spec, sets[1].Spec
	checkSame(t, "the classes", driver.PriorityClassName+" "+executor.PriorityClassName, "high low")
	checkSame(t, "the deadline", driver.ActiveDeadlineSeconds, new(int64(60)))
	checkSame(t, "the affinity", executor.Affinity, &corev1.Affinity{PodAffinity: &corev1.PodAffinity{}})
}

func TestEveryBuiltInKindsPriorityClassesAreFound(t *testing.T) {
	const policy = "runPolicy: {schedulingPolicy: {priorityClass: b}}"
	jobs := map[string]string{
		"ray": `metadata: {labels: {ray.io/priority-class-name: b}},
  spec: {rayClusterSpec: {headGroupSpec: {template: POD}, workerGroupSpecs: [{template: POD}]}, submitterPodTemplate: POD}`,
		"spark": `spec: {driver: {template: POD, priorityClassName: b}, executor: {template: POD, priorityClassName: c},
  batchSchedulerOptions: {priorityClassName: d}}`,
		"dask":       "spec: {job: POD, cluster: {spec: {scheduler: POD, worker: POD}}}",
		"jobset":     "spec: {replicatedJobs: [{template: {spec: {template: POD}}}]}",
		"mpi":        "spec: {" + policy + ", mpiReplicaSpecs: {Worker: {template: POD}}}",
		"pytorch":    "spec: {" + policy + ", pytorchReplicaSpecs: {Worker: {template: POD}}}",
		"tensorflow": "spec: {" + policy + ", tfReplicaSpecs: {Worker: {template: POD}}}",
	}
	want := map[string]string{"ray": "aaab", "spark": "aabcd", "dask": "aaa", "jobset": "a", "mpi": "ab", "pytorch": "ab", "tensorflow": "ab"}
	for plugin, field := range map[string]string{"xgboost": "xgbReplicaSpecs", "jax": "jaxReplicaSpecs", "paddle": "paddleReplicaSpecs"} {
		jobs[plugin], want[plugin] = "spec: {"+policy+", "+field+": {Worker: {template: POD}}}", "ab"
	}
	const labelled, cluster = "metadata: {labels: {ray.io/priority-class-name: b}}", "{headGroupSpec: {template: POD}}"
	jobs["raycluster"], want["raycluster"] = labelled+", spec: "+cluster, "ab"
	jobs["rayservice"], want["rayservice"] = labelled+", spec: {rayClusterConfig: "+cluster+"}", "ab"
	jobs["raycronjob"], want["raycronjob"] = "spec: {jobTemplate: {"+jobs["ray"]+"}}", want["ray"]
	jobs["scheduledspark"], want["scheduledspark"] = "spec: {"+strings.Replace(jobs["spark"], "spec", "template", 1)+"}", want["spark"]
	jobs["leaderworkerset"], want["leaderworkerset"] = "spec: {leaderWorkerTemplate: {leaderTemplate: POD, workerTemplate: POD}}", "aa"
	for _, d := range must(kinds.Builtin()) {
		if d.Plugin == "trainjob" {
			continue // Only its runtime can name one.
		}
		job := objectFrom(t, "{"+strings.ReplaceAll(jobs[d.Plugin], "POD", "{spec: {priorityClassName: a}}")+"}")
		if got := strings.Join(slices.Sorted(slices.Values(PriorityClasses(d, job.Object))), ""); got == "" || got != want[d.Plugin] {
			t.Errorf("%s: got the classes %q, want %q", d.Plugin, got, want[d.Plugin])
		}
	}
}

func BenchmarkPodSets(b *testing.B) {
	for plugin, spec := range map[string]string{
		"spark":   `{"driver": {"memory": "2g"}, "executor": {"cores": 4, "instances": 8}, "sparkConf": {"spark.executor.memory": "8g"}}`,
		"pytorch": `{"pytorchReplicaSpecs": {"Worker": {"replicas": 8, "template": {"spec": {"containers": [{"name": "main"}]}}}}}`,
	} {
		var job map[string]any
		if err := utiljson.Unmarshal([]byte(`{"spec": `+spec+"}"), &job); err != nil {
			b.Fatal(err)
		}
		d := builtinKind(plugin)
		b.Run(plugin, func(b *testing.B) {
			for b.Loop() {
				PodSets(d, job)
			}
		})
	}
}
