package marks

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestACopyIsKnownByWhateverIsLeftOfItsMarks(t *testing.T) {
	east := Owner{Host: "host", Node: "east"}
	host := Source{types.NamespacedName{Namespace: "ml", Name: "train"}, "uid"}
	type meta = metav1.ObjectMeta
	for name, c := range map[string]struct {
		change       func(*meta)
		recorded     types.UID
		made, marked bool
	}{
		"all":                              {func(*meta) {}, "", true, true},
		"no owner label":                   {func(m *meta) { delete(m.Labels, OwnerLabel) }, "", true, false},
		"only its creator":                 {func(m *meta) { m.Labels, m.Annotations = nil, nil }, "", true, false},
		"another source written in":        {func(m *meta) { m.Annotations[HostUIDAnnotation] = "other" }, "", true, false},
		"no creator":                       {func(m *meta) { m.ManagedFields = nil }, "", true, true},
		"only labels, and on record":       {func(m *meta) { m.ManagedFields, m.Annotations = nil, nil }, "copy", true, false},
		"only annotations, and on record":  {func(m *meta) { m.ManagedFields, m.Labels = nil, nil }, "copy", true, false},
		"only labels":                      {func(m *meta) { m.ManagedFields, m.Annotations = nil, nil }, "", false, false},
		"only a record, which users write": {func(m *meta) { *m = meta{Name: m.Name, UID: m.UID} }, "copy", false, false},
		"a clone":                          {func(m *meta) { m.Name = "clone" }, "copy", false, false},
	} {
		copied := &meta{Name: "train", UID: "copy", ManagedFields: []metav1.ManagedFieldsEntry{{Manager: east.Creator("train", host)}}}
		east.Stamp(copied, "Pod", host)
		c.change(copied)
		made, marked := east.MadeFor(copied, "Pod", host, c.recorded), east.HasAllMarks(copied, "Pod")
		if made != c.made || marked != c.marked {
			t.Errorf("%s: it is the copy: %t, and has all marks: %t", name, made, marked)
		}
	}
}

func TestACreatorFitsAFieldManagerAndNamesItsSourceToItsOwnerAlone(t *testing.T) {
	east, west := Owner{Host: "host", Node: "east"}, Owner{Host: "host", Node: "west"}
	host := Source{types.NamespacedName{Namespace: strings.Repeat("n", 63), Name: "train"}, types.UID(strings.Repeat("0", 36))}
	manager := east.Creator(host.SpareName(), host)
	copied := &metav1.ObjectMeta{Name: host.SpareName(), ManagedFields: []metav1.ManagedFieldsEntry{{Manager: manager}}}
	if source, _ := east.CreatedFor(copied); source != host || len(manager) > 128 {
		t.Errorf("%s reads as %v", manager, source)
	}
	if _, found := west.CreatedFor(copied); found {
		t.Error("another node takes it for its own")
	}
}

func TestAClaimInTheFieldManagersCountsOnlyForTheObjectThatItNames(t *testing.T) {
	host := &metav1.ObjectMeta{UID: "a"}
	host.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubectl"}, {Manager: claimManager(host, "east")}}
	restored := &metav1.ObjectMeta{UID: "b", ManagedFields: host.ManagedFields}
	if ClaimedBy(host) != "east" || ClaimedBy(restored) != "" {
		t.Errorf("it is claimed by %q, and an object made from it by %q", ClaimedBy(host), ClaimedBy(restored))
	}
}
