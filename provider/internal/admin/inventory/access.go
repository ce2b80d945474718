package inventory

import (
	"cmp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// These are resources as kubectl names them. A custom one goes by the name of its CRD.
const (
	NodesResource       = "nodes"
	DeploymentsResource = "deployments.apps"
	BindingsResource    = "clusterrolebindings.rbac.authorization.k8s.io"

	podsResource       = "pods"
	eventsResource     = "events"
	leasesResource     = "leases.coordination.k8s.io"
	namespacesResource = "namespaces"
	prioritiesResource = "priorityclasses.scheduling.k8s.io"
	volumesResource    = "persistentvolumes"
	claimsResource     = "persistentvolumeclaims"
)

// consequences say what is missing for a user who may not read a resource.
var consequences = map[string]string{
	NodesResource: "each node's room and health, and whether a state is stale because a node is down; " +
		"which nodes a pool has; jobs of kinds that are not built in, until they have pods",
	DeploymentsResource: "why farnode's own pods fail; jobs that wait for a route, or are of a kind that is not built in",
	BindingsResource:    "installations outside the namespace farnode, unless --install-namespace names theirs",
	eventsResource:      "the reasons that only an event gives",
	leasesResource:      "round trips, and which quotas are full",
	namespacesResource:  "jobs that wait for a route by their namespace's labels",
	prioritiesResource:  "the priorities of jobs, and so the true order of what waits",
	volumesResource:     "claims whose data is on a remote",
	claimsResource:      "claims whose data is on a remote",
}

// Unseen is a resource that the user may not read, or only in one namespace.
type Unseen struct {
	Resource string `json:"resource"`
	// ExceptIn is that namespace.
	ExceptIn string `json:"exceptIn,omitempty"`
	// Missing is what the report lacks for that.
	Missing string `json:"missing"`
}

// access is what has turned out to be closed to the user. A nil one lets every refusal be an error.
type access struct {
	// namespace is where to look when all namespaces are closed. It may be empty.
	namespace string
	// narrowed resources were read only there, and hidden ones nowhere.
	narrowed, hidden sets.Set[string]
}

// NewPartial returns an Inventory that shows what the user may see. Where all namespaces are closed it tries one, unless that is empty.
func NewPartial(host *cluster.Host, namespace string) *Inventory {
	i := New(host)
	i.access = &access{namespace: namespace, narrowed: sets.New[string](), hidden: sets.New[string]()}
	return i
}

func listAllowed[T any](a *access, resource string, list func(namespace string) ([]T, error)) ([]T, error) {
	items, err := list(metav1.NamespaceAll)
	if a == nil || a.namespace == "" || !apierrors.IsForbidden(err) {
		return items, err
	}
	if items, err = list(a.namespace); err == nil {
		a.narrowed.Insert(resource)
	}
	return items, err
}

// GoesWithout reports whether an error only says that the user may not read a resource, and notes that for Unseen.
func (i *Inventory) GoesWithout(resource string, err error) bool {
	if i.access == nil || !apierrors.IsForbidden(err) {
		return false
	}
	i.access.hidden.Insert(resource)
	return true
}

func (a *access) hides(resource string) bool { return a != nil && a.hidden.Has(resource) }

// seesAll reports whether every pod and every job of these kinds has been listed, so that a sum is whole.
func (a *access) seesAll(definitions []*kinds.Definition) bool {
	isCut := func(resource string) bool { return a.scopeOf(resource) != metav1.NamespaceAll || a.hides(resource) }
	return !isCut(podsResource) && !slices.ContainsFunc(definitions, func(d *kinds.Definition) bool { return isCut(d.Resource.String()) })
}

// OnlyNamespace returns the one in which the user may list pods, or "" if that is all.
func (i *Inventory) OnlyNamespace() string { return i.access.scopeOf(podsResource) }

func (a *access) scopeOf(resource string) string {
	if a != nil && a.narrowed.Has(resource) {
		return a.namespace
	}
	return metav1.NamespaceAll
}

// Unseen returns what has been closed so far.
func (i *Inventory) Unseen() (all []Unseen) {
	if i.access == nil {
		return nil
	}
	for _, resource := range sets.List(i.access.hidden) {
		missing := cmp.Or(consequences[resource], "jobs of that kind, except by their pods; each node's sums")
		all = append(all, Unseen{Resource: resource, Missing: missing})
	}
	for _, resource := range sets.List(i.access.narrowed) {
		all = append(all, Unseen{Resource: resource, ExceptIn: i.access.namespace, Missing: "other namespaces' work; each node's sums; places in line"})
	}
	return all
}
