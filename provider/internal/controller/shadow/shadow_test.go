package shadow

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
)

func TestAShadowStaysOnlyWhileItShowsItsPod(t *testing.T) {
	original := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "remote"}}
	for name, c := range map[string]struct {
		edit     func(*corev1.Pod)
		original *corev1.Pod
		want     bool
	}{
		"as it was made":           {func(*corev1.Pod) {}, original, true},
		"its pod has gone":         {func(*corev1.Pod) {}, nil, false},
		"another pod has the name": {func(*corev1.Pod) {}, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "new"}}, false},
		"it is being deleted":      {func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} }, original, false},
		"it was orphaned":          {func(p *corev1.Pod) { p.OwnerReferences = nil }, original, false},
	} {
		shadow := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Annotations:     map[string]string{marks.RemoteUIDAnnotation: "remote"},
			OwnerReferences: []metav1.OwnerReference{{UID: "job", Controller: new(true)}},
		}}
		c.edit(shadow)
		if got := isCurrent(shadow, c.original); got != c.want {
			t.Errorf("%s: current is %t", name, got)
		}
	}
}

func TestRootsFollowAPodThatChangesItsJobAndKeepNothingAfterwards(t *testing.T) {
	r, head := newRoots(), types.NamespacedName{Namespace: "ml", Name: "head"}
	r.set(head, root{original: "1", owners: []owner{{uid: "first"}, {uid: "child"}}})
	r.set(head, root{original: "2", owners: []owner{{uid: "second"}}})
	if len(r.originalsOf("first")) != 0 || !slices.Equal(r.originalsOf("second"), []types.NamespacedName{head}) {
		t.Errorf("the roots are %v", r.byRoot)
	}
	r.forget(head)
	if len(r.byRoot)+len(r.byOriginal) != 0 {
		t.Errorf("%v and %v are left", r.byRoot, r.byOriginal)
	}
}

func TestAShadowLeadsToItsPodOnlyWhileTheJobProvesIt(t *testing.T) {
	job, other := &unstructured.Unstructured{}, &unstructured.Unstructured{}
	job.SetUID("job")
	other.SetUID("other")
	shadow := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Annotations:     map[string]string{marks.RemoteUIDAnnotation: "remote"},
		OwnerReferences: []metav1.OwnerReference{{UID: "job", Controller: new(true)}},
	}}
	for name, c := range map[string]struct {
		job         *unstructured.Unstructured
		deleted     *metav1.Time
		found, sure bool
	}{
		"its own job":              {job: job, found: true, sure: true},
		"another job":              {job: other, sure: true},
		"the pod is being deleted": {job: job, deleted: &metav1.Time{}, found: true, sure: true},
		"no job can be found":      {found: true},
	} {
		candidate := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "remote", DeletionTimestamp: c.deleted}}
		if original, known := originalOf(shadow, cluster.NewEntry(candidate), c.job); (original != nil) != c.found || known != c.sure {
			t.Errorf("%s: found is %t, and known is %t", name, original != nil, known)
		}
	}
}
