package translate

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
)

func TestAnAdapterThatFailsHoldsEveryChangeButASuspend(t *testing.T) {
	rules, ray, sent := eastRules(), builtinKind("ray"), payloadWith(t, "{entrypoint: old}")
	copied := must(rules.Resource(ray, sent, sent)).Object
	// It came after the job was forwarded. It would refuse that job, and rewrite any other.
	rules.Adapt = func(_ *kinds.Definition, _, copied map[string]any) (map[string]any, error) {
		if entrypoint, _, _ := unstructured.NestedString(copied, "spec", "entrypoint"); entrypoint == "old" {
			return nil, fault.Refuse("too old")
		}
		return copied, unstructured.SetNestedField(copied, "rewritten", "spec", "jobId")
	}
	edit := func(spec string) (Copy[*unstructured.Unstructured], error) {
		host := payloadWith(t, spec)
		return rules.ResourceEdit(ray, host, sent, host, copied)
	}

	for _, spec := range []string{"{entrypoint: new}", "{entrypoint: old, suspend: true, backoffLimit: 9}"} {
		if got, err := edit(spec); !fault.IsTerminal(err) {
			t.Errorf("%s gives %v and %v, not a refusal", spec, got.Object, err)
		}
	}
	suspended := must(edit("{entrypoint: old, suspend: true}")).Object
	checkSame[any](t, "the suspended spec", suspended.Object["spec"], map[string]any{"entrypoint": "old", "suspend": true})
}

func TestOnlySwitchesOutsidePodSpecsNeedNoAdmission(t *testing.T) {
	const worker = "template: {spec: {containers: [{name: main}]}}"
	before := payloadWith(t, "{tfReplicaSpecs: {Worker: {replicas: 1, "+worker+"}}}")
	for spec, want := range map[string]bool{
		"{tfReplicaSpecs: {Worker: {replicas: 3, " + worker + "}}}":                                true,
		"{tfReplicaSpecs: {Worker: {replicas: 1, " + worker + "}}, runPolicy: {suspend: true}}":    true,
		"{tfReplicaSpecs: {Worker: {" + worker + "}, Chief: {" + worker + "}}}":                    false,
		"{tfReplicaSpecs: {Worker: {template: {spec: {containers: [{name: main, tty: true}]}}}}}":  false,
		"{tfReplicaSpecs: {Worker: {template: {spec: {containers: [{name: main, image: new}]}}}}}": false,
	} {
		checkSame(t, spec, OnlySwitchesDiffer(builtinKind("tensorflow"), before, payloadWith(t, spec)), want)
	}
}

func TestAnEditKeepsWhatTheRemoteHasScaled(t *testing.T) {
	groups := func(list string) *unstructured.Unstructured {
		return payloadWith(t, "{rayClusterSpec: {workerGroupSpecs: ["+list+"]}}")
	}
	withKey := func(key string) *kinds.Definition {
		d := *builtinKind("ray")
		d.MergeKeys = []kinds.MergeKey{{Path: d.MergeKeys[0].Path, Key: key}}
		return &d
	}
	keyless := withKey("")
	keyless.MergeKeys = nil
	for name, c := range map[string]struct {
		definition *kinds.Definition
		key        string
		// added is what becomes of the new group. Without a key, it cannot be told from a renamed one.
		added string
	}{
		"the built-in key":  {builtinKind("ray"), "groupName", "replicas: 1"},
		"a user's key":      {withKey("id"), "id", "replicas: 1"},
		"no key but a name": {keyless, "groupName", "replicas: 1"},
		"no key at all":     {keyless, "id", "replicas: 5"},
	} {
		list := func(text string) *unstructured.Unstructured { return groups(strings.ReplaceAll(text, "KEY", c.key)) }
		last := list("{KEY: a, replicas: 1}, {KEY: b, replicas: 1}")
		copied := list("{KEY: a, replicas: 5}, {KEY: b, replicas: 7}")
		host := list("{KEY: b, replicas: 1, maxReplicas: 9}, {KEY: c, replicas: 1}")
		want := list("{KEY: b, replicas: 7, maxReplicas: 9}, {KEY: c, " + c.added + "}")
		got := must(eastRules().ResourceEdit(c.definition, host, last, host, copied)).Object
		checkSame(t, name, got.Object["spec"], want.Object["spec"])
	}
}

func TestWhatARunningJobHasAlreadyDoesNotKeepItFromBeingMovedOrScaled(t *testing.T) {
	job := func(class, workers, image string) *unstructured.Unstructured {
		payload := payloadWith(t, `{rayClusterSpec: {gcsFaultToleranceOptions: {storage: {claimName: unmapped}},
  workerGroupSpecs: [{groupName: a, `+workers+` containers: [{name: a, image: `+image+`}]}}}]}}`)
		payload.SetLabels(map[string]string{"ray.io/priority-class-name": class})
		return payload
	}
	const one, moved = "replicas: 1, template: {spec: {", "replicas: 2, template: {spec: {nodeSelector: {pool: spot},"
	rules, last := eastRules(), job("high", one, "old")
	rules.Config.Mappings.DefaultServiceAccount = ""
	for name, c := range map[string]struct {
		next    *unstructured.Unstructured
		refusal string
	}{
		"moved and scaled": {job("high", moved, "old"), ""},
		"another class":    {job("higher", moved, "old"), `"higher" is not mapped`},
		"another image":    {job("high", one, "new"), "is not mapped"},
	} {
		edit, err := rules.ResourceEdit(builtinKind("ray"), c.next, last, c.next, last)
		checkRefusal(t, name, err, c.refusal)
		if err == nil {
			checkSame(t, name, edit.Object.Object["spec"], c.next.Object["spec"])
			checkSame(t, name+": labels", edit.Object.GetLabels(), last.GetLabels())
		}
	}
}
