package join

import (
	"context"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/marks"
)

// remoteRules returns what the config needs, and what work of an earlier one does.
func (j *Join) remoteRules(ctx context.Context, remote *cluster.Remote) ([]rbac.Rule, error) {
	former, err := j.formerToGrant(ctx, remote)
	if err != nil {
		return nil, err
	}
	rules := rbac.Remote(&j.Config, j.Definitions)
	for _, r := range former.RemoteRules(j.Settings) {
		// A user who cannot grant these may still move the node.
		r.Optional, r.Why = true, "the work in "+r.Namespace
		rules = append(rules, r)
	}
	return rules, nil
}

// formerToGrant leaves out each namespace that has gone, and each that the node never had:
// farnode writes what says that one is in use, and must not get into another by that.
func (j *Join) formerToGrant(ctx context.Context, remote *cluster.Remote) (install.Former, error) {
	if j.Host == nil {
		return j.formerWithoutHost(ctx, remote)
	}
	former := install.Former{Definitions: j.former.Definitions}
	if len(j.former.Namespaces) == 0 {
		return former, nil
	}
	have, err := j.OnRemote(ctx, remote)
	if err != nil {
		return former, err
	}
	for _, name := range j.former.Namespaces {
		if !install.InScope(j.oldSettings().Config.Remote.Scopes(), name) && !hasRoleIn(have, j.Account().Name, name) {
			continue
		}
		namespace, err := remote.Core.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err), err == nil && namespace.DeletionTimestamp != nil:
		case err == nil, apierrors.IsForbidden(err):
			former.Namespaces = append(former.Namespaces, name)
		default:
			return former, fmt.Errorf("reading namespace %q: %w", name, err)
		}
	}
	return former, nil
}

// hasRoleIn goes by a role or its binding, neither of which farnode can make.
func hasRoleIn(have []install.Object, account, namespace string) bool {
	return slices.ContainsFunc(have, func(o install.Object) bool {
		isOwnRole := o.Resource().Group == rbacv1.GroupName && o.GetName() == account
		return isOwnRole && install.InScope([]string{o.GetNamespace()}, namespace)
	})
}

func isBinding(o install.Object) bool { return strings.HasSuffix(o.GetKind(), "RoleBinding") }

// formerWithoutHost is for --remote-only. It keeps the kinds that the account has rules for, and that an anchor lists.
func (j *Join) formerWithoutHost(ctx context.Context, remote *cluster.Remote) (former install.Former, err error) {
	have, err := j.OnRemote(ctx, remote)
	if err != nil && !apierrors.IsForbidden(err) {
		return former, err
	}
	if len(have) == 0 {
		return former, nil
	}
	var sent marks.InUse
	for _, scope := range remote.Scopes() {
		anchors := metav1.ListOptions{LabelSelector: marks.KindLabel + "=" + strings.ToLower(anchor.Kind)}
		list, err := remote.Core.CoreV1().ConfigMaps(scope).List(ctx, anchors)
		if err != nil {
			return former, fmt.Errorf("listing ConfigMaps: %w", err)
		}
		for _, a := range list.Items {
			for _, d := range j.Known {
				listed := a.Annotations[marks.NodeAnnotation] == j.Owner.Node && anchor.Lists(&a, d.Resource.String())
				if listed && install.HasRuleFor(have, d.Resource.Group, d.Resource.Plural) {
					sent = withUse(sent, nil, d)
				}
			}
		}
	}
	return j.Former(sent), nil
}

// keepFormerAccount leaves in a binding the account that the node had in another namespace, which old pods may still use.
func (j *Join) keepFormerAccount(ctx context.Context, remote *cluster.Remote, binding install.Object) error {
	live, err := binding.Live(ctx, remote.Dynamic)
	if !live.Exists() {
		return err
	}
	subjects, _, _ := unstructured.NestedSlice(binding.Object, "subjects")
	liveSubjects, _, _ := unstructured.NestedSlice(live.Object, "subjects")
	for _, item := range liveSubjects {
		subject, _ := item.(map[string]any)
		isNamesake := subject["kind"] == rbacv1.ServiceAccountKind && subject["name"] == j.Account().Name
		if isNamesake && subject["namespace"] != j.Account().Namespace {
			subjects = append(subjects, item)
		}
	}
	return unstructured.SetNestedSlice(binding.Object, subjects, "subjects")
}

// revoke takes from the remote what neither the config nor any work needs: rules, roles, and the account of a former namespace.
func (j *Join) revoke(ctx context.Context) error {
	remote, err := j.AsUser()
	if err != nil {
		return err
	}
	have, err := j.OnRemote(ctx, remote)
	if err != nil {
		return err
	}
	have = slices.DeleteFunc(have, j.outlastsJoin)
	if at := slices.IndexFunc(have, func(o install.Object) bool { return o.Resource().Group != rbacv1.GroupName }); at >= 0 {
		if err := j.awaitNewAccount(ctx); err != nil {
			j.say("remote: kept the former %s and its rights, as %v; join again to remove them", have[at], err)
			return ctx.Err()
		}
	}
	wanted, err := j.remoteRules(ctx, remote)
	if err != nil {
		return err
	}
	if err := j.grantWhatUserHolds(ctx, remote, wanted, false); err != nil {
		return err
	}
	return j.remove(ctx, "remote", &remote.Clients, without(have, j.Remote(wanted)))
}

// outlastsJoin picks the node's objects on the remote that only leave removes.
func (j *Join) outlastsJoin(o install.Object) bool {
	if o.Resource().Group == rbacv1.GroupName {
		// What doctor printed may hold rules that this user cannot grant.
		return o.GetName() != j.Account().Name
	}
	// The rest are accounts and their tokens.
	return o.GetNamespace() == j.Account().Namespace || o.HostCluster() == ""
}

func (j *Join) awaitNewAccount(ctx context.Context) error {
	credentials, err := j.Credentials(ctx)
	if err != nil {
		return err
	}
	d, err := j.deployment(ctx)
	if err != nil {
		return err
	}
	return install.AwaitToken(ctx, j.Host, d, credentials.BearerToken, j.Wait)
}
