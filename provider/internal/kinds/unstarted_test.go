package kinds

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/marks"
)

// jobEditedBy returns a job whose status the manager "operator" wrote, and whose spec those in editors did.
func jobEditedBy(t *testing.T, generation int, editors, rest string) *unstructured.Unstructured {
	t.Helper()
	writes := []string{`{manager: operator, subresource: status, fieldsV1: {"f:status": {}}}`, "{manager: labeller}"}
	for editor := range strings.FieldsSeq(editors) {
		writes = append(writes, `{manager: `+editor+`, fieldsV1: {"f:spec": {}}}`)
	}
	return &unstructured.Unstructured{
		Object: object(t, fmt.Sprintf("{metadata: {generation: %d, managedFields: [%s]}, %s}", generation, strings.Join(writes, ", "), rest)),
	}
}

func TestOnlyKueuesFirstAdmissionProvesThatAJobHasNeverStarted(t *testing.T) {
	ray := builtins(t)["RayJob.v1"]
	for name, c := range map[string]struct {
		generation int
		editors    string
		want       bool
	}{
		"admitted":                               {2, "user kueue", true},
		"its operator wrote the spec back":       {3, "user operator kueue", true},
		"resumed by hand":                        {2, "user kubectl", false},
		"created running, stopped and admitted":  {3, "user kueue", false},
		"the same, and its operator created it":  {3, "operator kueue", false},
		"edited, maybe to suspend it":            {3, "user kubectl kueue", false},
		"admitted, evicted and admitted again":   {4, "user kueue", false},
		"the same, with its operator's write":    {5, "user operator kueue", false},
		"a copy of another job's managed fields": {1, "user kueue", false},
	} {
		if got := ray.NeverStarted(jobEditedBy(t, c.generation, c.editors, "status: {jobDeploymentStatus: Suspended}")); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAJobThatItsOperatorHasResumedIsNotUnstarted(t *testing.T) {
	const suspended = `conditions: [{type: Suspended, status: "True"}]`
	training := map[string]bool{
		"spec: {runPolicy: {suspend: false}}, status: {" + suspended + "}": true,
		"spec: {runPolicy: {suspend: true}}, status: {" + suspended + "}":  false,
		"status: {startTime: now, " + suspended + "}":                      false,
	}
	definitions := builtins(t)
	for name, cases := range map[string]map[string]bool{
		"PyTorchJob.v1": training, "TFJob.v1": training, "MPIJob.v2beta1": training,
		"XGBoostJob.v1": training, "JAXJob.v1": training, "PaddleJob.v1": training,
		"RayJob.v1": {
			"status: {jobDeploymentStatus: Initializing, startTime: now, failed: 0, rayClusterStatus: {head: {}}}": true,
			"status: {jobDeploymentStatus: Suspending}":                                                            true,
			"spec: {suspend: true}, status: {jobDeploymentStatus: Suspended}":                                      false,
			"status: {jobDeploymentStatus: Initializing, rayClusterStatus: {lastUpdateTime: now}}":                 false,
			"status: {jobDeploymentStatus: Initializing, dashboardURL: head}":                                      false,
			"status: {jobDeploymentStatus: Initializing, failed: 1}":                                               false,
			"status: {jobDeploymentStatus: Running}":                                                               false,
		},
		"RayCluster.v1": {
			"status: {state: suspended, head: {serviceName: a}}":     true,
			"spec: {suspend: true}, status: {state: suspended}":      false,
			"status: {state: suspended, head: {podName: a}}":         false,
			"status: {state: suspended, availableWorkerReplicas: 1}": false,
		},
		"RayService.v1": {
			"status: {pendingServiceStatus: {rayClusterName: a, rayClusterStatus: {head: {}}}}": true,
			"spec: {suspend: true}, status: {" + suspended + "}":                                false,
			"status: {pendingServiceStatus: {rayClusterStatus: {lastUpdateTime: now}}}":         false,
			"status: {activeServiceStatus: {rayClusterStatus: {lastUpdateTime: now}}}":          false,
		},
		"JobSet.v1alpha2": {
			"status: {" + suspended + "}":                                true,
			"spec: {suspend: true}, status: {" + suspended + "}":         false,
			`status: {conditions: [{type: Suspended, status: "False"}]}`: false,

			`status: {conditions: [{type: Suspended, status: "True"}, {type: StartupPolicyInProgress, status: "True"}]}`: false,
			`status: {conditions: [{type: Suspended, status: "True"}, {type: StartupPolicyCompleted, status: "True"}]}`:  false,

			"status: {restarts: 0, replicatedJobsStatus: [{suspended: 1, active: 0}], " + suspended + "}": true,
			"status: {replicatedJobsStatus: [{suspended: 1}, {active: 1}], " + suspended + "}":            false,
			"status: {replicatedJobsStatus: [{ready: 1}], " + suspended + "}":                             false,
			"status: {replicatedJobsStatus: [{succeeded: 1}], " + suspended + "}":                         false,
			"status: {replicatedJobsStatus: [{failed: 1}], " + suspended + "}":                            false,
			"status: {restarts: 1, " + suspended + "}":                                                    false,
		},
		"SparkApplication.v1beta2": {
			"status: {applicationState: {state: SUSPENDED}}":                        true,
			"status: {applicationState: {state: SUSPENDED}, submissionAttempts: 1}": false,
			"status: {applicationState: {state: RESUMING}}":                         false,
		},
		"DaskJob.v1": {"status: {jobStatus: JobCreated}": false},
	} {
		for job, want := range cases {
			if got := definitions[name].NeverStarted(jobEditedBy(t, 2, "user kueue", job)); got != want {
				t.Errorf("%s with %s: got %t", name, job, got)
			}
		}
	}
}

func TestAJobWhosePodsWereFoundHasStarted(t *testing.T) {
	ray := builtins(t)["RayJob.v1"]
	for uid, want := range map[string]bool{"own": false, "of-the-job-that-it-was-copied-from": true} {
		job := jobEditedBy(t, 2, "user kueue", "status: {jobDeploymentStatus: Initializing}")
		job.SetUID("own")
		job.SetAnnotations(map[string]string{marks.StartedOnHostAnnotation: uid})
		if got := ray.NeverStarted(job); got != want {
			t.Errorf("marked with the UID %s: got %t", uid, got)
		}
	}
}

func TestUnstartedMustSuitAnAdmissionPolicy(t *testing.T) {
	for expression, want := range map[string]string{
		`!has(status.startTime) // a comment`: "",
		`status.phase == "Held"`:              "must allow for missing fields",
		`1 + 1`:                               "is not a condition",
	} {
		_, err := parseWith(t, "unstarted: '"+expression+"'")
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", expression, err, want)
		}
	}
}
