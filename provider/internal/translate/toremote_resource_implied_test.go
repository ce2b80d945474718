package translate

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/kinds"
)

// accountHost admits pods unchanged, and has these service accounts.
type accountHost map[string]corev1.ServiceAccount

func (accountHost) DryRun(pod *corev1.Pod) (*corev1.Pod, error) { return pod, nil }

func (h accountHost) Account(name string) (corev1.ServiceAccount, error) { return h[name], nil }

func admitAndTranslate(t *testing.T, r Rules, plugin, spec string, host Admitter) *unstructured.Unstructured {
	t.Helper()
	d, job := builtinKind(plugin), payloadWith(t, spec)
	return must(r.Resource(d, job, must(r.Admit(d, job, host)))).Object
}

func fieldAt(object *unstructured.Unstructured, path string) any {
	if places := must(kinds.ParsePath(path)).Find(object.Object); len(places) > 0 {
		return places[0].Value
	}
	return nil
}

func rayJobWith(fields string) string {
	return "{rayClusterSpec: {headGroupSpec: {template: {spec: {containers: [{name: head, image: ray}, {name: b, image: b}]}}}}, " + fields + "}"
}

func TestRaysSubmitterGetsWhatAPlainPodWould(t *testing.T) {
	r := rulesWith(minioAlias)
	r.Config.Mappings.DefaultServiceAccount = "guest"
	r.Adapt = func(_ *kinds.Definition, _, copied map[string]any) (map[string]any, error) {
		editText([]kinds.Path{must(kinds.ParsePath("spec.rayClusterSpec.headGroupSpec.template.spec.containers[].image"))},
			copied, func(image string) string { return "mirror/" + image })
		return copied, nil
	}
	copied := admitAndTranslate(t, r, "ray", rayJobWith(""), quietHost{})
	specs := PodSpecs(builtinKind("ray"), copied.Object)
	if len(specs) != 2 {
		t.Fatalf("the copy has no submitter: %v", copied)
	}
	head, submitter := specs[0], specs[1]
	checkSame(t, "account", submitter.ServiceAccountName, "guest")
	checkSame(t, "how many pull secrets", len(submitter.ImagePullSecrets), 1)
	checkSame(t, "pull secrets", submitter.ImagePullSecrets, head.ImagePullSecrets)
	checkSame(t, "aliases", submitter.HostAliases, minioNames)
	checkSame(t, "image", submitter.Containers[0].Image, "mirror/ray")
	checkSame(t, "restart policy", submitter.RestartPolicy, corev1.RestartPolicyNever)
}

func TestRaysSubmitterCanPullTheImageThatItTakesFromTheHead(t *testing.T) {
	pullsWith := func(name string) corev1.ServiceAccount {
		return corev1.ServiceAccount{ImagePullSecrets: []corev1.LocalObjectReference{{Name: name}}}
	}
	for _, c := range []struct {
		head string
		host accountHost
		want []string
	}{
		{"imagePullSecrets: [{name: heads}]", nil, []string{"heads"}},
		{"serviceAccountName: ray", accountHost{"ray": pullsWith("rays")}, []string{"rays"}},
		{"imagePullSecrets: [{name: heads}]", accountHost{"default": pullsWith("all")}, []string{"all", "heads"}},
		{"", accountHost{"default": pullsWith("all")}, []string{"all"}},
	} {
		spec := "{rayClusterSpec: {headGroupSpec: {template: {spec: {containers: [{name: head, image: private}], " + c.head + "}}}}}"
		copied := admitAndTranslate(t, rulesFrom(t, `mappings: {secrets: [{name: "*"}]}`), "ray", spec, c.host)
		var got []string
		for _, secret := range PodSpecs(builtinKind("ray"), copied.Object)[1].ImagePullSecrets {
			got = append(got, secret.Name)
		}
		checkSame(t, c.head, got, c.want)
	}
}

func TestASubmitterIsWrittenOutOnlyWhereThereIsOne(t *testing.T) {
	for _, c := range []struct {
		spec  string
		host  Admitter
		image any
	}{
		{rayJobWith("submissionMode: K8sJobMode"), quietHost{}, "ray"},
		{rayJobWith("submissionMode: K8sJobMode"), accountHost{}, "ray"},
		{rayJobWith("submissionMode: SidecarMode"), quietHost{}, nil},
		{rayJobWith("submissionMode: HTTPMode"), quietHost{}, nil},
		{rayJobWith("submitterPodTemplate: {spec: {containers: [{name: ray-job-submitter, image: own}]}}"), quietHost{}, "own"},
		{"{entrypoint: run}", quietHost{}, nil},
	} {
		copied := admitAndTranslate(t, eastRules(), "ray", c.spec, c.host)
		checkSame(t, c.spec, fieldAt(copied, "spec.submitterPodTemplate.spec.containers[].image"), c.image)
		checkSame(t, c.spec+" has a template", fieldAt(copied, "spec.submitterPodTemplate") != nil, c.image != nil)
	}
}

func TestSparksExecutorsNeverFallBackOnTheRemotesDefaultAccount(t *testing.T) {
	r := eastRules()
	r.Config.Mappings.DefaultServiceAccount = "guest"
	for spec, want := range map[string]any{
		"{driver: {template: {spec: {serviceAccountName: spark}}}}": "guest",
		// These take the driver's.
		"{driver: {serviceAccount: spark}}": nil,
		"{driver: {}}":                      nil,
	} {
		checkSame(t, spec, fieldAt(admitAndTranslate(t, r, "spark", spec, accountHost{}), "spec.executor.serviceAccount"), want)
	}
}

func TestAnAccountThatDeclinesItsTokenDoesSoForAnOperatorsPods(t *testing.T) {
	declines := corev1.ServiceAccount{AutomountServiceAccountToken: new(false)}
	host := accountHost{"default": declines, "quiet": declines}
	worker := func(spec string) string { return "{tfReplicaSpecs: {Worker: {template: {spec: {" + spec + "}}}}}" }
	const scaling = "{rayClusterSpec: {enableInTreeAutoscaling: true, headGroupSpec: {template: {spec: {}}}}}"
	for _, c := range []struct {
		plugin, spec, template string
		want                   any
	}{
		{"tensorflow", worker(""), "tfReplicaSpecs.Worker.template", false},
		{"tensorflow", worker("serviceAccountName: quiet"), "tfReplicaSpecs.Worker.template", false},
		{"tensorflow", worker("serviceAccountName: other"), "tfReplicaSpecs.Worker.template", nil},
		{"tensorflow", worker("automountServiceAccountToken: true"), "tfReplicaSpecs.Worker.template", true},
		{"ray", rayJobWith(""), "submitterPodTemplate", false},
		{"ray", rayJobWith(""), "rayClusterSpec.headGroupSpec.template", false},
		{"ray", scaling, "rayClusterSpec.headGroupSpec.template", nil},
		{"mpi", "{mpiReplicaSpecs: {Launcher: {template: {spec: {}}}}}", "mpiReplicaSpecs.Launcher.template", nil},
		{"spark", "{driver: {serviceAccount: other}, executor: {serviceAccount: quiet}}", "executor.template", false},
		{"spark", "{driver: {}}", "driver.template", nil},
	} {
		copied := admitAndTranslate(t, rulesAllowing(t, "operatorRoles: true"), c.plugin, c.spec, host)
		checkSame(t, c.spec+" at "+c.template, fieldAt(copied, "spec."+c.template+".spec.automountServiceAccountToken"), c.want)
	}
}
