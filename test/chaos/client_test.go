package chaos

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/farnode/farnode/test/chaos/check"
	"github.com/farnode/farnode/test/sandbox"
)

const podKind, jobKind, secretKind = "Pod", "TFJob", "Secret"

var resources = map[string]schema.GroupVersionResource{
	podKind:    corev1.SchemeGroupVersion.WithResource("pods"),
	jobKind:    sandbox.TFJob.Resource,
	secretKind: corev1.SchemeGroupVersion.WithResource("secrets"),
}

// fields is a JSON object.
type fields = map[string]any

// account returns a new account, whose writes the audit log has in full.
func (r *run) account(c *sandbox.Cluster, actor check.Actor) *sandbox.User {
	user := c.ServiceAccount(r, sandbox.RecordedNamespace, sandbox.UniqueName(r))
	r.actors[user.Name] = actor
	return user
}

// client acts as one party in the run's namespaces on one cluster.
type client struct {
	ctx        context.Context // that of the run
	name       string
	namespaces []string
	dynamic    dynamic.Interface
	typed      kubernetes.Interface
}

func (r *run) namespacesOn(c *sandbox.Cluster) []string {
	if c == r.remote {
		return r.remoteNamespaces()
	}
	return []string{r.name}
}

func (r *run) client(c *sandbox.Cluster, party check.Party) client {
	user := r.account(c, check.Actor{Party: party})
	for _, namespace := range r.namespacesOn(c) {
		c.Grant(r, user, namespace, sandbox.Rule("*", "*", "*"))
	}
	return client{r.ctx, user.Name, r.namespacesOn(c), dynamic.NewForConfigOrDie(user.Config), user.Client}
}

func (c client) of(kind, namespace string) dynamic.ResourceInterface {
	return c.dynamic.Resource(resources[kind]).Namespace(namespace)
}

// create uses the usual namespace unless the metadata names one.
func (c client) create(kind string, meta metav1.ObjectMeta, body fields) (*check.Object, error) {
	body["apiVersion"], body["kind"], body["metadata"] = resources[kind].GroupVersion().String(), kind, meta
	created, err := c.of(kind, cmp.Or(meta.Namespace, c.namespaces[0])).
		Create(c.ctx, &unstructured.Unstructured{Object: body}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	return decode(created)
}

func (c client) patch(o *check.Object, patch fields, subresources ...string) error {
	data, err := json.Marshal(patch)
	if err == nil {
		_, err = c.of(o.Kind, o.Namespace).Patch(c.ctx, o.Name, types.MergePatchType, data, metav1.PatchOptions{}, subresources...)
	}
	return err
}

func (c client) delete(o *check.Object, force bool) error {
	options := metav1.NewPreconditionDeleteOptions(string(o.UID))
	if force {
		options.GracePeriodSeconds = new(int64(0))
	}
	return c.of(o.Kind, o.Namespace).Delete(c.ctx, o.Name, *options)
}

// unlessOvertaken drops the error of a write to an object that has changed or gone meanwhile.
func unlessOvertaken(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func decode(u *unstructured.Unstructured) (*check.Object, error) {
	unstructured.RemoveNestedField(u.Object, "metadata", "managedFields")
	o := &check.Object{}
	return o, runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, o)
}

// objectCache holds the workloads, or the copies, of one cluster.
type objectCache struct {
	mu      sync.Mutex
	objects map[types.UID]*check.Object
	gone    map[types.UID]bool
}

// watch returns once the cache is filled. It calls changed for each version of each object.
func (r *run) watch(c client, changed func(o *check.Object, gone bool)) *objectCache {
	m := &objectCache{objects: map[types.UID]*check.Object{}, gone: map[types.UID]bool{}}
	put := func(item any, gone bool) {
		if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item = missed.Obj
		}
		o, err := decode(item.(*unstructured.Unstructured).DeepCopy())
		r.expect(err)
		m.mu.Lock()
		m.objects[o.UID] = o
		if gone {
			delete(m.objects, o.UID)
			m.gone[o.UID] = true
		}
		m.mu.Unlock()
		changed(o, gone)
	}
	for _, namespace := range c.namespaces {
		r.inform(c.of(podKind, namespace), put)
		r.inform(c.of(jobKind, namespace), put)
	}
	return m
}

// inform returns once put has had all that exists.
func (r *run) inform(objects dynamic.ResourceInterface, put func(item any, gone bool)) {
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &unstructured.Unstructured{},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc:  func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return objects.List(ctx, o) },
			WatchFuncWithContext: objects.Watch,
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(item any) { put(item, false) },
			DeleteFunc: func(item any) { put(item, true) },
			UpdateFunc: func(old, item any) {
				if old.(metav1.Object).GetUID() != item.(metav1.Object).GetUID() {
					put(old, true)
				}
				put(item, false)
			},
		},
	})
	r.background.Go(func() { informer.RunWithContext(r.ctx) })
	sandbox.Eventually(r, func() error {
		if !informer.HasSynced() {
			return errors.New("the run's own watch has not started")
		}
		return nil
	})
}

// get returns nil for an object that has gone, or has yet to be seen.
func (m *objectCache) get(uid types.UID) (o *check.Object, gone bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.objects[uid], m.gone[uid]
}

func (m *objectCache) list(match func(*check.Object) bool) (found []*check.Object) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, o := range m.objects {
		if match(o) {
			found = append(found, o)
		}
	}
	slices.SortFunc(found, func(a, b *check.Object) int { return strings.Compare(a.ID(), b.ID()) })
	return found
}
