package volumes

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

func size(text string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(text)}
}

type edit = func(*facts)

// factsAfter starts from a new claim whose class waits for its first consumer.
func factsAfter(edits ...edit) facts {
	f := facts{
		owner: marks.Owner{Host: "host", Node: "east"}, name: "data", remoteNamespace: "borrowed",
		claim: &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: "data", Namespace: "team", UID: "claim", Annotations: map[string]string{}},
			Spec: corev1.PersistentVolumeClaimSpec{
				StorageClassName: new("fast"), AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources: corev1.VolumeResourceRequirements{Requests: size("1Gi")},
			},
		},
		class: &storagev1.StorageClass{Provisioner: "example.com/disk", VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer)},
	}
	for _, change := range edits {
		change(&f)
	}
	return f
}

func takenBy(node string) edit {
	return func(f *facts) { f.claim.Spec.VolumeName = marks.VolumeName(node, f.claim.UID) }
}

func placed(f *facts) {
	takenBy("east")(f)
	f.volume = translate.PlaceholderVolume(f.claim, f.place(), f.reclaimPolicy())
}

func created(f *facts) {
	placed(f)
	f.twin = &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{UID: "twin"}, Spec: *f.claim.Spec.DeepCopy()}
	f.owner.Stamp(f.twin, marks.VolumeClaimKind, marks.SourceOf(f.claim))
}

func recorded(f *facts) {
	created(f)
	f.volume.Annotations[marks.TwinUIDAnnotation], f.volume.Annotations[marks.RemoteAnnotation] = "twin", "remote"
	f.twin.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, Capacity: size("1Gi")}
	f.claim.Status = *f.twin.Status.DeepCopy()
}

func immediate(f *facts)   { f.class.VolumeBindingMode = new(storagev1.VolumeBindingImmediate) }
func ownClass(f *facts)    { f.class.Provisioner = marks.VolumeProvisioner }
func static(f *facts)      { f.class.Provisioner = storagehelpers.NotSupportedProvisioner }
func selected(f *facts)    { f.claim.Annotations[storagehelpers.AnnSelectedNode] = "n" }
func twinGone(f *facts)    { f.twin = nil }
func replaced(f *facts)    { f.twin.UID = "another" }
func unmarked(f *facts)    { f.twin.Labels, f.twin.Annotations = nil, nil }
func twinLeaves(f *facts)  { f.twin.DeletionTimestamp = new(metav1.Now()) }
func anotherHost(f *facts) { f.owner.Host = "restored" }

