package lineage

import (
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/kinds"
)

func TestOwnersAreFollowedOnlyThroughTheKindsThatTheDefinitionLists(t *testing.T) {
	d := &kinds.Definition{
		Resource:  kinds.Resource{Group: "ray.io", Version: "v1", Kind: "RayJob"},
		PodOwners: []kinds.Resource{{Group: "ray.io", Version: "v1", Kind: "RayCluster"}},
	}
	ownedBy := func(apiVersion, kind, name string) []metav1.OwnerReference {
		return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name}}
	}
	rayCluster := func(name string) []metav1.OwnerReference { return ownedBy("ray.io/v1", "RayCluster", name) }
	job := ownedBy("ray.io/v1", "RayJob", "job")
	owners := map[string][]metav1.OwnerReference{"owned": job, "cycle": rayCluster("cycle")}
	errTimeout := errors.New("timeout")
	lookup := func(_ kinds.Resource, ref metav1.OwnerReference) ([]metav1.OwnerReference, error) {
		if ref.Name == "unreadable" {
			return nil, errTimeout
		}
		return owners[ref.Name], nil
	}
	for name, c := range map[string]struct {
		refs    []metav1.OwnerReference
		mayLead bool
		root    string
		err     error
	}{
		"a direct owner":           {job, true, "job", nil},
		"another version":          {ownedBy("ray.io/v1alpha1", "RayJob", "old"), true, "old", nil},
		"another group":            {ownedBy("example.com/v1", "RayJob", "job"), false, "", nil},
		"a listed kind between":    {rayCluster("owned"), true, "job", nil},
		"an unlisted kind between": {ownedBy("apps/v1", "ReplicaSet", "owned"), false, "", nil},
		"an owner with no owner":   {rayCluster("alone"), true, "", nil},
		"a cycle":                  {rayCluster("cycle"), true, "", nil},
		"an unreadable owner":      {rayCluster("unreadable"), true, "", errTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			if got := MayLeadTo(d, &metav1.ObjectMeta{OwnerReferences: c.refs}); got != c.mayLead {
				t.Errorf("it may lead to a RayJob: %t", got)
			}
			got := ""
			root, err := findRoot(d, c.refs, lookup)
			if root != nil {
				got = root.Name
			}
			if got != c.root || !errors.Is(err, c.err) {
				t.Errorf("got %q and %v, want %q and %v", got, err, c.root, c.err)
			}
		})
	}
}
