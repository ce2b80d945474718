package install

import (
	"context"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/apiserver/pkg/cel/library"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// These are parts of the fence's messages.
const allowed, notItsOwn, tooMuch, notCreated = "", "that it could claim", "only the record", "only quota pods and"

// fenceJudge evaluates the fence for the node east, with what Kubernetes 1.30 accepts in a new expression: the library of 1.29.
type fenceJudge struct {
	*testing.T
	spec     admissionv1.ValidatingAdmissionPolicySpec
	programs map[string]cel.Program
}

func newFenceJudge(t *testing.T) fenceJudge {
	j := fenceJudge{t, Plan{Namespace: "farnode"}.fence(), map[string]cel.Program{}}
	env, err := environment.MustBaseEnvSet(version.MajorMinor(1, 29)).NewExpressionsEnv().Extend(cel.Variable("object", cel.DynType),
		cel.Variable("oldObject", cel.DynType), cel.Variable("request", cel.DynType), cel.Variable("authorizer", library.AuthorizerType))
	j.must(err)
	compile := func(expression string) *cel.Type {
		checked, issues := env.Compile(expression)
		j.must(issues.Err())
		j.programs[expression], err = env.Program(checked)
		j.must(err)
		return checked.OutputType()
	}
	for _, v := range j.spec.Variables {
		env, err = env.Extend(cel.Variable("variables."+v.Name, compile(v.Expression)))
		j.must(err)
	}
	for _, v := range j.spec.Validations {
		compile(v.Expression)
	}
	for _, c := range j.spec.MatchConditions {
		compile(c.Expression)
	}
	return j
}

func (j fenceJudge) must(err error) {
	j.Helper()
	if err != nil {
		j.Fatal(err)
	}
}

// check wants the first refusal of a write to have some words. before is nil for a create, and after for a delete.
func (j fenceJudge) check(name, want, subresource string, before, after *corev1.Pod) {
	j.Helper()
	request := map[string]any{
		"operation": "UPDATE", "kind": map[string]any{"kind": "Pod"}, "dryRun": false, "subResource": subresource, "namespace": "argo",
		"userInfo": map[string]any{"username": "system:serviceaccount:farnode:farnode-east"},
	}
	input := map[string]any{"request": request, "oldObject": j.fields(before), "object": j.fields(after)}
	input["authorizer"] = library.NewAuthorizerVal(&user.DefaultInfo{}, authorizer.AuthorizerFunc(allowsListedToken))
	if before == nil {
		request["operation"] = "CREATE"
	} else if after == nil {
		request["operation"] = "DELETE"
	}
	for _, v := range j.spec.Variables {
		// One that fails is left out, and so fails whatever needs it.
		if value, _, err := j.programs[v.Expression].Eval(input); err == nil {
			input["variables."+v.Name] = value
		}
	}
	got := allowed
	for _, v := range j.spec.Validations {
		value, _, err := j.programs[v.Expression].Eval(input)
		if err != nil {
			j.Fatalf("%s: %v, in %s", name, err, v.Expression)
		}
		if value.Value() != true && got == allowed {
			got = v.Message
		}
	}
	for _, c := range j.spec.MatchConditions {
		matches, _, err := j.programs[c.Expression].Eval(input)
		j.must(err)
		if matches.Value() != true && got != allowed {
			j.Errorf("%s: the condition %s lets through what the fence refuses with %q", name, c.Name, got)
		}
	}
	if !strings.Contains(got, want) || (got == allowed) != (want == allowed) || strings.Contains(got, marks.OldFenceMessage) {
		j.Errorf("%s: the fence says %q, want %q", name, got, want)
	}
}

// allowsListedToken is the RBAC of a node that lists argo/workflow.
func allowsListedToken(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	asked := strings.Join([]string{a.GetVerb(), a.GetResource(), a.GetSubresource(), a.GetNamespace(), a.GetName()}, " ")
	if asked == "create serviceaccounts token argo workflow" {
		return authorizer.DecisionAllow, "", nil
	}
	return authorizer.DecisionNoOpinion, "", nil
}

func (j fenceJudge) fields(pod *corev1.Pod) any {
	if pod == nil {
		return nil
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(pod)
	j.must(err)
	return fields
}

type podEdit = func(*corev1.Pod)

func poolPod(edits ...podEdit) *corev1.Pod {
	tolerate := func(key string) corev1.Toleration {
		return corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300))}
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "pod", UID: "own"}, Spec: corev1.PodSpec{
		NodeSelector: map[string]string{marks.PoolLabel: "gpu"}, SchedulerName: corev1.DefaultSchedulerName,
		Containers:  []corev1.Container{{Name: "main", Image: "image"}},
		Tolerations: []corev1.Toleration{tolerate(corev1.TaintNodeNotReady), tolerate(corev1.TaintNodeUnreachable)},
	}}
	for _, edit := range edits {
		edit(pod)
	}
	return pod
}

