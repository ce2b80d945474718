package kinds

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// timedJob keeps whole numbers whole, as a client does.
func timedJob(t *testing.T, fields string) *unstructured.Unstructured {
	t.Helper()
	job := &unstructured.Unstructured{}
	data, err := yaml.YAMLToJSON([]byte("{" + fields + "}"))
	if err == nil {
		err = utiljson.Unmarshal(data, &job.Object)
	}
	if err != nil {
		t.Fatal(err)
	}
	return job
}

func TestTheDeadlineThatHoldsForEachKind(t *testing.T) {
	const (
		kubeflow = "spec: {runPolicy: {activeDeadlineSeconds: 5}}"
		ray      = "spec: {activeDeadlineSeconds: 9, preRunningDeadlineSeconds: 4}"
		short    = "{name: a, template: {spec: {activeDeadlineSeconds: 5}}}"
		long     = "{name: b, template: {spec: {activeDeadlineSeconds: 9}}}"
		both     = "replicatedJobs: [" + long + ", " + short + "]"
		timeout  = "metadata: {annotations: {ray.io/initializing-timeout: %q}}"
	)
	for _, c := range []struct{ kind, job, want string }{
		{"PyTorchJob.v1", kubeflow, "5s PyTorchJobFailed"},
		{"TFJob.v1", kubeflow, "5s TFJobFailed"},
		{"XGBoostJob.v1", kubeflow, "5s XGBoostJobFailed"},
		{"JAXJob.v1", kubeflow, "5s JAXJobFailed"},
		{"PaddleJob.v1", kubeflow, "5s PaddleJobFailed"},
		{"MPIJob.v1", kubeflow, "5s MPIJobFailed"},
		{"TFJob.v1", "spec: {}", ""},
		{"TFJob.v1", "spec: {runPolicy: {activeDeadlineSeconds: -1}}", ""},
		{"TFJob.v1", "spec: {runPolicy: {activeDeadlineSeconds: 9223372036854775807}}", "596523h14m7s TFJobFailed"},
		{"MPIJob.v2beta1", kubeflow, "5s DeadlineExceeded"},
		{"MPIJob.v2beta1", "spec: {launcherCreationPolicy: WaitForWorkersReady, runPolicy: {activeDeadlineSeconds: 5}}", ""},
		{"TrainJob.v1alpha1", "spec: {activeDeadlineSeconds: 5}", "5s DeadlineExceeded"},
		{"RayJob.v1", ray, "4s PreRunningDeadlineExceeded"},
		{"RayJob.v1", ray + ", status: {jobDeploymentStatus: Initializing}", "4s PreRunningDeadlineExceeded"},
		{"RayJob.v1", ray + ", status: {jobDeploymentStatus: Running}", "9s DeadlineExceeded"},
		{"RayJob.v1", ray + ", status: {jobDeploymentStatus: Running, failed: 1}", ""},
		{"RayJob.v1", "spec: {preRunningDeadlineSeconds: 4, backoffLimit: 1}", "8s PreRunningDeadlineExceeded"},
		{"RayJob.v1", "spec: {preRunningDeadlineSeconds: 4, backoffLimit: 1}, status: {jobDeploymentStatus: Initializing}", ""},
		{"RayCronJob.v1", "spec: {jobTemplate: {" + ray + "}}", ""},
		{"RayService.v1", fmt.Sprintf(timeout, "90"), "1m30s InitializingTimeout"},
		{"RayService.v1", fmt.Sprintf(timeout, "5m"), "5m0s InitializingTimeout"},
		{"RayService.v1", fmt.Sprintf(timeout, "0"), ""},
		{"RayService.v1", fmt.Sprintf(timeout, "soon"), ""},
		{"RayService.v1", fmt.Sprintf(timeout, "90") + ", status: {numServeEndpoints: 1}", ""},
		{"JobSet.v1alpha2", "spec: {" + both + "}", "9s FailedJobs"},
		{"JobSet.v1alpha2", "spec: {replicatedJobs: [" + short + ", {name: b, template: {spec: {}}}]}", ""},
		{"JobSet.v1alpha2", "spec: {replicatedJobs: [" + short + "], startupPolicy: {startupPolicyOrder: InOrder}}", "5s FailedJobs"},
		{"JobSet.v1alpha2", "spec: {replicatedJobs: [{name: a, template: {spec: {}}}]}", ""},
		{"JobSet.v1alpha2", "spec: {" + both + "}, status: {replicatedJobsStatus: [{name: a, succeeded: 1}]}", "9s FailedJobs"},
		{"JobSet.v1alpha2", "spec: {" + both + ", startupPolicy: {startupPolicyOrder: InOrder}}", ""},
		{"JobSet.v1alpha2", "spec: {replicatedJobs: [" + long + ", {name: a, dependsOn: [{name: b}], template: {spec: {activeDeadlineSeconds: 5}}}]}", ""},
		{"JobSet.v1alpha2", "spec: {" + both + ", failurePolicy: {maxRestarts: 2}}", "27s FailedJobs"},
		{"JobSet.v1alpha2", "spec: {" + both + ", failurePolicy: {maxRestarts: 2}}, status: {restarts: 0}", ""},
		{"JobSet.v1alpha2", "spec: {" + both + ", failurePolicy: {rules: [{action: RestartJobSetAndIgnoreMaxRestarts}]}}", ""},
	} {
		job, got := timedJob(t, c.job), ""
		status, _ := job.Object["status"].(map[string]any)
		if limit, has := builtins(t)[c.kind].Deadline(job, status); has {
			got = fmt.Sprint(limit.Length, " ", limit.Reason)
		}
		if got != c.want {
			t.Errorf("%s {%s}: got %q, want %q", c.kind, c.job, got, c.want)
		}
	}
}

