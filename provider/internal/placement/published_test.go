package placement

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

func TestTheNodeShowsNoLabelThatMakesItADomainOrADaemonSetsTarget(t *testing.T) {
	shown, withheld := PublishLabels(translate.NodeLabels{
		marks.ClusterLabel: "east", corev1.LabelHostname: "east", corev1.LabelTopologyZone: "far", "tier": "borrowed",
	})
	if got := shown.String(); got != "farnode.dev/cluster=east,tier=borrowed" {
		t.Errorf("it shows %s", got)
	}
	node := &metav1.ObjectMeta{Annotations: map[string]string{marks.LabelsAnnotation: withheld.String()}}
	const want = "beta.kubernetes.io/os=linux,kubernetes.io/hostname=east,kubernetes.io/os=linux,topology.kubernetes.io/zone=far"
	if got := WithheldLabels(node).String(); got != want {
		t.Errorf("it withholds %s", got)
	}
}

func TestTheNodeShowsNoRoomNoGuessAndFewCPUs(t *testing.T) {
	inOrder := func(list corev1.ResourceList) string {
		var entries []string
		for _, name := range slices.Sorted(maps.Keys(list)) {
			entries = append(entries, fmt.Sprintf("%s=%s", name, new(list[name])))
		}
		return strings.Join(entries, " ")
	}
	for name, c := range map[string]struct {
		configured                   corev1.ResourceList
		capacity, allocatable, known string
	}{
		"nothing is known": {nil, "cpu=1 memory=1Gi pods=100k", "cpu=1 memory=1Gi pods=0", ""},
		"a small share": {
			corev1.ResourceList{"cpu": resource.MustParse("8"), "pods": resource.MustParse("20")},
			"cpu=8 memory=1Gi pods=20", "cpu=8 memory=1Gi pods=0", "cpu=8 pods=20",
		},
		"a large cluster": {
			corev1.ResourceList{"cpu": resource.MustParse("10k"), "gpu": resource.MustParse("512")},
			"cpu=10k gpu=512 memory=1Gi pods=100k", "cpu=16 gpu=512 memory=1Gi pods=0", "cpu=10k gpu=512",
		},
	} {
		p := Readings{Configured: c.configured}.Capacity().Publish()
		known := KnownAllocatable(&metav1.ObjectMeta{Annotations: map[string]string{marks.AllocatableAnnotation: p.Annotation}})
		got := []string{inOrder(p.Capacity), inOrder(p.Allocatable), inOrder(known)}
		if want := []string{c.capacity, c.allocatable, c.known}; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
