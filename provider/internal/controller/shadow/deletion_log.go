package shadow

import (
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// deletion is what this term has seen of one shadow's deletion.
type deletion struct {
	// shadow is the last version. The cache may have none, as after a deletion by force.
	shadow *corev1.Pod
	// ignored says why it is not passed on. Once set it stays, since the deletion that removes the shadow looks like a person's.
	ignored     string
	wasGraceful bool
}

// deletions holds each deletion until it has been carried out or explained.
type deletions struct {
	mu sync.Mutex
	// byOriginal has, for each remote pod, the deletion in each host namespace. Only one of those can be its job's.
	byOriginal map[types.NamespacedName]map[string]deletion
}

// see takes each version of a shadow that is deleted or gone. watched is as for whyNotAsked.
func (l *deletions) see(original types.NamespacedName, shadow *corev1.Pod, watched bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	d, known := l.byOriginal[original][shadow.Namespace]
	if !known || d.shadow.UID != shadow.UID {
		d = deletion{ignored: whyNotAsked(shadow, watched), wasGraceful: graceOf(shadow) > 0}
	}
	d.shadow = shadow
	if l.byOriginal == nil {
		l.byOriginal = map[types.NamespacedName]map[string]deletion{}
	}
	if l.byOriginal[original] == nil {
		l.byOriginal[original] = map[string]deletion{}
	}
	l.byOriginal[original][shadow.Namespace] = d
}

func (l *deletions) of(original types.NamespacedName) []deletion {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Values(l.byOriginal[original]))
}

func (l *deletions) originals() []types.NamespacedName {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.byOriginal))
}

func (l *deletions) ignore(original types.NamespacedName, shadow *corev1.Pod, why string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if d, known := l.byOriginal[original][shadow.Namespace]; known && d.shadow.UID == shadow.UID {
		d.ignored = why
		l.byOriginal[original][shadow.Namespace] = d
	}
}

func (l *deletions) forget(original types.NamespacedName, shadow *corev1.Pod) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if d, known := l.byOriginal[original][shadow.Namespace]; known && d.shadow.UID == shadow.UID {
		delete(l.byOriginal[original], shadow.Namespace)
	}
	if len(l.byOriginal[original]) == 0 {
		delete(l.byOriginal, original)
	}
}
