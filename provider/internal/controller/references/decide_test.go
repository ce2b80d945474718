package references

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestACopyIsSurelyUnusedOnlyOnceEveryPossibleUserIsKnown(t *testing.T) {
	holdsSynced := func(resource string) bool { return resource == "listed" }
	anchor := func(other string) *corev1.ConfigMap {
		return &corev1.ConfigMap{Data: map[string]string{"listed": "", other: ""}}
	}
	for name, c := range map[string]struct {
		anchor *corev1.ConfigMap
		want   bool
	}{
		"every kind has been listed":   {anchor("listed"), true},
		"the anchor is not known yet":  {nil, false},
		"a kind is still being listed": {anchor("pending"), false},
	} {
		idle := idleCopy{idleFor: idleTimeout, anchor: c.anchor, holdsSynced: holdsSynced}
		if got := idle.keepFor() == 0; got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAnUnusedCopyStaysForTheIdleTimeout(t *testing.T) {
	for idleFor, want := range map[time.Duration]time.Duration{0: idleTimeout, idleTimeout - time.Millisecond: time.Second, idleTimeout: 0} {
		if got := (idleCopy{idleFor: idleFor, anchor: &corev1.ConfigMap{}}).keepFor(); got != want {
			t.Errorf("idle for %s: kept for %s, want %s", idleFor, got, want)
		}
	}
}

func versionOf(uid types.UID, version string) *content {
	return &content{source: marks.Source{UID: uid}, version: version}
}

func copyOf(source *content, kind marks.ReferenceKind, owner marks.Owner) *metav1.PartialObjectMetadata {
	copied := &metav1.PartialObjectMetadata{}
	copied.Name = owner.ReferenceName("", marks.Reference{Kind: kind, Name: "key"})
	copied.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: owner.Creator(copied.Name, source.source)}}
	copied.Annotations = map[string]string{marks.SentAnnotation: source.revision()}
	owner.Stamp(copied, string(kind), source.source)
	return copied
}

func TestWhatBecomesOfAnObjectWithTheCopysName(t *testing.T) {
	east, west := marks.Owner{Host: "host", Node: "east"}, marks.Owner{Host: "host", Node: "west"}
	for name, c := range map[string]struct {
		kind  marks.ReferenceKind
		owner marks.Owner
		sent  *content
		want  action
	}{
		"another node's":       {marks.Secret, west, versionOf("a", "1"), leaveForeign},
		"the same version":     {marks.Secret, east, versionOf("a", "2"), leaveCurrent},
		"an older version":     {marks.Secret, east, versionOf("a", "1"), update},
		"an earlier Secret":    {marks.Secret, east, versionOf("b", "2"), recreate},
		"an earlier ConfigMap": {marks.ConfigMap, east, versionOf("b", "2"), update},
	} {
		if got := actionFor(copyOf(c.sent, c.kind, c.owner), c.kind, east, versionOf("a", "2")); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestOnlyALastingCopyOfTheSameVersionSparesARequest(t *testing.T) {
	source := versionOf("a", "2")
	deleting := copyOf(source, marks.Secret, marks.Owner{})
	deleting.DeletionTimestamp = new(metav1.Now())
	for name, c := range map[string]struct {
		copied *metav1.PartialObjectMetadata
		want   bool
	}{
		"the same version": {copyOf(source, marks.Secret, marks.Owner{}), true},
		"an older version": {copyOf(versionOf("a", "1"), marks.Secret, marks.Owner{}), false},
		"being deleted":    {deleting, false},
		"no copy":          {nil, false},
	} {
		if got := isCurrent(c.copied, source); got != c.want {
			t.Errorf("%s: got %t, want %t", name, got, c.want)
		}
	}
}

func TestACopyThatHasLostItsMarksOrWouldGoWithTheAnchorIsWrittenAgain(t *testing.T) {
	east, source := marks.Owner{Host: "host", Node: "east"}, versionOf("a", "2")
	for name, change := range map[string]func(*metav1.PartialObjectMetadata){
		"no labels":      func(m *metav1.PartialObjectMetadata) { m.Labels = nil },
		"no annotations": func(m *metav1.PartialObjectMetadata) { m.Annotations = nil },
		"anchor as owner": func(m *metav1.PartialObjectMetadata) {
			m.OwnerReferences = []metav1.OwnerReference{{Name: east.AnchorName()}}
		},
	} {
		copied := copyOf(source, marks.Secret, east)
		change(copied)
		if got := actionFor(copied, marks.Secret, east, source); got != update {
			t.Errorf("%s: got %d", name, got)
		}
	}
}
