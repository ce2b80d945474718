package shadow

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// root is what the owners of one original lead to.
type root struct {
	original types.UID
	// owners are those of a followed kind. One at most is a copy: the others were made for it, as a RayCluster is for a RayJob.
	owners []owner
}

// owner is a remote object of a followed kind.
type owner struct {
	name string
	uid  types.UID
	kind Jobs
}

// roots relates originals to their roots, in both directions.
type roots struct {
	mu         sync.Mutex
	byOriginal map[types.NamespacedName]root
	byRoot     map[types.UID]sets.Set[types.NamespacedName]
}

func newRoots() *roots {
	return &roots{byOriginal: map[types.NamespacedName]root{}, byRoot: map[types.UID]sets.Set[types.NamespacedName]{}}
}

func (r *roots) get(original types.NamespacedName) root {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byOriginal[original]
}

func (r *roots) originalsOf(uid types.UID) []types.NamespacedName {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byRoot[uid].UnsortedList()
}

func (r *roots) forget(original types.NamespacedName) { r.set(original, root{}) }

func (r *roots) set(original types.NamespacedName, found root) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.byOriginal[original]
	delete(r.byOriginal, original)
	for _, o := range old.owners {
		if r.byRoot[o.uid].Delete(original).Len() == 0 {
			delete(r.byRoot, o.uid)
		}
	}
	if found.original == "" {
		return
	}
	r.byOriginal[original] = found
	for _, o := range found.owners {
		if r.byRoot[o.uid] == nil {
			r.byRoot[o.uid] = sets.New[types.NamespacedName]()
		}
		r.byRoot[o.uid].Insert(original)
	}
}
