package kinds

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestOnlyAStatusThatTheOperatorNeverLeavesIsAnEnd(t *testing.T) {
	const (
		failed    = `{type: Failed, status: "True"}`
		succeeded = `{type: Succeeded, status: "True"}`
	)
	training := map[string]Outcome{
		`conditions: [{type: Created, status: "True"}, {type: Running, status: "True"}]`: Unfinished,
		`conditions: [{type: Restarting, status: "True"}]`:                               Unfinished,
		`conditions: [{type: Suspended, status: "True"}]`:                                Unfinished,
		`conditions: [{type: Failed, status: "False"}]`:                                  Unfinished,
		`conditions: [{type: Created, status: "True"}, ` + succeeded + `]`:               Succeeded,
		`conditions: [` + failed + `, {type: Running, status: "False"}]`:                 Failed,
	}
	cases := map[string]map[string]Outcome{
		"PyTorchJob.v1": training, "TFJob.v1": training, "MPIJob.v1": training,
		"XGBoostJob.v1": training, "JAXJob.v1": training, "PaddleJob.v1": training,
		"MPIJob.v2beta1": {
			`conditions: [` + failed + `]`:                                     Unfinished,
			`{completionTime: now, conditions: [` + failed + `]}`:              Failed,
			`conditions: [{type: Failed, status: "False"}, ` + succeeded + `]`: Succeeded,
		},
		"RayJob.v1": {
			`{jobDeploymentStatus: Running, jobStatus: SUCCEEDED}`: Unfinished,
			`{jobDeploymentStatus: Retrying, jobStatus: FAILED}`:   Unfinished,
			`jobDeploymentStatus: Suspended`:                       Unfinished,
			`jobDeploymentStatus: Complete`:                        Succeeded,
			`jobDeploymentStatus: Failed`:                          Failed,
			`jobDeploymentStatus: ValidationFailed`:                Failed,
		},
		"RayCluster.v1": {
			`state: ready`: Unfinished,
			`{state: failed, reason: "pods is forbidden: exceeded quota"}`: Unfinished,
			`conditions: [{type: ReplicaFailure, status: "True"}]`:         Unfinished,
			`{state: failed, reason: "farnode: Lost: its copy has gone"}`:  Failed,
		},
		"RayService.v1": {
			`conditions: [{type: Ready, status: "False", reason: ValidationFailed}]`:   Unfinished,
			`activeServiceStatus: {applicationStatuses: {a: {status: DEPLOY_FAILED}}}`: Unfinished,
			`conditions: [` + failed + `]`:                                             Failed,
		},
		"LeaderWorkerSet.v1": {
			`conditions: [{type: Available, status: "False"}, {type: UpdateInProgress, status: "True"}]`: Unfinished,
			`conditions: [` + failed + `]`: Failed,
		},
		"RayCronJob.v1": {`lastScheduleTime: "2026-01-01T00:00:00Z"`: Unfinished},
		"ScheduledSparkApplication.v1beta2": {
			`scheduleState: FailedValidation`:                     Unfinished,
			`{scheduleState: Scheduled, pastFailedRunNames: [a]}`: Unfinished,
			`scheduleState: Failed`:                               Failed,
		},
		"SparkApplication.v1beta2": {
			`applicationState: {state: SUBMISSION_FAILED}`: Unfinished,
			`applicationState: {state: FAILING}`:           Unfinished,
			`applicationState: {state: SUCCEEDING}`:        Unfinished,
			`applicationState: {state: COMPLETED}`:         Succeeded,
			`applicationState: {state: FAILED}`:            Failed,
		},
		"TrainJob.v1alpha1": {
			`jobsStatus: [{name: node, failed: 1}]`:                                              Unfinished,
			`conditions: [{type: Suspended, status: "True"}]`:                                    Unfinished,
			`conditions: [{type: Suspended, status: "False"}, {type: Complete, status: "True"}]`: Succeeded,
			`conditions: [{type: Failed, status: "True", reason: DeadlineExceeded}]`:             Failed,
		},
		"JobSet.v1alpha2": {
			`conditions: [{type: Suspended, status: "True"}]`:                       Unfinished,
			`{restarts: 1, conditions: [{type: RestartingJobSet, status: "True"}]}`: Unfinished,
			`conditions: [{type: Completed, status: "True"}]`:                       Succeeded,
			`conditions: [` + failed + `]`:                                          Failed,
		},
		"DaskJob.v1": {`jobStatus: Running`: Unfinished, `jobStatus: Successful`: Succeeded, `jobStatus: Failed`: Failed},
	}
	for name, d := range builtins(t) {
		if cases[name] == nil {
			t.Fatalf("%s has no cases", name)
		}
		cases[name][`{}`] = Unfinished
		cases[name][`unknown: field`] = Unfinished
		cases[name][`{conditions: 1, applicationState: [], jobStatus: {}, jobDeploymentStatus: 2}`] = Unfinished
		for status, want := range cases[name] {
			if got := d.Outcome(&unstructured.Unstructured{Object: map[string]any{"status": object(t, status)}}); got != want {
				t.Errorf("%s with %s: got outcome %d, want %d", name, status, got, want)
			}
		}
	}
}

func TestAnOutcomeCanDependOnTheSpec(t *testing.T) {
	d, err := parseWith(t, `succeeded: status.done == spec.wanted`)
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]Outcome{
		`{spec: {wanted: 2}, status: {done: 2}}`: Succeeded,
		`{spec: {wanted: 2}, status: {done: 1}}`: Unfinished,
		`{status: {done: 2}}`:                    Unfinished,
	} {
		if got := d.Outcome(&unstructured.Unstructured{Object: object(t, text)}); got != want {
			t.Errorf("%s: got outcome %d, want %d", text, got, want)
		}
	}
}

func TestFillingAStatusLeavesTheTemplateAndTheMessageAlone(t *testing.T) {
	const text = `{at: "${created}", count: 1, list: [{why: "${reason}: ${message}", when: "${now}"}]}`
	template := object(t, text)
	created := time.Date(2026, 1, 2, 4, 0, 0, 0, time.FixedZone("", 3600))
	got := Cause{Reason: "Refused", Message: "no ${now}", Created: created, Now: created.Add(time.Minute)}.Fill(template)
	want := object(t, `{at: "2026-01-02T03:00:00Z", count: 1, list: [{why: "Refused: no ${now}", when: "2026-01-02T03:01:00Z"}]}`)
	if diff := cmp.Diff(want, got) + cmp.Diff(object(t, text), template); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAWaitingStatusDoesNotChangeAsTimePasses(t *testing.T) {
	for name, d := range builtins(t) {
		if diff := cmp.Diff(Cause{}.Fill(d.Statuses.Waiting), Cause{Now: time.Now()}.Fill(d.Statuses.Waiting)); diff != "" {
			t.Errorf("%s would be written again and again:\n%s", name, diff)
		}
	}
}