func annotated(key, value string) podEdit {
	return func(p *corev1.Pod) { metav1.SetMetaDataAnnotation(&p.ObjectMeta, key, value) }
}

func recorded(r marks.Record) podEdit { return annotated(marks.RecordAnnotation, r.String()) }
func claimedBy(node string) podEdit   { return recorded(marks.Record{UID: "own", Node: node, Epoch: 1}) }
func boundTo(node string) podEdit     { return func(p *corev1.Pod) { p.Spec.NodeName = node } }
func scheduledBy(name string) podEdit { return func(p *corev1.Pod) { p.Spec.SchedulerName = name } }
func gated(p *corev1.Pod)             { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "never"}} }
func local(p *corev1.Pod)             { p.Spec.NodeSelector = nil }

func TestTheFenceOpensOnlyPodsThatTheNodeHasOrCouldClaim(t *testing.T) {
	j := newFenceJudge(t)
	shadowOf := func(node string) podEdit {
		return func(p *corev1.Pod) {
			p.Spec.SchedulerName, p.Labels = marks.ShadowScheduler, map[string]string{marks.ShadowLabel: node}
		}
	}
	released := recorded(marks.Record{UID: "own", Node: "west"}.Released("copy"))
	for name, c := range map[string]struct {
		pod                    *corev1.Pod
		create, record, delete string
	}{
		"on the node":                  {poolPod(boundTo("east")), allowed, allowed, allowed},
		"on another":                   {poolPod(boundTo("west")), notCreated, notItsOwn, notItsOwn},
		"the host's own":               {poolPod(local), notCreated, notItsOwn, notItsOwn},
		"unclaimed":                    {poolPod(), notCreated, allowed, notItsOwn},
		"handed back by another":       {poolPod(released), notCreated, allowed, notItsOwn},
		"claimed":                      {poolPod(claimedBy("east")), notCreated, allowed, allowed},
		"claimed, and bound elsewhere": {poolPod(claimedBy("east"), boundTo("real")), notCreated, allowed, allowed},
		"claimed by another":           {poolPod(claimedBy("west")), notCreated, notItsOwn, notItsOwn},
		"claimed by a longer name":     {poolPod(claimedBy("east2")), notCreated, notItsOwn, notItsOwn},
		"with another pod's claim":     {poolPod(recorded(marks.Record{UID: "other", Node: "west"})), notCreated, allowed, notItsOwn},
		"bound, with another pod's":    {poolPod(recorded(marks.Record{UID: "other", Node: "east"}), boundTo("real")), notCreated, notItsOwn, notItsOwn},
		"its shadow":                   {poolPod(shadowOf("east")), allowed, allowed, allowed},
		"another's shadow":             {poolPod(shadowOf("west")), notCreated, notItsOwn, notItsOwn},
		"a charge":                     {poolPod(local, scheduledBy(marks.QuotaScheduler), gated), allowed, allowed, allowed},
		"a charge on a real node":      {poolPod(scheduledBy(marks.QuotaScheduler), boundTo("real")), notCreated, notItsOwn, notItsOwn},
	} {
		claimed := c.pod.DeepCopy()
		claimedBy("east")(claimed)
		j.check(name+": create", c.create, "", nil, c.pod)
		j.check(name+": record", c.record, "", c.pod, claimed)
		j.check(name+": delete", c.delete, "", c.pod, nil)
	}
}

func TestTheFenceLetsAShadowNameOnlyAListedAccount(t *testing.T) {
	j := newFenceJudge(t)
	for account, want := range map[string]string{"default": allowed, "workflow": allowed, "admin": "one that network.hostAPI lists"} {
		pod := poolPod(boundTo("east"), func(p *corev1.Pod) { p.Spec.ServiceAccountName = account })
		j.check(account+": create", want, "", nil, pod)
		j.check(account+": one that it did not create", allowed, "status", pod, pod)
	}
}

func TestTheFenceKeepsAQuotaPodBehindItsGate(t *testing.T) {
	j, charge := newFenceJudge(t), scheduledBy(marks.QuotaScheduler)
	j.check("a create", "scheduling gate", "", nil, poolPod(charge))
	j.check("an update", "scheduling gate", "", poolPod(charge, gated), poolPod(charge))
	j.check("one that a user has freed", allowed, "", poolPod(charge), poolPod(charge, annotated("a", "b")))
}

