package bridge

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/controller/namespaces"
	"github.com/farnode/farnode/provider/internal/controller/untaken"
)

// wireUntaken explains the waits of the work that no node takes.
func (b *bridge) wireUntaken(t *term, c *config.Config) *untaken.Controller {
	catalog := b.resolved.Catalog
	explainer := untaken.New(untaken.Options{
		Config: c, Host: b.host, Followed: t.hostResources, Known: catalog.Definitions(catalog.Names()), NamespaceLabels: b.namespaceLabels,
	})
	t.add("Untaken", explainer)
	return explainer
}

// wireNamespaces follows the deletion of the remote's namespaces.
func (b *bridge) wireNamespaces(t *term, c *config.Config) *namespaces.Tracker {
	tracker := namespaces.New(namespaces.Options{
		Config: c, Owner: b.owner, Remote: b.remote, Anchors: t.anchors, Events: t.events,
		Node: func() *corev1.Node { return t.node.Object() },
	})
	t.add("Namespace", tracker)
	return tracker
}
