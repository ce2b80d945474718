package namespaces

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// This file says what the Node shows.

// ErrDeleted is in the cause for which the remote cannot be used, if that is the deletion of a namespace.
var ErrDeleted = errors.New("farnode's account or Role went with a deleted namespace")

// Report is what the Node says of the remote's namespaces. It is zero while all is well.
type Report struct {
	// Reason and Message are those of the condition marks.RemoteNamespaceReady.
	Reason, Message string
	// Annotation is for marks.DeletedNamespacesAnnotation.
	Annotation string
}

// Report also names the namespaces that turn farnode away while others do not, since it may have been down when they were deleted.
func (t *Tracker) Report() (r Report) {
	t.mu.RLock()
	deletions := maps.Clone(t.deletions)
	t.mu.RUnlock()
	var stored marks.InUse
	var sentences []string
	for _, name := range slices.Sorted(maps.Keys(deletions)) {
		if d := deletions[name]; d.Stage >= Seen {
			stored.Namespaces = append(stored.Namespaces, marks.NamespaceInUse{Name: name, Resources: d.resources})
			sentences = append(sentences, t.describe(name, d))
		}
	}
	if len(sentences) > 0 {
		return Report{Reason: string(fault.NamespaceDeleted), Message: strings.Join(sentences, "\n"), Annotation: stored.String()}
	}
	scopes := t.options.Remote.Scopes()
	for _, name := range scopes {
		if apierrors.IsForbidden(t.options.Anchors.State(name).Err) {
			sentences = append(sentences, fmt.Sprintf("farnode has no Role in namespace %q on the remote; farnode doctor prints it. %s",
				name, t.remedy(name, t.resourcesIn(name))))
		}
	}
	if len(sentences) == 0 || len(sentences) == len(scopes) {
		return Report{}
	}
	return Report{Reason: "Forbidden", Message: strings.Join(sentences, "\n")}
}

func deletedMessage(namespace string) string {
	return fmt.Sprintf("namespace %q has been deleted on the remote, and the work in it is lost", namespace)
}

func (t *Tracker) describe(namespace string, d Deletion) string {
	if d.Stage != ShutOut {
		return deletedMessage(namespace)
	}
	return fmt.Sprintf("%s. farnode's rights went with it: make it again, and run farnode join %s --remote-context CONTEXT. %s",
		deletedMessage(namespace), t.options.Remote.Name, t.remedy(namespace, d.resources))
}

// remedy gives a command that takes farnode's finalizer off this node's copies, and leaves all others.
func (t *Tracker) remedy(namespace string, resources []string) string {
	return fmt.Sprintf("If namespace %[1]s is stuck Terminating, the remote's owner frees it with: "+
		"kubectl get %[2]s -n %[1]s -l %[3]s=%[4]s -o yaml | grep -vx ' *- %[5]s' | kubectl replace -f -",
		namespace, strings.Join(append([]string{"pods"}, resources...), ","), marks.OwnerLabel, t.options.Owner.ID(), marks.Finalizer)
}

// Explain adds to the error of a probe what a 401 or a 403 most likely means. Their own words do not tell.
func (t *Tracker) Explain(cause error) error {
	// held is the namespace whose deletion would have this effect.
	var held, otherwise string
	account, scopes := t.options.Remote.Account().Namespace, t.options.Config.Remote.Scopes()
	switch {
	case apierrors.IsUnauthorized(cause):
		held, otherwise = account, "the token has expired or was revoked, or its account was deleted, perhaps with its namespace"
	case apierrors.IsForbidden(cause):
		held, otherwise = scopes[0], "farnode's Role or its binding is missing, or was deleted, perhaps with its namespace"
	default:
		return cause
	}
	if d := t.Of(held); d.Stage >= Seen {
		d.Stage = ShutOut
		return fmt.Errorf("%w: %s", ErrDeleted, t.describe(held, d))
	}
	if held == "" || !slices.Contains(scopes, held) {
		return fmt.Errorf("%w; %s", cause, otherwise)
	}
	return fmt.Errorf("%w; %s. %s", cause, otherwise, t.remedy(held, t.resourcesIn(held)))
}

// resourcesIn returns the custom resources that the Node says were sent to a namespace.
func (t *Tracker) resourcesIn(namespace string) (resources []string) {
	node := t.options.Node()
	if node == nil {
		return nil
	}
	inUse := marks.InUseOf(node)
	for _, kind := range inUse.Kinds {
		wasSent := func(n marks.NamespaceInUse) bool {
			return n.Name == namespace && slices.Contains(n.Resources, kind.Resource)
		}
		if slices.ContainsFunc(inUse.Namespaces, wasSent) && !slices.Contains(resources, kind.Resource) {
			resources = append(resources, kind.Resource)
		}
	}
	return resources
}

// storedOn takes nil for a Node that is not known.
func storedOn(node *corev1.Node) (stored marks.InUse) {
	if node == nil || node.Annotations[marks.DeletedNamespacesAnnotation] == "" {
		return stored
	}
	if json.Unmarshal([]byte(node.Annotations[marks.DeletedNamespacesAnnotation]), &stored) != nil {
		return marks.InUse{}
	}
	return stored
}
