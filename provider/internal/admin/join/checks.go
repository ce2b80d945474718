package join

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// checkChange refuses an upgrade after which farnode could not follow what it has started.
func (j *Join) checkChange(ctx context.Context) error {
	old, name := j.Installed, j.Owner.Node
	switch {
	case old == nil && j.Handed == nil && j.Own == nil:
		return errors.New("give --remote-context, or --remote-kubeconfig with a file from the remote's owner")
	case old != nil && old.HelmRelease() != "":
		return fmt.Errorf("node %q belongs to the Helm release %q; change it with helm upgrade", name, old.HelmRelease())
	case old == nil || old.Broken != nil:
		// The node may have work all the same.
		return j.checkWork(ctx, j.Settings)
	case old.Config.Host.LeaseNamespace != j.Config.Host.LeaseNamespace:
		return fmt.Errorf("host.leaseNamespace is %q, and with another the old and the new pods would both lead; run farnode leave %s first",
			old.Config.Host.LeaseNamespace, name)
	case old.Config.Remote.Namespace != j.Config.Remote.Namespace || old.Account() != j.Account():
		return fmt.Errorf("node %q has its account on the remote in %s; to move it, run farnode leave %[1]s first", name, old.Account())
	}
	return j.checkWork(ctx, old.Settings)
}

func (j *Join) checkWork(ctx context.Context, old install.Settings) error {
	work, err := inventory.New(j.Host).Of(ctx, &old.Config, old.Known)
	if err != nil {
		return err
	}
	for _, w := range work.Unfinished() {
		if w.Pod == nil && !slices.ContainsFunc(j.Definitions, func(d *kinds.Definition) bool { return d.Resource == w.Definition.Resource }) {
			return fmt.Errorf("%s has not ended, so the plugin %q must stay enabled", w, w.Definition.Plugin)
		}
		if scopes := j.Config.Remote.Scopes(); w.Copy.UID != "" && scopes[0] != "" && !slices.Contains(scopes, w.Copy.Namespace) {
			return fmt.Errorf("%s has not ended, so the node must keep the remote namespace %q", w, w.Copy.Namespace)
		}
	}
	return nil
}

// checkSameCluster refuses credentials that lead away from the node's running jobs.
func (j *Join) checkSameCluster(ctx context.Context, credentials *rest.Config) error {
	remote, err := j.Connect(credentials)
	if err != nil {
		return err
	}
	err = (&guard.Guard{Host: j.Host, Name: j.Owner.Node, Definitions: j.Definitions, Owner: j.Owner}).Check(ctx, remote, false)
	if guard.IsConflict(err) {
		return err
	}
	// farnode checks again itself, where the remote can be reached.
	return nil
}

// checkCredentials tries what farnode will use. It returns nil for a remote that this machine cannot ask.
func (j *Join) checkCredentials(ctx context.Context) (*cluster.Remote, error) {
	credentials, err := j.Credentials(ctx)
	if errors.Is(err, install.ErrNotSelfContained) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%w; give --remote-context or --remote-kubeconfig", err)
	}
	if err := install.CheckServer(credentials.Host); err != nil {
		return nil, err
	}
	// The kubeconfig is somebody else's, and its program is for farnode's pods.
	if exec := credentials.ExecProvider; exec != nil {
		j.say("warning: the kubeconfig is not tried here, since it runs %q. farnode's pods will run that, so it must be in the image", exec.Command)
		return nil, nil
	}
	remote, err := j.probe(ctx)
	switch {
	case apierrors.IsUnauthorized(err):
		return nil, errors.New("the remote refuses farnode's credentials; give --remote-context, or a new --remote-kubeconfig")
	case apierrors.IsForbidden(err) && j.Config.Remote.Scopes()[0] == "":
		return nil, errors.New("the remote's kubeconfig has no rights across namespaces; name its namespace with --remote-namespace")
	case remote == nil:
		return nil, err
	case err != nil && !apierrors.IsForbidden(err):
		j.say("warning: this machine cannot reach the remote, though the host may: %v", err)
		return nil, nil
	}
	if at := remote.Expiry(); !at.IsZero() {
		j.say("warning: the remote's credentials end on %s; join again with new ones before that", at.UTC().Format(time.DateTime))
	}
	if j.Own == nil {
		if err := j.checkSameCluster(ctx, credentials); err != nil {
			return nil, err
		}
		return remote, j.checkRights(ctx, remote)
	}
	return remote, nil
}

// probe gives an account that was just made a moment to reach the remote's caches.
func (j *Join) probe(ctx context.Context) (remote *cluster.Remote, err error) {
	for range 20 {
		if remote, err = j.AsFarnode(ctx); j.Own == nil || !apierrors.IsUnauthorized(err) && !apierrors.IsForbidden(err) {
			break
		}
		time.Sleep(250 * time.Millisecond)
	}
	return remote, err
}

func (j *Join) checkRights(ctx context.Context, remote *cluster.Remote) error {
	_, missing, err := rbac.Self(remote.Core).Split(ctx, rbac.Remote(&j.Config, j.Definitions))
	if err != nil {
		return fmt.Errorf("asking the remote for farnode's rights: %w", err)
	}
	return j.doWithout(missing, "the remote's kubeconfig", "its owner can apply what farnode join "+j.Owner.Node+" --dry-run=remote prints with the same settings")
}

// doWithout fails if pods could not run without some rights, and otherwise says what will not work.
func (j *Join) doWithout(missing []rbac.Right, who, remedy string) error {
	var lost []string
	for _, r := range missing {
		if !r.Optional {
			return fmt.Errorf("%s may not %s %s; %s", who, r, where(r.Namespace), remedy)
		}
		what := strings.ReplaceAll(r.Why, "`", "")
		if r.Plugin != "" {
			what = "the plugin " + r.Plugin
		}
		if !slices.Contains(lost, what) {
			lost = append(lost, what)
		}
	}
	if len(lost) > 0 {
		j.say("warning: %s lacks the rights for: %s. farnode doctor %s prints the rules", who, strings.Join(lost, "; "), j.Owner.Node)
	}
	return nil
}

func where(namespace string) string {
	if namespace == "" {
		return "in all namespaces"
	}
	return fmt.Sprintf("in %q", namespace)
}
