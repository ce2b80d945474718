// Package namespaces notices that a namespace of the remote is being deleted, and remembers it.
//
// Kubernetes marks a deleted namespace at once, and starts to empty it 5 s later. farnode's Role, binding and account go then,
// or when the last pod has. From there on the remote answers 403 or 401, just as it does to a revoked token. So the mark
// is watched for, and kept on the Node until the remote shows a namespace of that name that is in use.
package namespaces

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

const (
	// pollInterval paces the questions about a namespace that has been deleted, and the attempts at a watch.
	pollInterval = 3 * time.Second
	// ruleInterval is how often a Role that lacks only the rule for the watch is tried again.
	ruleInterval = 5 * time.Minute
	// suspicionDelay gathers the signs of one deletion.
	suspicionDelay = 100 * time.Millisecond
	requestTimeout = 10 * time.Second
)

// Options configure a Tracker.
type Options struct {
	Config  *config.Config
	Owner   marks.Owner
	Remote  *cluster.Remote
	Anchors *anchor.Anchors
	Events  *events.Recorder
	// Node returns the Node as the host has it, or nil.
	Node func() *corev1.Node
}

// Tracker follows the deletion of remote namespaces. Its keys are their names.
type Tracker struct {
	options  Options
	queue    queue.Queue[string]
	onChange []func()

	// mu guards the rest.
	mu        sync.RWMutex
	deletions map[string]Deletion
	// unwatched are the scopes whose watch the remote does not allow.
	unwatched sets.Set[string]
}

// New returns a Tracker. Call it before the anchors start.
func New(o Options) *Tracker {
	t := &Tracker{
		options: o, queue: queue.New(func(string) queue.Flow { return queue.Flow{} }),
		deletions: map[string]Deletion{}, unwatched: sets.New[string](),
	}
	o.Anchors.OnChange(func(a *corev1.ConfigMap, gone bool) {
		if gone {
			t.Suspect(a.Namespace)
		}
	})
	return t
}

// OnChange adds a function that is called when Of has a new answer. Call it before Run.
func (t *Tracker) OnChange(f func()) { t.onChange = append(t.onChange, f) }

// Of returns what is known of a namespace's deletion, which for most is nothing.
func (t *Tracker) Of(namespace string) Deletion {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.deletions[namespace]
}

// TakesRights reports whether farnode's rights in a namespace are likely to go with it.
func (t *Tracker) TakesRights(namespace string) bool {
	return t.options.Remote.Scope(namespace) != metav1.NamespaceAll || t.options.Remote.Account().Namespace == namespace
}

// Check returns a fault if no new copy may go to a namespace. That holds for as long as the Node lists it,
// or the next term could take a new copy for one that went with the old namespace.
func (t *Tracker) Check(namespace string) error {
	if t.Of(namespace).Stage < Seen && !storedOn(t.options.Node()).HasNamespace(namespace) {
		return nil
	}
	return t.Missing(namespace)
}

// Missing is the fault of new work for a namespace that has been deleted.
func (t *Tracker) Missing(namespace string) error {
	return fault.Wait(fault.MissingNamespace, "namespace %q on remote %q has been deleted; this goes there once it has been made again",
		namespace, t.options.Remote.Name)
}

// Recall takes up what an earlier term left on the Node.
func (t *Tracker) Recall(node *corev1.Node) {
	for _, stored := range storedOn(node).Namespaces {
		if slices.Contains(t.options.Remote.Scopes(), t.options.Remote.Scope(stored.Name)) {
			t.note(stored.Name, Deletion{Stage: Seen, resources: stored.Resources}, 0)
		}
	}
}

// Suspect is told that somebody has deleted an object of farnode's. That is the first sign where the namespace cannot be watched.
func (t *Tracker) Suspect(namespace string) {
	t.mu.RLock()
	isOnlySign := t.unwatched.Has(t.options.Remote.Scope(namespace))
	t.mu.RUnlock()
	if isOnlySign {
		t.note(namespace, Deletion{Stage: Suspected, resources: t.resourcesIn(namespace)}, suspicionDelay)
	}
}

// note has the remote asked about a namespace, unless more is known of it already.
func (t *Tracker) note(namespace string, sign Deletion, delay time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.deletions[namespace].Stage < sign.Stage {
		t.deletions[namespace] = sign
		t.queue.AddAfter(namespace, delay)
	}
}

// Run works until ctx ends.
func (t *Tracker) Run(ctx context.Context, log logrus.FieldLogger) {
	var watches sync.WaitGroup
	defer watches.Wait()
	for _, scope := range t.options.Remote.Scopes() {
		watches.Go(func() { t.watch(ctx, scope) })
	}
	t.queue.Run(ctx, log, 2, func(ctx context.Context, namespace string) error {
		t.ask(ctx, namespace)
		return nil
	})
}

// Depth returns how many namespaces wait for a worker.
func (t *Tracker) Depth() int { return t.queue.Len() }

func (t *Tracker) watch(ctx context.Context, scope string) {
	for ctx.Err() == nil {
		began := time.Now()
		t.setUnwatched(scope, false)
		err := t.options.Remote.WatchTerminating(ctx, scope, func(namespace string) {
			if scope != metav1.NamespaceAll || t.isUsed(namespace) {
				t.note(namespace, Deletion{Stage: Seen, resources: t.resourcesIn(namespace)}, 0)
			}
		})
		t.setUnwatched(scope, err != nil)
		// While the anchors can be watched, the Role lacks only this rule, and is asked seldom.
		_ = wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
			if apierrors.IsForbidden(err) && t.options.Anchors.State(scope).Synced() {
				return time.Since(began) >= ruleInterval, nil
			}
			return time.Since(began) >= pollInterval, nil
		})
	}
}

func (t *Tracker) setUnwatched(scope string, unwatched bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if unwatched {
		t.unwatched.Insert(scope)
	} else {
		t.unwatched.Delete(scope)
	}
}

// isUsed tells, under a ClusterRole, farnode's namespaces from those of the remote's other users.
func (t *Tracker) isUsed(namespace string) bool {
	return t.options.Anchors.ForNamespace(namespace) != nil || t.options.Remote.Account().Namespace == namespace
}

// ask has the remote confirm a sign, or say what has become of a deleted namespace. An outage changes nothing.
func (t *Tracker) ask(ctx context.Context, namespace string) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	state, err := t.options.Remote.NamespaceState(ctx, namespace)
	if err != nil {
		t.queue.AddAfter(namespace, pollInterval)
		return
	}
	isOnDemand := t.options.Remote.Scope(namespace) == metav1.NamespaceAll || t.options.Config.Remote.CreateNamespaces
	last, next := t.update(namespace, state, use{isOnDemand: isOnDemand, keepsRights: !t.TakesRights(namespace)})
	if next.Stage != InUse {
		t.queue.AddAfter(namespace, pollInterval)
	}
	if node := t.options.Node(); node != nil && next.IsDeleted() {
		t.options.Events.Warn(node, fault.NamespaceDeleted, deletedMessage(namespace))
	}
	if onlySuspected := last.Stage == Suspected && next.Stage == InUse; last.Stage != next.Stage && !onlySuspected {
		for _, f := range t.onChange {
			f()
		}
	}
}

func (t *Tracker) update(namespace string, state cluster.NamespaceState, u use) (last, next Deletion) {
	t.mu.Lock()
	defer t.mu.Unlock()
	last = t.deletions[namespace]
	next = last.after(state, u, time.Now())
	if t.deletions[namespace] = next; next.Stage == InUse {
		delete(t.deletions, namespace)
	}
	return last, next
}
