package leave

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

var east = marks.Owner{Host: "this", Node: "east"}

func TestUnfinishedWorkIsGivenUpOnlyByForce(t *testing.T) {
	for _, c := range []struct {
		state                 translate.State
		taken, force, refused bool
	}{
		{state: translate.StateRunning, taken: true, refused: true},
		{state: translate.StateRunning, taken: true, force: true},
		{state: translate.StateSucceeded, taken: true},
		{state: translate.StateWaiting},
	} {
		l := &Leave{Target: &install.Target{Owner: east}, Force: c.force}
		err := l.checkEnded(inventory.Work{Workloads: []inventory.Workload{{State: c.state, Taken: c.taken}}})
		if (err != nil) != c.refused {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestOnlyWhatTheNodeMadeIsRemoved(t *testing.T) {
	source := types.NamespacedName{Namespace: "team", Name: "job"}
	for name, c := range map[string]struct {
		by                     marks.Owner
		kind, name, controller string
		finalizers             []string
		want                   bool
	}{
		"a copy":                      {by: east, kind: kinds.PodKind, name: "job", controller: east.AnchorName(), want: true},
		"another host's":              {by: marks.Owner{Host: "another", Node: "east"}, kind: kinds.PodKind, name: "job"},
		"a clone":                     {by: east, kind: "Toy", name: "clone"},
		"an operator's pod":           {by: east, kind: kinds.PodKind, name: "job", controller: "operator"},
		"an adopted copy":             {by: east, kind: kinds.PodKind, name: "job", controller: "a", finalizers: []string{marks.Finalizer}, want: true},
		"the anchor":                  {by: east, kind: anchor.Kind, name: east.AnchorName(), want: true},
		"a relay":                     {by: east, kind: marks.RelayKind, name: east.RelayName(0), controller: east.AnchorName(), want: true},
		"a pod with a relay's labels": {by: east, kind: marks.RelayKind, name: "job", controller: "operator"},
		"a stand-in":                  {by: east, kind: marks.HostServiceKind, name: east.HostServiceName(source), want: true},
		"the clone of a stand-in":     {by: east, kind: marks.HostServiceKind, name: "job"},
		"the clone of a Secret":       {by: east, kind: string(marks.Secret), name: "job"},
	} {
		object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: c.name, Finalizers: c.finalizers}}
		if c.controller != "" {
			object.OwnerReferences = []metav1.OwnerReference{{Kind: "ConfigMap", Name: c.controller, Controller: new(true)}}
		}
		c.by.Stamp(object, c.kind, marks.Source{NamespacedName: source, UID: "a"})
		if got := isOwn(east, object, c.kind); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

// oldAnchors are in the namespace "old", and list pods and toys.
var oldAnchors = []corev1.ConfigMap{{
	ObjectMeta: metav1.ObjectMeta{Namespace: "old", Annotations: map[string]string{marks.NodeAnnotation: "east"}},
	Data:       map[string]string{"pods": "", "toys.example.com": ""},
}}

func TestAnAnchorOutsideTheScopesIsSweptButKeepsNoAccount(t *testing.T) {
	for scope, c := range map[string]struct {
		swept    []string
		namesake bool
	}{
		"new": {[]string{"new", "old"}, false},
		"old": {[]string{"old"}, true},
		"":    {[]string{"", "old"}, true},
	} {
		scopes := []string{scope}
		if got := scopesToSweep(scopes, oldAnchors); !slices.Equal(got, c.swept) {
			t.Errorf("%q: sweeps %q, want %q", scope, got, c.swept)
		}
		if got := hasNamesake(oldAnchors, "east", scopes); got != c.namesake {
			t.Errorf("%q: finds a namesake: %t", scope, got)
		}
	}
}

func TestAKindThatMayStillRunCannotBeOverlooked(t *testing.T) {
	toys := []*kinds.Definition{{Resource: kinds.Resource{Group: "example.com", Plural: "toys"}}}
	for name, c := range map[string]struct {
		settings          install.Settings
		anchors           []corev1.ConfigMap
		inUse             marks.InUse
		unknown, optional bool
	}{
		"enabled and sent":    {settings: install.Settings{Known: toys, Definitions: toys}, anchors: oldAnchors},
		"never sent":          {settings: install.Settings{Known: toys, Definitions: toys}, optional: true},
		"since disabled":      {settings: install.Settings{Known: toys}, anchors: oldAnchors, optional: true},
		"disabled, with work": {settings: install.Settings{Known: toys}, inUse: marks.InUse{Kinds: []marks.KindInUse{{Resource: "toys.example.com"}}}},
		"no definition":       {anchors: oldAnchors, unknown: true},
	} {
		unknown := len(unknownKinds(c.anchors, c.settings.Known)) > 0
		optional := workloadKinds(c.settings, c.inUse, c.anchors)[0].optional
		if unknown != c.unknown || optional != c.optional {
			t.Errorf("%s: unknown: %t, optional: %t", name, unknown, optional)
		}
	}
}

func TestANamespaceIsKeptForWhatSomebodyPutInIt(t *testing.T) {
	for _, c := range []struct {
		name   string
		object metav1.ObjectMeta
		want   bool
	}{
		{"Secret a", metav1.ObjectMeta{}, true},
		{"ServiceAccount default", metav1.ObjectMeta{}, false},
		{"Secret deleted", metav1.ObjectMeta{DeletionTimestamp: &metav1.Time{}}, false},
		{"Pod of-a-job", metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{Kind: "Job", UID: "job"}}}, false},
		{"Pod of-itself", metav1.ObjectMeta{UID: "a", OwnerReferences: []metav1.OwnerReference{{Kind: "Pod", UID: "a"}}}, true},
		{"Pod of-a-node", metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{Kind: "Job", UID: "job"}, {Kind: "Node", UID: "node"}}}, true},
	} {
		if got := keepsNamespace(c.name, c.object, sets.New("Job", "Pod")); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}

func TestACopyIsKnownByItsMarksOrItsCreatorAndNeverByARecordAlone(t *testing.T) {
	for name, c := range map[string]struct {
		recorded              types.UID
		marked, created, want bool
	}{
		"marks alone":                         {marked: true, want: true},
		"its creator alone":                   {recorded: "copy", created: true, want: true},
		"nothing":                             {},
		"another copy is on record":           {recorded: "another", marked: true},
		"the record alone, which users write": {recorded: "copy"},
	} {
		object := &metav1.ObjectMeta{Namespace: "ml", Name: "job", UID: "copy"}
		w := inventory.Workload{Namespace: "team", Name: "job", UID: "host", Definition: kinds.PlainPod}
		w.Record.Copy.UID = c.recorded
		if c.marked {
			east.Stamp(object, kinds.PodKind, w.Source())
		}
		if c.created {
			object.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: east.Creator("job", w.Source())}}
		}
		if got := isCopyOf(east, w, object); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