func TestOnlyATTLThatDeletesTheJobItselfCounts(t *testing.T) {
	const (
		kubeflow  = "spec: {runPolicy: {ttlSecondsAfterFinished: 5}}"
		succeeded = ", status: {jobDeploymentStatus: Complete, jobStatus: SUCCEEDED}"
		failed    = ", status: {jobDeploymentStatus: Failed, jobStatus: FAILED}"
		overdue   = ", status: {jobDeploymentStatus: Failed, jobStatus: FAILED, reason: DeadlineExceeded}"
		onFailure = "spec: {deletionStrategy: {onSuccess: {policy: DeleteNone}, onFailure: {policy: DeleteSelf}}}"
		ifFailed  = "spec: {deletionStrategy: {deletionRules: [{policy: DeleteSelf, condition: {jobStatus: FAILED}}]}}"
		policies  = "spec: {ttlSecondsAfterFinished: 5, deletionStrategy: {onSuccess: {policy: DeleteSelf}, onFailure: {policy: DeleteCluster}}}"
		rules     = `spec: {deletionStrategy: {deletionRules: [{policy: DeleteCluster, condition: {jobStatus: SUCCEEDED}},
			{policy: DeleteSelf, condition: {jobStatus: SUCCEEDED, ttlSeconds: 7}}, {policy: DeleteSelf, condition: {jobDeploymentStatus: Failed}}]}}`
	)
	for _, c := range []struct{ kind, job, want string }{
		{"JobSet.v1alpha2", "spec: {ttlSecondsAfterFinished: 0}", "0s"},
		{"JobSet.v1alpha2", "spec: {replicatedJobs: [{template: {spec: {ttlSecondsAfterFinished: 5}}}]}", ""},
		{"PyTorchJob.v1", kubeflow, "5s"},
		{"MPIJob.v1", kubeflow, "5s"},
		{"TFJob.v1", "spec: {runPolicy: {ttlSecondsAfterFinished: 5, suspend: true}}", ""},
		{"MPIJob.v2beta1", kubeflow, ""},
		{"SparkApplication.v1beta2", "spec: {timeToLiveSeconds: 5}", "5s"},
		{"ScheduledSparkApplication.v1beta2", "spec: {template: {timeToLiveSeconds: 5}}", ""},
		{"RayJob.v1", "spec: {shutdownAfterJobFinishes: true, ttlSecondsAfterFinished: 5}" + succeeded, ""},
		{"RayJob.v1", policies + succeeded, "5s"},
		{"RayJob.v1", policies + failed, ""},
		{"RayJob.v1", onFailure + failed, "0s"},
		{"RayJob.v1", onFailure + overdue, ""},
		{"RayJob.v1", ifFailed + failed, "0s"},
		{"RayJob.v1", ifFailed + overdue, ""},
		{"RayJob.v1", rules + overdue, "0s"},
		{"RayJob.v1", rules + succeeded, "7s"},
		{"RayJob.v1", rules + ", status: {jobDeploymentStatus: Failed}", "0s"},
		{"RayJob.v1", rules + ", status: {jobDeploymentStatus: ValidationFailed}", ""},
	} {
		got := ""
		if ttl, has := builtins(t)[c.kind].TTL(timedJob(t, c.job)); has {
			got = ttl.String()
		}
		if got != c.want {
			t.Errorf("%s {%s}: got %q, want %q", c.kind, c.job, got, c.want)
		}
	}
}

func TestAFaultyTimerIsRejected(t *testing.T) {
	for change, want := range map[string]string{
		`deadlines: [{when: "true"}]`:                                "deadlines[0].seconds: the expression is missing",
		`deadlines: [{seconds: '"5"'}]`:                              "gives string, not int",
		`deadlines: [{seconds: spec.a, reason: too late}]`:           "want one word",
		`deleteAfter: [{seconds: spec.a, when: "5"}]`:                "deleteAfter[0].when",
		`{failed: "false", deadlines: [{seconds: spec.a}]}`:          "deadlines needs failed",
		`deleteAfter: [{seconds: spec.a}, {seconds: "spec.a +* 2"}]`: "deleteAfter[1].seconds",
	} {
		if _, err := parseWith(t, change); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", change, err, want)
		}
	}
}

func TestACheckFindsATimerThatWouldNeverRun(t *testing.T) {
	d, err := parseWith(t, "{deadlines: [{seconds: spec.limit}], deleteAfter: [{seconds: spec.tll}]}")
	if err != nil {
		t.Fatal(err)
	}
	var report Report
	report.CheckCRD(d, crdWithSpec(t, "{properties: {limit: {}, ttl: {}}}"))
	report.CheckSample(d, nil, timedJob(t, "spec: {limit: 5m}"))
	for _, want := range []string{"the CRD has no spec.tll", "5m, which is not a whole number"} {
		if problems := strings.Join(report.Problems, "\n"); !strings.Contains(problems, want) {
			t.Errorf("got %q, want %q", problems, want)
		}
	}
}
