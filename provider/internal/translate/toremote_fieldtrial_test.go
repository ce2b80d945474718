package translate

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

func tfJobWith(t *testing.T, podSpec string) map[string]any {
	t.Helper()
	return objectFrom(t, "{spec: {tfReplicaSpecs: {Worker: {template: {metadata: {labels: {team: ml}}, spec: {"+podSpec+"}}}}}}").Object
}

func fieldsOfTrials(trials []FieldTrial) (names []string) {
	for _, trial := range trials {
		names = append(names, trial.Fields()...)
	}
	return names
}

func TestOnlyAJobsNewerFieldsAreTried(t *testing.T) {
	const in, model = " in spec.tfReplicaSpecs.Worker.template.spec", "volumes: [{name: v, image: {reference: m}}]"
	tensorflow := builtinKind("tensorflow")
	ordinary := tfJobWith(t, `hostUsers: true, initContainers: [{name: i, restartPolicy: Always}], volumes: [{name: v, secret: {secretName: s}}],
  containers: [{name: c, resources: {limits: {cpu: 1}}, envFrom: [{configMapRef: {name: m}}], livenessProbe: {tcpSocket: {port: 1}}}]`)
	checkSame(t, "an ordinary job", fieldsOfTrials(must(JobTrials(tensorflow, ordinary, nil))), nil)

	both := tfJobWith(t, "hostUsers: false, "+model)
	trials := must(JobTrials(tensorflow, both, nil))
	checkSame(t, "a new job", fieldsOfTrials(trials), []string{"hostUsers" + in, "volumes[v].image" + in})
	checkSame(t, "an edit", fieldsOfTrials(must(JobTrials(tensorflow, both, tfJobWith(t, model)))), []string{"hostUsers" + in})
	checkSame(t, "left out by a webhook", must(LostFromJob(tensorflow, trials, tfJobWith(t, model))), []string{"hostUsers" + in})

	spark := objectFrom(t, "{spec: {driver: {securityContext: {procMount: Unmasked}}}}").Object
	checkSame(t, "a loose field", fieldsOfTrials(must(JobTrials(builtinKind("spark"), spark, nil))),
		[]string{"containers[container-1].securityContext.procMount in spec.driver.securityContext"})
}

func TestATrialsPodIsWholeAndOnlyItsNewerFieldsCount(t *testing.T) {
	job := tfJobWith(t, `hostUsers: false, serviceAccountName: later,
  containers: [{name: c, workingDir: /w, volumeMounts: [{name: operators, mountPath: /o}]}]`)
	trial := must(JobTrials(builtinKind("tensorflow"), job, nil))[0]
	pods := trial.Pods("borrowed", "trial")
	var accounts []string
	for _, pod := range pods {
		accounts = append(accounts, pod.Spec.ServiceAccountName)
	}
	checkSame(t, "accounts", accounts, []string{"later", "later", "", ""})
	checkSame(t, "labels", pods[0].Labels, map[string]string{"team": "ml"})
	checkSame(t, "as written", pods[2].Spec, podWith(t, `{hostUsers: false, automountServiceAccountToken: false, volumes: [{name: operators}],
  containers: [{name: c, image: set-by-the-operator, workingDir: /w, volumeMounts: [{name: operators, mountPath: /o}]}]}`).Spec)
	checkSame(t, "fitted", pods[1].Spec.Containers[0].SecurityContext, restrictedContainer())

	answer := pods[1]
	answer.Spec.Containers[0].WorkingDir = ""
	checkSame(t, "lost to admission", must(trial.Lost(answer)), nil)
	answer.Spec.HostUsers = nil
	checkSame(t, "lost to the version", must(trial.Lost(answer)), trial.Fields())
}

func TestAnEphemeralContainerIsTriedOnlyForANewerField(t *testing.T) {
	for fields, want := range map[string][]string{
		"{name: d, image: i, stdin: true}": nil,
		"{name: d, volumeMounts: [{name: v, mountPath: /v, readOnly: true, recursiveReadOnly: Enabled}]}": {
			"containers[d].volumeMounts[/v].recursiveReadOnly in spec.ephemeralContainers",
		},
	} {
		trials := must(EphemeralTrials(podWith(t, "{hostUsers: false}"), *fromYAML[corev1.EphemeralContainer](t, fields)))
		checkSame(t, fields, fieldsOfTrials(trials), want)
	}
}

func TestATrialBorrowsTheImageAndAccountOfItsJob(t *testing.T) {
	job := objectFrom(t, `{spec: {image: ours/spark,
  driver: {serviceAccount: mapped, securityContext: {procMount: Unmasked}, template: {spec: {hostUsers: false}}}}}`).Object
	var got []string
	for _, trial := range must(JobTrials(builtinKind("spark"), job, nil)) {
		spec := trial.Pods("borrowed", "trial")[0].Spec
		got = append(got, spec.Containers[0].Image+" as "+spec.ServiceAccountName)
	}
	checkSame(t, "the template and the loose field", got, []string{"ours/spark as mapped", "ours/spark as mapped"})
}

func TestAFieldIsKeptByDefaultFromItsReleaseOn(t *testing.T) {
	const mount = "containers: [{name: c, volumeMounts: [{name: v, mountPath: /a.b, recursiveReadOnly: Enabled}]}]"
	for spec, want := range map[string][]bool{
		mount:                           {false, true, true, true},
		"hostUsers: false, " + mount:    {false, false, true, true},
		"resources: {limits: {cpu: 1}}": {false, false, false, true},
		"hostUsers: false, volumes: [{name: v, image: {reference: m}}]": {false, false, false, false},
	} {
		trial := must(JobTrials(builtinKind("tensorflow"), tfJobWith(t, spec), nil))[0]
		var got []bool
		for _, minor := range []uint{30, 32, 33, 34} {
			got = append(got, trial.KeptByDefault(version.MajorMinor(1, minor)))
		}
		checkSame(t, spec, got, want)
	}
}
