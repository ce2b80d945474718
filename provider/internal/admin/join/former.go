package join

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// oldSettings are those that the old pods run with. They are the new ones if there are none to read.
func (j *Join) oldSettings() install.Settings {
	if j.Installed == nil || j.Installed.ConfigErr != nil {
		return j.Settings
	}
	return j.Installed.Settings
}

// findFormer sets j.former and j.unfinished. For as long as the old pods may serve, all of their config counts as in use.
func (j *Join) findFormer(ctx context.Context, oldPodsServe bool) error {
	node, err := inventory.Node(ctx, j.Host, j.Owner.Node)
	if err != nil {
		return err
	}
	inUse, old, next := install.InUseOn(node), j.oldSettings(), j.Settings
	followed := next.KnownWith(inUse)
	onlyOld := slices.DeleteFunc(slices.Clone(old.Known), func(d *kinds.Definition) bool { return install.Defines(followed, d.Resource.String()) })
	next.Known = slices.Concat(followed, onlyOld)
	work, err := inventory.New(j.Host).Of(ctx, &old.Config, next.Known)
	if err != nil {
		return err
	}
	j.unfinished = work.Unfinished()
	if oldPodsServe {
		if err := checkDefined(followed, j.unfinished); err != nil {
			return err
		}
		inUse = withUse(inUse, old.Config.Remote.Scopes(), old.Definitions...)
	}
	// Not every release has kept the Node's list.
	for _, w := range j.unfinished {
		inUse = withUse(inUse, []string{w.Record.RemoteNamespace()}, w.Definition)
	}
	j.former = next.Former(inUse)
	return j.keepOnlyGrantedKinds(ctx)
}

func withUse(inUse marks.InUse, namespaces []string, definitions ...*kinds.Definition) marks.InUse {
	for _, name := range namespaces {
		inUse.Namespaces = append(inUse.Namespaces, marks.NamespaceInUse{Name: name})
	}
	for _, d := range definitions {
		inUse.Kinds = append(inUse.Kinds, marks.KindInUse{Resource: d.Resource.String()})
	}
	return inUse
}

// checkDefined refuses to take away the last definition of a kind that has unfinished work.
func checkDefined(followed []*kinds.Definition, unfinished []inventory.Workload) error {
	for _, w := range unfinished {
		if w.Pod == nil && !install.Defines(followed, w.Definition.Resource.String()) {
			return fmt.Errorf("%s has not ended, and the node has no other definition of its kind; "+
				"keep the file of the plugin %q, and turn it off with --enabled-plugins", w, w.Definition.Plugin)
		}
	}
	return nil
}

// keepOnlyGrantedKinds is needed because farnode writes what says that a kind is in use, and must gain no rule by that.
func (j *Join) keepOnlyGrantedKinds(ctx context.Context) error {
	if len(j.former.Definitions) == 0 {
		return nil
	}
	have, err := install.OnHost(ctx, j.Host, j.Namespace, j.Owner.Node)
	j.former.Definitions = grantedKinds(j.former.Definitions, have)
	return err
}

func grantedKinds(definitions []*kinds.Definition, onHost []install.Object) []*kinds.Definition {
	return slices.DeleteFunc(definitions, func(d *kinds.Definition) bool {
		return d.Resource.Group == "" || !install.HasRuleFor(onHost, d.Resource.Group, d.Resource.Plural+"/status")
	})
}

// dropUnusedKinds follows the rollout, when only work can still need what the config has dropped.
func (j *Join) dropUnusedKinds(ctx context.Context) error {
	hadFormer := len(j.former.Definitions) > 0
	if err := j.findFormer(ctx, false); err != nil || !hadFormer {
		return err
	}
	for _, object := range j.hostPlan().Host() {
		// Only roles and policies name kinds.
		if group := object.Resource().Group; group != rbacv1.GroupName && group != admissionv1.GroupName {
			continue
		}
		if err := object.Apply(ctx, j.Host.Dynamic); err != nil {
			return err
		}
	}
	return nil
}

// removeLeftoverPolicies deletes those of the kinds that have lost their rules. farnode holds no right to do so for a kind that is off.
func (j *Join) removeLeftoverPolicies(ctx context.Context) error {
	names, err := j.Host.LeftoverPolicies(ctx, j.Owner.Node, j.hostPlan().Definitions)
	for _, name := range names {
		err = errors.Join(err, j.Host.RemovePolicy(ctx, name))
	}
	return err
}

// hostPlan is the plan with the kinds that the node follows although they are turned off.
func (j *Join) hostPlan() install.Plan {
	plan := j.Plan
	plan.Definitions = slices.Concat(j.Definitions, j.former.Definitions)
	return plan
}

// rememberNamespaces lets a user who may not look in every namespace find what join has left in those that the config drops.
func (j *Join) rememberNamespaces() {
	names := slices.Clone(j.FormerNamespaces)
	for _, namespace := range (install.Plan{Settings: j.oldSettings()}).RemoteNamespaces() {
		names = append(names, namespace.GetName())
	}
	for _, namespace := range j.RemoteNamespaces() {
		names = slices.DeleteFunc(names, func(name string) bool { return name == namespace.GetName() })
	}
	slices.Sort(names)
	j.FormerNamespaces = slices.Compact(names)
}

// grantTimeout is how long rules that were just granted may take to reach the caches of a busy remote.
const grantTimeout = 30 * time.Second

// checkFormerRights refuses new credentials with which unfinished work of an earlier config could not be followed.
// If it is the stored ones that lack a rule, join takes nothing away, and only warns.
func (j *Join) checkFormerRights(ctx context.Context, remote *cluster.Remote) (err error) {
	if remote == nil || len(j.unfinished) == 0 {
		return nil
	}
	var lacking error
	var timeout time.Duration
	replaces := j.replacesCredentials(ctx)
	if replaces && j.UserCredentials != nil {
		timeout = grantTimeout
	}
	_ = wait.PollUntilContextTimeout(ctx, time.Second, timeout, true, func(context.Context) (bool, error) {
		var missing []rbac.Rule
		_, missing, err = rbac.Self(remote.Core).Split(ctx, j.former.RemoteRules(j.Settings))
		lacking = checkFollowed(missing, j.unfinished)
		return lacking == nil, nil
	})
	switch {
	case err != nil:
		return fmt.Errorf("asking the remote for farnode's rights: %w", err)
	case lacking != nil && replaces:
		return fmt.Errorf("%w; have the remote's owner grant the new account what the old one has there, or wait for that work", lacking)
	case lacking != nil:
		j.say("warning: %v. farnode doctor %s prints the rules", lacking, j.Owner.Node)
	}
	return nil
}

func (j *Join) replacesCredentials(ctx context.Context) bool {
	if j.Installed == nil || j.GivenKubeconfig == nil {
		return false
	}
	stored, err := j.Installed.Kubeconfig(ctx)
	return err == nil && !bytes.Equal(stored, j.GivenKubeconfig)
}

// checkFollowed names a workload whose own copy one of the missing rules is for.
func checkFollowed(missing []rbac.Rule, unfinished []inventory.Workload) error {
	for _, w := range unfinished {
		resource := w.Definition.Resource
		for _, r := range missing {
			ofKind := r.APIGroups[0] == resource.Group && r.Resources[0] == resource.Plural
			if ofKind && install.InScope([]string{r.Namespace}, w.Record.RemoteNamespace()) {
				return fmt.Errorf("%s has not ended, and farnode's credentials may not %s %s", w, r, where(r.Namespace))
			}
		}
	}
	return nil
}
