package cluster

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// An Entry is one version of an object, as a Cache holds it. Whoever keeps a pod for long keeps its Entry,
// which takes a fraction of the memory.
type Entry[T Object] struct {
	Key types.NamespacedName
	UID types.UID
	// Created is in seconds since 1970.
	Created int64

	version string
	content Content[T]
	isGuest bool
	// slots are its places in the cache's index, and are guarded by the cache's lock.
	slots []slot
}

// PodEntry is the Entry of a pod.
type PodEntry = Entry[*corev1.Pod]

// Content is the form in which an Entry holds its object.
type Content[T Object] interface {
	object() T
	meta() metav1.Object
}

// NewEntry returns an Entry of no cache, or nil for no object.
func NewEntry[T Object](object T) *Entry[T] {
	var none T
	if object == none {
		return nil
	}
	return newEntry(object, Whole(object))
}

func newEntry[T Object](object T, content Content[T]) *Entry[T] {
	return &Entry[T]{
		Key: Key(object), UID: object.GetUID(), Created: object.GetCreationTimestamp().Unix(), version: object.GetResourceVersion(), content: content,
	}
}

// Object returns nil for a nil Entry. The object is shared, and must not be changed.
func (e *Entry[T]) Object() (object T) {
	if e == nil {
		return object
	}
	return e.content.object()
}

// Meta returns the object's metadata, which for a packed pod is several times quicker than Object.
func (e *Entry[T]) Meta() metav1.Object { return e.content.meta() }

// isOlder reports whether it is an earlier version of the same object.
func (e *Entry[T]) isOlder(than *Entry[T]) bool {
	return e.UID == than.UID && isBefore(e.version, than.version)
}

type whole[T Object] struct{ held T }

// Whole holds an object as it is.
func Whole[T Object](object T) Content[T] { return whole[T]{object} }

func (w whole[T]) object() T           { return w.held }
func (w whole[T]) meta() metav1.Object { return w.held }
