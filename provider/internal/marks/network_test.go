package marks

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestTheNetworksNamesAreValidAndDistinct(t *testing.T) {
	long, seen := strings.Repeat("a", 62), map[string]bool{}
	for _, o := range []Owner{{Host: "h", Node: "east"}, {Host: "h", Node: "west"}, {Host: "other", Node: "east"}} {
		for _, name := range []string{
			o.RelayName(0), o.RelayName(1),
			o.HostServiceName(types.NamespacedName{Namespace: "a", Name: long + "1"}),
			o.HostServiceName(types.NamespacedName{Namespace: "a", Name: long + "2"}),
			o.HostServiceName(types.NamespacedName{Namespace: "b", Name: long + "1"}),
			o.EndpointSliceName(long+"1", "p"), o.EndpointSliceName(long+"2", "p"), o.EndpointSliceName(long+"1", "q"),
		} {
			if problems := validation.IsDNS1035Label(name); len(problems) > 0 || seen[name] {
				t.Errorf("%s: seen before: %t; %v", name, seen[name], problems)
			}
			seen[name] = true
		}
	}
}

func TestOnlyAnOwnersOwnStandInLeadsToAHostService(t *testing.T) {
	east, minio := Owner{Host: "h", Node: "east"}, types.NamespacedName{Namespace: "flyte", Name: "minio"}
	for name, c := range map[string]struct {
		stamper    Owner
		kind, name string
		want       bool
	}{
		"its stand-in":     {east, HostServiceKind, east.HostServiceName(minio), true},
		"a clone":          {east, HostServiceKind, "clone", false},
		"a Service's copy": {east, "Service", east.HostServiceName(minio), false},
		"another node's":   {Owner{Host: "h", Node: "west"}, HostServiceKind, east.HostServiceName(minio), false},
	} {
		remote := &metav1.ObjectMeta{Name: c.name}
		c.stamper.Stamp(remote, c.kind, Source{NamespacedName: minio})
		if got, ours := east.HostService(remote); ours != c.want || got != minio {
			t.Errorf("%s: got %v and %t", name, got, ours)
		}
	}
}
