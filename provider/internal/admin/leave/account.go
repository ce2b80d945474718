package leave

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/marks"
)

// removeAccount removes what join made on the remote.
func (l *Leave) removeAccount(ctx context.Context, user *cluster.Remote) error {
	objects, err := l.OnRemote(ctx, user)
	if err != nil {
		return err
	}
	others, err := l.anchors(ctx, user, labels.Set{marks.KindLabel: strings.ToLower(anchor.Kind)})
	if err != nil {
		return fmt.Errorf("listing ConfigMaps: %w", err)
	}
	namesake := hasNamesake(others, l.Owner.Node, user.Scopes())
	account := l.Account().String()
	outcome := "has no account " + account + " of this node's"
	for _, object := range objects {
		// An account that names no host may serve another host's node of this name too.
		if namesake && object.HostCluster() == "" {
			outcome = "kept the account " + account + ", which another host's node of this name may use"
			continue
		}
		if err := object.Delete(ctx, user.Dynamic); err != nil {
			return err
		}
		outcome = "removed the account " + account + " and its rights"
	}
	l.say("remote: %s", outcome)
	return l.removeRemoteNamespaces(ctx, user)
}

// hasNamesake reports whether a node of this name still has an anchor in the scopes, after this node's have gone.
func hasNamesake(anchors []corev1.ConfigMap, node string, scopes []string) bool {
	return slices.ContainsFunc(anchors, func(a corev1.ConfigMap) bool {
		return a.Annotations[marks.NodeAnnotation] == node && install.InScope(scopes, a.Namespace)
	})
}

func (l *Leave) removeRemoteNamespaces(ctx context.Context, user *cluster.Remote) error {
	names := slices.Clone(l.FormerNamespaces)
	for _, namespace := range l.RemoteNamespaces() {
		names = append(names, namespace.GetName())
	}
	// These are from remote.createNamespaces. A user who may not list namespaces could not have let farnode make any.
	created := metav1.ListOptions{LabelSelector: l.Owner.Labels("Namespace").String()}
	if list, err := user.Core.CoreV1().Namespaces().List(ctx, created); err == nil {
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
