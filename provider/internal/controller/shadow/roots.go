package shadow

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// root is the remote object that the owners of one original lead to.
type root struct {
	original types.UID
	name     string
	uid      types.UID
	// kind is nil, and so are name and uid, if the owners lead to no job.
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
	if r.byRoot[old.uid].Delete(original).Len() == 0 {
		delete(r.byRoot, old.uid)
	}
	if found == (root{}) {
		return
	}
	r.byOriginal[original] = found
	if found.uid == "" {
		return
	}
	if r.byRoot[found.uid] == nil {
		r.byRoot[found.uid] = sets.New[types.NamespacedName]()
	}
	r.byRoot[found.uid].Insert(original)
}
