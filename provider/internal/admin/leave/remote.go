package leave

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/internal/admin/crds"
	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// access is the remote as farnode and as the user see it. One of them may be nil.
type access struct{ farnode, user *cluster.Remote }

// reachRemote returns an error unless all that is on the remote can be removed.
func (l *Leave) reachRemote(ctx context.Context) (a access, err error) {
	if a.farnode, err = l.AsFarnode(ctx); err != nil {
		a.farnode = nil
		if l.Own == nil {
			return a, fmt.Errorf("%w; give --remote-context", err)
		}
	}
	if a.user, err = l.userAtTheRightCluster(ctx); err != nil {
		return a, err
	}
	remote := cmp.Or(a.user, a.farnode)
	anchors, err := l.anchors(ctx, remote, l.Owner.Labels(anchor.Kind))
	for _, found := range anchors {
		for resource := range found.Data {
			plural, group, isCustom := strings.Cut(resource, ".")
			if !isCustom || slices.ContainsFunc(l.Known, func(d *kinds.Definition) bool { return d.Resource.String() == resource }) {
				continue
			}
			if served, err := (crds.Kind{{Resource: kinds.Resource{Group: group, Plural: plural}}}).ServedBy(ctx, &remote.Clients); err != nil || len(served) > 0 {
				return a, cmp.Or(err, fmt.Errorf("the node has sent %s there, which may still run; give their definition with --plugin-dir", resource))
			}
		}
	}
	return a, err
}

// userAtTheRightCluster wants a sign that the user's context is the node's remote. At any other, all would seem clean.
func (l *Leave) userAtTheRightCluster(ctx context.Context) (*cluster.Remote, error) {
	user, err := l.AsUser()
	if user == nil {
		return nil, err
	}
	if stored, err := l.Credentials(ctx); err == nil && stored.Host == l.Own.Host ||
		l.node != nil && strings.HasSuffix(l.node.Annotations[marks.RemoteAnnotation], user.Fingerprint()) || l.Recall(ctx, l.Own) == nil {
		return user, nil
	}
	anchors, err := l.anchors(ctx, user, l.Owner.Labels(anchor.Kind))
	if err == nil && len(anchors) == 0 {
		err = errors.New("--remote-context leads to a cluster or namespace with no trace of the node")
	}
	return user, err
}

// anchors looks in every namespace if it may, since the config may have named others once.
func (l *Leave) anchors(ctx context.Context, remote *cluster.Remote, selector labels.Set) (all []corev1.ConfigMap, err error) {
	for _, scopes := range [][]string{{metav1.NamespaceAll}, remote.Scopes()} {
		for _, scope := range scopes {
			var list *corev1.ConfigMapList
			if list, err = remote.Core.CoreV1().ConfigMaps(scope).List(ctx, metav1.ListOptions{LabelSelector: selector.String()}); err != nil {
				break
			}
			all = append(all, list.Items...)
		}
		if !apierrors.IsForbidden(err) {
			break
		}
	}
	return all, err
}

func (l *Leave) cleanRemote(ctx context.Context, a access) error {
	// The user may have rights that farnode has lost with a plugin or a namespace, and the other way round.
	err := l.sweepAll(ctx, cmp.Or(a.user, a.farnode))
	if apierrors.IsForbidden(err) && a.user != nil && a.farnode != nil {
		err = l.sweepAll(ctx, a.farnode)
	}
	if err != nil {
		return err
	}
	l.say("remote: removed the copies and their finalizers")
	if a.user != nil {
		return l.removeAccount(ctx, a.user)
	}
	var names []string
	for _, object := range l.Remote(rbac.Remote(&l.Config, nil)) {
		names = append(names, object.String())
	}
	l.say("remote: farnode's account is left to its owner. If join made it, it is: %s", strings.Join(names, ", "))
	return nil
}

func (l *Leave) sweepAll(ctx context.Context, remote *cluster.Remote) error {
	anchors, err := l.anchors(ctx, remote, l.Owner.Labels(anchor.Kind))
	if err != nil {
		return fmt.Errorf("listing ConfigMaps: %w", err)
	}
	scopes := slices.Clone(remote.Scopes())
	for _, a := range anchors {
		if scopes[0] != metav1.NamespaceAll && !slices.Contains(scopes, a.Namespace) {
			scopes = append(scopes, a.Namespace)
		}
	}
	// The right to a kind may never have been granted, or have gone with its plugin. join lets that go only once its jobs have ended.
	optional := slices.DeleteFunc(slices.Clone(l.Known), func(d *kinds.Definition) bool {
		return slices.Contains(l.Definitions, d) && slices.ContainsFunc(anchors, func(a corev1.ConfigMap) bool { return anchor.Lists(&a, d.Resource.String()) })
	})
	for _, scope := range scopes {
		if err := l.sweep(ctx, remote, scope, optional); err != nil {
			return err
		}
	}
	return nil
}

func (l *Leave) removeAccount(ctx context.Context, user *cluster.Remote) error {
	objects, err := l.OnRemote(ctx, user)
	if err != nil {
		return err
	}
	others, err := l.anchors(ctx, user, labels.Set{marks.KindLabel: strings.ToLower(anchor.Kind)})
	if err != nil {
		return fmt.Errorf("listing ConfigMaps: %w", err)
	}
	// An account that names no host may serve another's node of this name too.
	shared := slices.ContainsFunc(others, func(a corev1.ConfigMap) bool {
		return a.Annotations[marks.NodeAnnotation] == l.Owner.Node && (user.Scopes()[0] == metav1.NamespaceAll || slices.Contains(user.Scopes(), a.Namespace))
	})
	outcome := "has no account " + l.Account().String() + " of this node's"
	for _, object := range objects {
		if outcome = "removed the account " + l.Account().String() + " and its rights"; shared && object.GetAnnotations()[marks.HostClusterAnnotation] == "" {
			outcome = "kept the account " + l.Account().String() + ", which another host's node of this name may use"
		} else if err := object.Delete(ctx, user.Dynamic); err != nil {
			return err
		}
	}
	l.say("remote: %s", outcome)
	var names []string
	for _, namespace := range l.RemoteNamespaces() {
		names = append(names, namespace.GetName())
	}
	// Those of remote.createNamespaces. A user who may not list namespaces could not have let farnode make any.
	if list, err := user.Core.CoreV1().Namespaces().List(ctx, metav1.ListOptions{LabelSelector: l.Owner.Labels("Namespace").String()}); err == nil {
		for _, namespace := range list.Items {
			names = append(names, namespace.Name)
		}
	}
	for _, name := range names {
		if err := l.removeNamespace(ctx, &user.Clients, "remote", name); err != nil {
			return err
		}
	}
	return nil
}
