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

// access is the remote as farnode and as the user see it. Each is nil unless it answers, and is known to be the node's remote.
type access struct{ farnode, user *cluster.Remote }

func (l *Leave) reachRemote(ctx context.Context) (a access, err error) {
	farnode, err := l.AsFarnode(ctx)
	if err == nil {
		a.farnode = farnode
	} else if l.UserCredentials == nil {
		return a, fmt.Errorf("%w; give --remote-context", err)
	}
	user, err := l.verifiedUser(ctx)
	if err != nil {
		return a, err
	}
	a.user = user
	return a, nil
}

// checkCleanable returns an error unless all that is on the remote can be removed.
func (l *Leave) checkCleanable(ctx context.Context, a access) error {
	remote := cmp.Or(a.user, a.farnode)
	anchors, err := l.anchors(ctx, remote, l.Owner.Labels(anchor.Kind))
	if err != nil {
		return err
	}
	for _, resource := range unknownKinds(anchors, l.Known) {
		served, err := crds.Kind{{Resource: resource}}.ServedBy(ctx, &remote.Clients)
		if err != nil {
			return err
		}
		if len(served) > 0 {
			return fmt.Errorf("the node has sent %s there, which may still run; give their definition with --plugin-dir", resource)
		}
	}
	return nil
}

// unknownKinds returns the custom resources that the anchors list, and that no definition describes.
func unknownKinds(anchors []corev1.ConfigMap, known []*kinds.Definition) (unknown []kinds.Resource) {
	for _, a := range anchors {
		for name := range a.Data {
			plural, group, isCustom := strings.Cut(name, ".")
			if isCustom && !slices.ContainsFunc(known, func(d *kinds.Definition) bool { return d.Resource.String() == name }) {
				unknown = append(unknown, kinds.Resource{Group: group, Plural: plural})
			}
		}
	}
	return unknown
}

// verifiedUser wants a sign that the user's context is the node's remote. At any other, all would seem clean.
func (l *Leave) verifiedUser(ctx context.Context) (*cluster.Remote, error) {
	user, err := l.AsUser()
	if user == nil {
		return nil, err
	}
	stored, err := l.Credentials(ctx)
	sameAddress := err == nil && stored.Host == l.UserCredentials.Host
	sameFingerprint := l.node != nil && strings.HasSuffix(l.node.Annotations[marks.RemoteAnnotation], user.Fingerprint())
	if sameAddress || sameFingerprint {
		return user, nil
	}
	if l.UseIfSameRemote(ctx, l.UserCredentials) == nil {
		return user, nil
	}
	anchors, err := l.anchors(ctx, user, l.Owner.Labels(anchor.Kind))
	if err == nil && len(anchors) == 0 {
		err = errors.New("--remote-context leads to a cluster or namespace with no trace of the node")
	}
	return user, err
}

// anchors looks in every namespace if it may, since the config may have named others once.
func (l *Leave) anchors(ctx context.Context, remote *cluster.Remote, selector labels.Set) ([]corev1.ConfigMap, error) {
	listIn := func(namespaces ...string) (all []corev1.ConfigMap, err error) {
		for _, namespace := range namespaces {
			list, err := remote.Core.CoreV1().ConfigMaps(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
			if err != nil {
				return nil, err
			}
			all = append(all, list.Items...)
		}
		return all, nil
	}
	all, err := listIn(metav1.NamespaceAll)
	if !apierrors.IsForbidden(err) {
		return all, err
	}
	if all, err = listIn(remote.Scopes()...); err != nil {
		return nil, err
	}
	// These may have gone back to their owner.
	for _, namespace := range slices.Concat(l.FormerNamespaces, l.Former(l.inUse).Namespaces) {
		more, err := listIn(namespace)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		all = append(all, more...)
	}
	return all, nil
}

func (l *Leave) cleanRemote(ctx context.Context, a access) error {
	// The user may have permissions that farnode has lost with a plugin or a namespace, and the other way round.
	err := l.sweepAll(ctx, cmp.Or(a.user, a.farnode))
	if hasBoth := a.user != nil && a.farnode != nil; hasBoth && apierrors.IsForbidden(err) {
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
	for _, object := range l.RemoteWithoutToken(rbac.Remote(&l.Config, nil)) {
		names = append(names, object.String())
	}
	l.say("remote: farnode's account is left to its owner. If join made it, it is: %s", strings.Join(names, ", "))
	return nil
}
