package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
)

// errAbsent says that the remote surely lacks a target. Any other error of a lookup leaves that open.
var errAbsent = errors.New("it does not exist")

// lookup finds targets with the rights of one borrowed namespace.
type lookup struct {
	*Doctor
	// readers are the remote as farnode sees it, and as the user does if that is known.
	readers   []*cluster.Remote
	resources func() ([]*metav1.APIResourceList, error)
	// hostClaims are none if they may not be read.
	hostClaims func() []*corev1.PersistentVolumeClaim
}

func (d *Doctor) newLookup(ctx context.Context) lookup {
	l := lookup{Doctor: d, readers: []*cluster.Remote{d.remote}, resources: sync.OnceValues(d.remote.Core.Discovery().ServerPreferredResources)}
	l.hostClaims = sync.OnceValue(func() []*corev1.PersistentVolumeClaim {
		claims, _ := inventory.List[*corev1.PersistentVolumeClaim](ctx, d.Host.Core.CoreV1().PersistentVolumeClaims(metav1.NamespaceAll).List, "")
		return claims
	})
	if user, err := d.AsUser(); err == nil && user != nil {
		l.readers = append(l.readers, user)
	}
	return l
}

// find returns nil if a target exists for the work in a remote namespace.
func (l lookup) find(ctx context.Context, t target, namespace string) error {
	name := t.name
	if other, own, hasNamespace := strings.Cut(name, "/"); hasNamespace && t.kind == networkKind {
		namespace, name = other, own
	}
	err := l.read(ctx, t.kind, namespace, name)
	switch {
	case err == nil:
		return nil
	case !errors.Is(err, errAbsent):
		return l.tryInPod(ctx, t, namespace, err)
	case t.kind == claimKind && t.hostName != "":
		return l.findDataSource(ctx, t, namespace)
	default:
		return err
	}
}

// read asks only for metadata, so that no Secret's value comes to this machine.
func (l lookup) read(ctx context.Context, kind schema.GroupKind, namespace, name string) error {
	// With an error, the lists are those of the groups that have answered.
	lists, unknown := l.resources()
	isServed := false
	var refusal error
	for _, list := range lists {
		version, _ := schema.ParseGroupVersion(list.GroupVersion) // The client has parsed it before.
		for _, resource := range list.APIResources {
			if inGroup := kind.Group == anyGroup || kind.Group == version.Group; !inGroup || resource.Kind != kind.Kind {
				continue
			}
			err := l.get(ctx, version.WithResource(resource.Name), resource.Namespaced, namespace, name)
			if err == nil {
				return nil
			}
			if isServed = true; !apierrors.IsNotFound(err) {
				refusal = err
			}
		}
	}
	switch {
	case isServed:
		return cmp.Or(refusal, errAbsent)
	case kind == queueKind:
		return errors.New("no object stands for a queue of the remote's scheduler")
	default:
		return cmp.Or(unknown, fmt.Errorf("%w, and the remote has no such kind", errAbsent))
	}
}

func (l lookup) get(ctx context.Context, resource schema.GroupVersionResource, namespaced bool, namespace, name string) (err error) {
	if !namespaced {
		namespace = metav1.NamespaceNone
	}
	for _, reader := range l.readers {
		if _, err = reader.Metadata.Resource(resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{}); !apierrors.IsForbidden(err) {
			break
		}
	}
	return err
}

// tryInPod has the remote's admission look up what may not be read, in a dry run. If that shows nothing, it returns unread.
func (l lookup) tryInPod(ctx context.Context, t target, namespace string, unread error) error {
	pod := l.Trial.pod(l.Owner.Node, namespace, l.Config.Mappings.DefaultServiceAccount, trialSizes[0])
	if l.acceptedCopy != nil {
		pod = l.acceptedCopy.DeepCopy()
		pod.Namespace = namespace
	}
	switch t.kind {
	case accountKind:
		pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount = t.name, ""
	case priorityClassKind:
		pod.Spec.PriorityClassName = t.name
	case runtimeClassKind:
		pod.Spec.RuntimeClassName = &t.name
	default:
		return unread
	}
	return judgeDryRun(t, l.remote.Pods().TryCreate(ctx, pod))
}

// judgeDryRun goes by the words of Kubernetes' admission plugins.
func judgeDryRun(t target, err error) error {
	if err == nil {
		return nil
	}
	says := func(words string) bool { return strings.Contains(err.Error(), words) }
	absent := map[schema.GroupKind]bool{
		accountKind:       fault.LacksAccount(err) && says("not found"),
		priorityClassKind: says("no PriorityClass with name " + t.name + " was found"),
		runtimeClassKind:  says(fmt.Sprintf("RuntimeClass %q not found", t.name)),
	}
	switch {
	case absent[t.kind]:
		return errAbsent
	// These judge a pod only after its account and its classes have been found.
	case fault.ExceedsQuota(err), says("failed quota"), says("violates PodSecurity"):
		return nil
	default:
		return err
	}
}
