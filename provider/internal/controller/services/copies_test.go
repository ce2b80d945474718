package services

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

func TestAServiceOfAnOperatorThatRunsNoForwardedWorkIsTheRemoteOwners(t *testing.T) {
	forwarded := []Jobs{{Definition: &kinds.Definition{
		Resource:  kinds.Resource{Group: "ray.io", Version: "v1", Kind: "RayJob"},
		PodOwners: []kinds.Resource{{Group: "ray.io", Version: "v1", Kind: "RayCluster"}},
	}}}
	for controller, want := range map[*metav1.OwnerReference]bool{
		nil: false,
		{APIVersion: "v1", Kind: "ConfigMap", Name: marks.Owner{Node: "west"}.AnchorName()}: true,
		{APIVersion: "v1", Kind: "ConfigMap", Name: "settings"}:                             false,
		{APIVersion: "ray.io/v1", Kind: "RayJob"}:                                           true,
		{APIVersion: "ray.io/v1alpha1", Kind: "RayCluster"}:                                 true,
		{APIVersion: "example.com/v1", Kind: "RayCluster"}:                                  false,
		{APIVersion: "minio.min.io/v2", Kind: "Tenant"}:                                     false,
	} {
		if got := isForForwardedWork(controller, forwarded); got != want {
			t.Errorf("%v: got %t", controller, got)
		}
	}
}

func TestHeldNamesAreLookedForOnlyAfterAChange(t *testing.T) {
	var held heldNames
	searches := 0
	find := func() []*corev1.Service {
		searches++
		return nil
	}
	held.get(place{"team", "far"}, find)
	held.get(place{"team", "far"}, find)
	held.forget()
	held.get(place{"team", "far"}, find)
	if searches != 2 {
		t.Errorf("got %d searches, want one before the change and one after it", searches)
	}
}