func TestTheFenceLetsAClaimChangeLittle(t *testing.T) {
	j := newFenceJudge(t)
	seconds := func(at int, to *int64) podEdit {
		return func(p *corev1.Pod) { p.Spec.Tolerations[at].TolerationSeconds, p.Generation = to, 2 }
	}
	raise := seconds(1, new(int64(3600)))
	for name, c := range map[string]struct {
		edit              podEdit
		subresource, want string
	}{
		"a release":      {recorded(marks.Record{UID: "own", Node: "east"}.Released("")), "", allowed},
		"managed fields": {func(p *corev1.Pod) { p.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "m"}} }, "", allowed},
		"the status":     {func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed }, "status", allowed},
		"the IP":         {annotated(marks.PodIPAnnotation, "192.0.2.1"), "status", allowed},
		"more grace":     {raise, "", allowed},

		"the IP, without the status": {annotated(marks.PodIPAnnotation, "192.0.2.1"), "", tooMuch},
		"a new annotation":           {annotated("new", "a"), "status", tooMuch},
		"a changed annotation":       {annotated("note", "b"), "", tooMuch},
		"one annotation less":        {func(p *corev1.Pod) { delete(p.Annotations, "note") }, "", tooMuch},
		"a label":                    {func(p *corev1.Pod) { p.Labels = map[string]string{"a": "b"} }, "status", tooMuch},
		"a finalizer":                {func(p *corev1.Pod) { p.Finalizers = []string{"a/b"} }, "", tooMuch},
		"an owner":                   {func(p *corev1.Pod) { p.OwnerReferences = []metav1.OwnerReference{{Name: "a"}} }, "", tooMuch},
		"more grace, and an image":   {func(p *corev1.Pod) { raise(p); p.Spec.Containers[0].Image = "other" }, "", tooMuch},
		"a deadline":                 {func(p *corev1.Pod) { p.Spec.ActiveDeadlineSeconds = new(int64(1)) }, "", tooMuch},
		"less grace":                 {seconds(1, new(int64(299))), "", tooMuch},
		"grace without end":          {seconds(1, nil), "", tooMuch},
		"another taint's seconds":    {seconds(0, new(int64(3600))), "", tooMuch},
		"a new toleration":           {func(p *corev1.Pod) { p.Spec.Tolerations = append(p.Spec.Tolerations, corev1.Toleration{Key: "a"}) }, "", tooMuch},
	} {
		for state, pod := range map[string]*corev1.Pod{
			"unclaimed": poolPod(), "claimed": poolPod(claimedBy("east")), "bound elsewhere": poolPod(claimedBy("east"), boundTo("real")),
		} {
			annotated("note", "a")(pod)
			after := pod.DeepCopy()
			c.edit(after)
			j.check(state+": "+name, c.want, c.subresource, pod, after)
		}
	}
}

func TestTheFenceAgreesOnWhatSelectsOnlyVirtualNodes(t *testing.T) {
	j := newFenceJudge(t)
	const in, exists, zone = "{key: farnode.dev/pool, operator: In, values: [a]}", "{key: farnode.dev/cluster, operator: Exists}", "{key: zone, operator: Exists}"
	terms := func(list string) string {
		return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + list + "]}}}"
	}
	term := func(requirements string) string { return "{matchExpressions: [" + requirements + "]}," }
	for spec, want := range map[string]string{
		"nodeSelector: {zone: a}":                                notItsOwn,
		"nodeSelector: {zone: a, farnode.dev/cluster: east}":     allowed,
		"affinity: {nodeAffinity: {}}":                           notItsOwn,
		terms(term(zone+","+in) + term(exists)):                  allowed,
		terms(term(in) + term(zone)):                             notItsOwn,
		terms(term(in) + "{}"):                                   notItsOwn,
		terms(term("{key: farnode.dev/pool, operator: NotIn}")):  notItsOwn,
		terms(term(zone)) + "\nnodeSelector: {farnode.dev/a: b}": allowed,
	} {
		pod := poolPod(local)
		j.must(yaml.UnmarshalStrict([]byte(spec), &pod.Spec))
		if translate.SelectsOnlyVirtualNodes(&pod.Spec) != (want == allowed) {
			t.Errorf("farnode itself disagrees about %s", spec)
		}
		j.check(spec, want, "status", pod, pod)
	}
}