func TestAClaimIsTakenOnlyIfNoDataCanBeLost(t *testing.T) {
	realVolume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "disk"}}
	for name, c := range map[string]struct {
		edits []edit
		// want is the step, or the start of "REASON: MESSAGE" with * for anything.
		want string
	}{
		"a class that waits":                {nil, string(stepTake)},
		"farnode's own class":               {[]edit{immediate, ownClass}, string(stepTake)},
		"its own class and a selected node": {[]edit{ownClass, selected}, string(stepTake)},
		"a static class that is mapped":     {[]edit{static, func(f *facts) { f.mapsClass = true }}, string(stepTake)},
		"a class that only the remote has":  {[]edit{func(f *facts) { f.class = nil }}, string(stepTake)},
		"no class and no default":           {[]edit{func(f *facts) { f.class, f.claim.Spec.StorageClassName = nil, nil }}, string(stepTake)},

		"no claim":           {[]edit{func(f *facts) { f.claim = nil }}, "MissingReference: *does not exist"},
		"a deleted claim":    {[]edit{recorded, func(f *facts) { f.claim.DeletionTimestamp = new(metav1.Now()) }}, "MissingReference: *being deleted"},
		"an immediate class": {[]edit{immediate}, "Refused: *at once*mappings.claims"},
		"an empty class":     {[]edit{func(f *facts) { f.class, f.claim.Spec.StorageClassName = nil, new("") }}, "Refused: *existing volume"},
		"a selected node":    {[]edit{selected}, `Refused: *node "n"`},
		"a static class":     {[]edit{static}, "Refused: *existing volume*mappings.storageClasses"},
		"a volume on offer":  {[]edit{func(f *facts) { f.offered = realVolume }}, "Refused: *may hold data"},
		"a real volume":      {[]edit{func(f *facts) { f.claim.Spec.VolumeName, f.volume = "disk", realVolume }}, "Refused: *has its data in"},
		"a volume to come":   {[]edit{func(f *facts) { f.claim.Spec.VolumeName = "disk" }}, "MissingReference: *does not have"},

		"the placeholder of an earlier claim": {[]edit{recorded, func(f *facts) { f.claim.UID = "new" }}, "MissingReference: *not bound to it"},
		"one that an admin has passed on":     {[]edit{recorded, func(f *facts) { f.claim.UID, f.volume.Spec.ClaimRef.UID = "new", "new" }}, ""},
		"taken by another member":             {[]edit{takenBy("east-2")}, `VolumeElsewhere: *"east-2"`},
		"on another member":                   {[]edit{recorded, func(f *facts) { f.owner.Node = "west" }}, `VolumeElsewhere: *"east"`},
		"in a dropped namespace":              {[]edit{recorded, func(f *facts) { f.remoteNamespace = "new" }}, `VolumeElsewhere: *"borrowed"`},

		"cut off after the take":        {[]edit{takenBy("east")}, string(stepCreateVolume)},
		"cut off after the placeholder": {[]edit{placed}, string(stepCreateTwin)},
		"cut off after the twin":        {[]edit{created}, string(stepRecord)},
		"a stranger with its name":      {[]edit{created, unmarked}, "NameTaken: "},
		"done":                          {[]edit{recorded}, ""},
		"a twin that lost its marks":    {[]edit{recorded, unmarked}, ""},

		"a twin that has gone":  {[]edit{recorded, twinGone}, "VolumeLost: *has gone*kubectl annotate pv farnode-east-claim"},
		"a replaced twin":       {[]edit{recorded, replaced}, "VolumeLost: *replaced"},
		"a twin that is going":  {[]edit{recorded, twinLeaves}, "VolumeLost: *being deleted"},
		"a twin with no volume": {[]edit{recorded, func(f *facts) { f.twin.Status.Phase = corev1.ClaimLost }}, "VolumeLost: *lost its volume"},
		"another host's twin":   {[]edit{recorded, anotherHost}, "VolumeLost: "},
	} {
		next, err := factsAfter(c.edits...).nextStep()
		got := string(next)
		if problem := fault.As(err); problem != nil {
			got += fmt.Sprintf("%s: %s", problem.Reason, problem.Message)
		}
		if !matches(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func matches(got, want string) bool {
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(want), `\*`, ".*")
	return regexp.MustCompile(pattern).MatchString(got) && (got == "") == (want == "")
}

func TestAPlaceholderThatWasRemovedByForceNeverLeadsToAnEmptyTwin(t *testing.T) {
	wasBound := func(f *facts) { f.claim.Annotations[storagehelpers.AnnBindCompleted] = "yes" }
	removed := func(f *facts) { f.volume = nil }
	for want, f := range map[string]facts{
		"":         factsAfter(takenBy("east")),
		"twin":     factsAfter(recorded, wasBound, removed),
		unknownUID: factsAfter(recorded, wasBound, removed, twinGone),
	} {
		if got := f.firstRecord(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheHostsOwnVolumeIsNoticedBeforeItIsBound(t *testing.T) {
	claim := factsAfter().claim
	for name, c := range map[string]struct {
		edit func(*corev1.PersistentVolumeSpec)
		want bool
	}{
		"a free one that fits": {func(*corev1.PersistentVolumeSpec) {}, true},
		"too small":            {func(s *corev1.PersistentVolumeSpec) { s.Capacity = size("1Mi") }, false},
		"of another class":     {func(s *corev1.PersistentVolumeSpec) { s.StorageClassName = "slow" }, false},
		"of another mode":      {func(s *corev1.PersistentVolumeSpec) { s.AccessModes = nil }, false},
		"set aside for it": {func(s *corev1.PersistentVolumeSpec) {
			s.StorageClassName, s.ClaimRef = "slow", &corev1.ObjectReference{Namespace: "team", Name: "data"}
		}, true},
		"an earlier claim's": {func(s *corev1.PersistentVolumeSpec) {
			s.ClaimRef = &corev1.ObjectReference{Namespace: "team", Name: "data", UID: "earlier"}
		}, false},
	} {
		volume := &corev1.PersistentVolume{
			Spec:   corev1.PersistentVolumeSpec{Capacity: size("1Gi"), AccessModes: claim.Spec.AccessModes, StorageClassName: "fast"},
			Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeAvailable},
		}
		c.edit(&volume.Spec)
		if got := offeredTo(claim, []*corev1.PersistentVolume{volume}) != nil; got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestSharedClaimsAreTakenFirst(t *testing.T) {
	claim := func(name string, created int64, mode corev1.PersistentVolumeAccessMode) *corev1.PersistentVolumeClaim {
		return &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.Unix(created, 0)},
			Spec:       corev1.PersistentVolumeClaimSpec{AccessModes: []corev1.PersistentVolumeAccessMode{mode}},
		}
	}
	want := []*corev1.PersistentVolumeClaim{
		claim("z", 3, corev1.ReadWriteMany), claim("y", 1, corev1.ReadWriteOnce), claim("a", 2, corev1.ReadWriteOnce), claim("b", 2, corev1.ReadWriteOnce),
	}
	got := slices.Clone(want)
	slices.Reverse(got)
	if slices.SortFunc(got, compareForTaking); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestATwinIsDeletedOnlyIfItIsSurelyThatOfADeletedClaim(t *testing.T) {
	for name, c := range map[string]struct {
		edits  []edit
		remote string
		want   release
	}{
		"a deleted claim":     {[]edit{recorded}, "remote", releaseDeleteTwin},
		"before the record":   {[]edit{created}, "remote", releaseDeleteTwin},
		"under a new CA":      {[]edit{recorded}, "other", releaseDeleteTwin},
		"a twin in use":       {[]edit{recorded, twinLeaves}, "remote", releaseAwaitTwin},
		"the twin has gone":   {[]edit{recorded, twinGone}, "remote", releaseDeleteVolume},
		"it never had one":    {[]edit{placed}, "other", releaseDeleteVolume},
		"a wrong kubeconfig":  {[]edit{recorded, twinGone}, "other", releaseKeep},
		"a replaced twin":     {[]edit{recorded, replaced}, "remote", releaseKeep},
		"a stranger":          {[]edit{created, unmarked}, "remote", releaseKeep},
		"another host's twin": {[]edit{recorded, anotherHost}, "remote", releaseKeep},
		"a class that retains": {
			[]edit{func(f *facts) { f.class.ReclaimPolicy = new(corev1.PersistentVolumeReclaimRetain) }, recorded}, "remote", releaseKeep,
		},
		"freed by an admin":     {[]edit{recorded, func(f *facts) { f.volume.Spec.ClaimRef = nil }}, "remote", releaseKeep},
		"set aside by an admin": {[]edit{recorded, func(f *facts) { f.volume.Spec.ClaimRef.UID = "" }}, "remote", releaseKeep},
	} {
		f := factsAfter(c.edits...)
		f.claim = nil
		if got, why := f.chooseRelease(c.remote); got != c.want || (why != "") != (got == releaseKeep) {
			t.Errorf("%s: got %q because %q, want %q", name, got, why, c.want)
		}
	}
}

func TestATwinFollowsAResizeAndKeepsWhatTheRemoteAdded(t *testing.T) {
	for name, c := range map[string]struct {
		host, asked, has string
		phase            corev1.PersistentVolumeClaimPhase
		want             bool
	}{
		"the same":              {"1Gi", "1024Mi", "1Gi", corev1.ClaimBound, false},
		"more":                  {"2Gi", "1Gi", "1Gi", corev1.ClaimBound, true},
		"more, with no volume":  {"2Gi", "1Gi", "0", corev1.ClaimPending, false},
		"less after a failure":  {"2Gi", "9Gi", "1Gi", corev1.ClaimBound, true},
		"grown by the remote":   {"1Gi", "3Gi", "3Gi", corev1.ClaimBound, false},
		"growing by the remote": {"1Gi", "3Gi", "1Gi", corev1.ClaimBound, false},
	} {
		f := factsAfter(recorded)
		f.claim.Spec.Resources.Requests, f.twin.Spec.Resources.Requests = size(c.host), size(c.asked)
		f.twin.Status = corev1.PersistentVolumeClaimStatus{Phase: c.phase, Capacity: size(c.has)}
		if got, differs := resizeTo(f.claim, f.twin); differs != c.want || got.String() != c.host {
			t.Errorf("%s: got %s, %t", name, &got, differs)
		}
	}
}

func TestTheHostClaimShowsItsTwin(t *testing.T) {
	grown := func(f *facts) { f.twin.Status.Capacity = size("2Gi") }
	nodeFails := func(f *facts) {
		f.twin.Status.Conditions = []condition{{Type: corev1.PersistentVolumeClaimNodeResizeError, Status: corev1.ConditionTrue, Message: "full"}}
	}
	denied := errors.New("denied")
	for name, c := range map[string]struct {
		edits   []edit
		trouble trouble
		want    string
	}{
		"no twin yet":      {[]edit{placed}, trouble{}, "0 Pending: *when a workload needs it"},
		"no volume yet":    {[]edit{created}, trouble{}, "0 Pending: *has no volume yet"},
		"grown":            {[]edit{recorded, grown}, trouble{}, `2Gi Bound: *borrowed/data-fn*"east"`},
		"another's size":   {[]edit{recorded, grown, replaced}, trouble{}, "1Gi Lost: "},
		"a refused resize": {[]edit{recorded}, trouble{resizing: denied}, "1Gi ResizeFailed: denied"},
		"a failed resize":  {[]edit{recorded, nodeFails}, trouble{}, "1Gi ResizeFailed: full"},
		"no right to read": {[]edit{recorded, twinGone}, trouble{reading: denied}, "1Gi Unknown: denied"},
	} {
		f := factsAfter(c.edits...)
		f.claim.Status.Conditions = []condition{{Type: "Others"}}
		first := f.status(c.trouble, time.Unix(1, 0))
		f.claim.Status.Conditions = first.Conditions
		state, message := translate.StateOfVolume(f.volume, f.claim)
		if got := fmt.Sprintf("%s %s: %s", first.Capacity.Storage(), state, message); !matches(got, c.want) || first.Conditions[0].Type != "Others" {
			t.Errorf("%s: got %q and %v, want %q", name, got, first.Conditions, c.want)
		}
		if again := f.status(c.trouble, time.Unix(2, 0)); !slices.Equal(again.Conditions, first.Conditions) {
			t.Errorf("%s: a second look writes %v", name, again.Conditions)
		}
	}
}
