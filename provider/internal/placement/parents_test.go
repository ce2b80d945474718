package placement

import (
	"context"
	"errors"
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farnode/farnode/provider/internal/kinds"
)

func ownedBy(kind string) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: ray.io/v1, kind: %s, name: p, uid: p}]", kind)
}

func TestAChildIsWantedOnlyIfNoAncestorIsForwarded(t *testing.T) {
	const (
		claimed  = `annotations: {farnode.dev/record: '{"uid":"p","node":"west"}'}`
		operated = "managedFields: [{manager: kuberay, subresource: status}]}, status: {jobDeploymentStatus: Initializing"
		east     = "labels: {farnode.dev/cluster: east}"
		job      = `RayJob "p"`
	)
	for name, c := range map[string]struct {
		// job and cron are the metadata of the child's RayJob and of that one's RayCronJob. The first is empty if it has gone.
		job, cron string
		turnedOff bool
		err       error
		want      string
	}{
		"a node has claimed the parent":       {job: claimed, want: job},
		"and turned its plugin off since":     {job: claimed, turnedOff: true, want: job},
		"the parent selects this node":        {job: east, want: job},
		"or another":                          {job: "labels: {farnode.dev/cluster: west}", want: job},
		"it waits for its flavour":            {job: "labels: {kueue.x-k8s.io/queue-name: q}}, spec: {suspend: true", want: job},
		"it has gone":                         {want: job},
		"the grandparent is forwarded":        {job: ownedBy("RayCronJob") + ", " + operated, cron: claimed, want: `RayCronJob "p"`},
		"the grandparent leaves it to Kueue":  {job: ownedBy("RayCronJob"), cron: "labels: {farnode.dev/cluster: east, kueue.x-k8s.io/queue-name: q}"},
		"the parent selects no node":          {job: "name: p"},
		"its plugin is off":                   {job: east, turnedOff: true},
		"the host's operator has taken it":    {job: east + ", " + operated},
		"the node's role does not cover that": {err: apierrors.NewForbidden(schema.GroupResource{}, "p", errors.New("no"))},
	} {
		kind := func(plugin, metadata string) ParentKind {
			return ParentKind{builtin(plugin), c.turnedOff, func(context.Context, string, metav1.OwnerReference) (*unstructured.Unstructured, error) {
				if metadata == "" {
					return nil, c.err
				}
				parent := objectIn("team", "{metadata: {"+metadata+"}}")
				parent.SetUID("p")
				return parent, nil
			}}
		}
		policy := testPolicy(withConfig("defaultFor: [raycluster]"))
		policy.ParentKinds = []ParentKind{kind("ray", c.job), kind("raycronjob", c.cron)}
		choice, err := policy.Resource(t.Context(), builtin("raycluster"), objectIn("team", "{metadata: {"+ownedBy("RayJob")+"}}"))
		if err != nil || choice.Parent != c.want || choice.Wanted != (c.want == "") {
			t.Errorf("%s: got %+v, %v", name, choice, err)
		}
	}
}

func TestOnlyAKindThatMakesAnotherIsItsParent(t *testing.T) {
	a := newAdmission(t, withConfig("defaultFor: [ray, raycluster]"))
	followed := []*kinds.Definition{builtin("ray"), builtin("raycluster"), builtin("rayservice")}
	for _, d := range followed {
		a.policy.ParentKinds = append(a.policy.ParentKinds, ParentKind{Definition: d})
	}
	for _, c := range []struct {
		plugin, owner string
		want          bool
	}{
		{"raycluster", "RayJob", true}, {"raycluster", "RayService", true}, {"raycluster", "Other", false}, {"ray", "RayCluster", false},
	} {
		d, object := builtin(c.plugin), objectIn("team", "{metadata: {"+ownedBy(c.owner)+"}}")
		inGo, inCEL := len(a.policy.parentsOf(d, object)) > 0, a.holds(HasParentCEL(d, followed, "object"), object)
		if inGo != c.want || inCEL != c.want {
			t.Errorf("%+v: farnode says %t, and the host %t", c, inGo, inCEL)
		}
	}
}

func TestTheChildOfAJobThatIsSplitStaysWithTheOperatorToo(t *testing.T) {
	const spec = `spec: {headGroupSpec: {template: {spec: {nodeSelector: {farnode.dev/cluster: east}}}},
  workerGroupSpecs: [{template: {spec: {nodeSelector: {farnode.dev/cluster: west}}}}]}`
	policy := testPolicy(withConfig("{}"))
	policy.ParentKinds = []ParentKind{{builtin("ray"), true, func(context.Context, string, metav1.OwnerReference) (*unstructured.Unstructured, error) {
		return objectIn("team", "{}"), nil
	}}}
	for metadata, isRefused := range map[string]bool{"": true, ownedBy("RayJob"): false} {
		choice, err := policy.Resource(t.Context(), builtin("raycluster"), objectIn("team", "{metadata: {"+metadata+"}, "+spec+"}"))
		if err != nil || choice.Wanted != isRefused || (choice.Refusal != nil) != isRefused {
			t.Errorf("%q: got %+v, %v", metadata, choice, err)
		}
	}
}
