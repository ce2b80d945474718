package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/kubernetes"

	"github.com/farnode/farnode/provider/internal/admin/crds"
	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/marks"
)

func checkHostRights(ctx context.Context, d *Doctor) []Finding {
	wanted := append(rbac.Host(&d.Config, d.OwnNamespace(), d.Definitions), rbac.HostKindsOff(d.Known, d.Definitions)...)
	if d.Config.Logs.Export.Endpoint == "" {
		positions := rbac.LogPositions(d.Config.NodeName).ResourceNames
		wanted = slices.DeleteFunc(wanted, func(r rbac.Rule) bool { return slices.Equal(r.ResourceNames, positions) })
	}
	return d.reviewHost(ctx, d.excuseIdlePlugins(ctx, wanted))
}

// excuseIdlePlugins leaves their rules among the wanted ones, but as rules that no job waits for.
func (d *Doctor) excuseIdlePlugins(ctx context.Context, wanted []rbac.Rule) []rbac.Rule {
	idle := d.idlePlugins(ctx)
	for i := range wanted {
		if idle.Has(wanted[i].Plugin) {
			wanted[i].Plugin = ""
		}
	}
	return wanted
}

// idlePlugins are on only because all are, and the host has none of their kinds.
func (d *Doctor) idlePlugins(ctx context.Context) sets.Set[string] {
	all, inUse := sets.New[string](), sets.New[string]()
	for _, kind := range crds.Kinds(d.Definitions) {
		plugin := kind[0].Plugin
		all.Insert(plugin)
		if d.asksFor(plugin) {
			inUse.Insert(plugin)
		} else if served, err := kind.ServedBy(ctx, &d.Host.Clients); err != nil || len(served) > 0 {
			inUse.Insert(plugin)
		}
	}
	return all.Difference(inUse)
}

// asksFor is false for a plugin that is on only because all are.
func (d *Doctor) asksFor(plugin string) bool {
	return d.Config.EnabledPlugins != nil || len(d.Config.RoutesFor(plugin)) > 0
}

// reviewHost reviews farnode's account, or the user's own for a farnode that runs outside the host.
func (d *Doctor) reviewHost(ctx context.Context, wanted []rbac.Rule) []Finding {
	if d.Installed == nil {
		return reviewSelf(ctx, d.Host.Core, "host", d.Owner, wanted)
	}
	account := types.NamespacedName{Namespace: d.Namespace, Name: d.Installed.Deployment.Spec.Template.Spec.ServiceAccountName}
	_, missing, err := rbac.Account(d.Host.Core, account).Split(ctx, wanted)
	if err != nil {
		return []Finding{notChecked(err)}
	}
	return []Finding{judgeRights("host", d.Owner, install.Subject(account), missing)}
}

// checkRemoteRights asks for no rule for a kind that the remote does not have.
func checkRemoteRights(ctx context.Context, d *Doctor) []Finding {
	if d.remote == nil {
		return []Finding{skip("the remote cannot be asked with farnode's credentials")}
	}
	return reviewSelf(ctx, d.remote.Core, "remote", d.Owner, d.excuseIdlePlugins(ctx, rbac.Remote(&d.Config, d.remoteKinds)))
}

func reviewSelf(ctx context.Context, client kubernetes.Interface, side string, owner marks.Owner, wanted []rbac.Rule) []Finding {
	_, missing, err := rbac.Self(client).Split(ctx, wanted)
	if err != nil {
		return []Finding{notChecked(err)}
	}
	var subject rbacv1.Subject
	if len(missing) > 0 {
		subject = whoAmI(ctx, client)
	}
	return []Finding{judgeRights(side, owner, subject, missing)}
}

// whoAmI returns a name for the user to replace if the cluster does not say.
func whoAmI(ctx context.Context, client kubernetes.Interface) rbacv1.Subject {
	user := "FARNODE-USER"
	review, err := client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err == nil {
		user = review.Status.UserInfo.Username
	}
	if namespace, name, err := serviceaccount.SplitUsername(user); err == nil {
		return install.Subject(types.NamespacedName{Namespace: namespace, Name: name})
	}
	return rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user}
}

// judgeRights takes "host" or "remote" as its side.
func judgeRights(side string, owner marks.Owner, subject rbacv1.Subject, missing []rbac.Rule) Finding {
	if len(missing) == 0 {
		return ok("farnode has all that its settings need")
	}
	var lacks []string
	for _, r := range missing {
		if !slices.Contains(lacks, r.String()) {
			lacks = append(lacks, r.String())
		}
	}
	finding := warn("farnode may not "+install.FirstFew(lacks), "apply this on the "+side)
	stopsWorkloads := func(r rbac.Rule) bool { return !r.Optional || r.Plugin != "" }
	if slices.ContainsFunc(missing, stopsWorkloads) {
		finding.Result = Fail
	}
	if plugins := rbac.Plugins(missing); len(plugins) > 0 {
		finding.Detail += ". That holds up the jobs of the plugins " + strings.Join(plugins, ", ")
		finding.Fix = "leave out of enabledPlugins those that you do not use, or " + finding.Fix
	}
	if side == "host" && slices.ContainsFunc(missing, readsNetworkPolicies) {
		finding.Detail += ". It cannot tell which NetworkPolicies apply, so new work waits, and running work goes on without them"
		finding.Fix = "set networkPolicies.ignore in its config, or " + finding.Fix
	}
	if slices.ContainsFunc(missing, isForBudgets) {
		finding.Detail += ". A drain on the remote ignores the host's PodDisruptionBudgets"
	}
	// The name follows the rules, so that applying this takes nothing from an earlier fix.
	name := install.Name(owner.Node) + "-" + marks.Digest(6, fmt.Sprint(missing))
	meta := metav1.ObjectMeta{Name: name, Labels: install.Labels(owner.Node)}
	if side == "remote" {
		// This lets leave tell it from another host's.
		meta.Annotations = map[string]string{marks.HostClusterAnnotation: string(owner.Host)}
	}
	var text strings.Builder
	_ = install.Print(&text, install.Grant(meta, subject, missing)...) // a Builder does not fail
	finding.YAML = text.String()
	return finding
}

func isForBudgets(r rbac.Rule) bool { return slices.Contains(r.Resources, marks.BudgetResource) }

func readsNetworkPolicies(r rbac.Rule) bool { return slices.Contains(r.Resources, "networkpolicies") }
