package join

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// checkSettings refuses a change that no state of the node's work would allow.
func checkSettings(t *install.Target) error {
	old, name := t.Installed, t.Owner.Node
	hasCredentials := old != nil || t.GivenKubeconfig != nil || t.UserCredentials != nil
	switch {
	case !hasCredentials:
		return errors.New("give --remote-context, or --remote-kubeconfig with a file from the remote's owner")
	case t.HelmRelease() != "":
		return fmt.Errorf("node %q belongs to the Helm release %q; change it with helm upgrade", name, t.HelmRelease())
	case old == nil || old.ConfigErr != nil:
		return nil
	case old.Config.Host.LeaseNamespace != t.Config.Host.LeaseNamespace:
		return fmt.Errorf("host.leaseNamespace is %q, and with another the old and the new pods would both lead; run farnode leave %s first",
			old.Config.Host.LeaseNamespace, name)
	case old.Account().Name != t.Account().Name:
		return fmt.Errorf("node %q has the account %s on the remote; to rename it, run farnode leave %[1]s first", name, old.Account())
	}
	return nil
}

// checkSameCluster refuses credentials that lead away from the node's running jobs.
func (j *Join) checkSameCluster(ctx context.Context, credentials *rest.Config) error {
	remote, err := j.Connect(credentials)
	if err != nil {
		return err
	}
	definitions := func() []*kinds.Definition { return j.hostPlan().Definitions }
	err = (&guard.Guard{Host: j.Host, Name: j.Owner.Node, Definitions: definitions, Owner: j.Owner}).Check(ctx, remote, false)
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
		j.say("warning: the kubeconfig is not tried here, since it runs %q. farnode's pods will run that, so it must be in the image",
			exec.Command)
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
	if j.UserCredentials == nil {
		if err := j.checkSameCluster(ctx, credentials); err != nil {
			return nil, err
		}
		return remote, j.checkRBAC(ctx, remote)
	}
	return remote, nil
}

// newAccountTimeout is how long an account that was just made may take to reach the remote's caches.
const newAccountTimeout = 5 * time.Second

// probe returns the answer to its last request with farnode's credentials.
func (j *Join) probe(ctx context.Context) (remote *cluster.Remote, err error) {
	// The requests keep the caller's context, so that the end of the wait does not pass for an outage.
	_ = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, newAccountTimeout, true, func(context.Context) (bool, error) {
		remote, err = j.AsFarnode(ctx)
		refused := apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err)
		return !refused || j.UserCredentials == nil, nil
	})
	return remote, err
}

func (j *Join) checkRBAC(ctx context.Context, remote *cluster.Remote) error {
	_, missing, err := rbac.Self(remote.Core).Split(ctx, rbac.Remote(&j.Config, j.Definitions))
	if err != nil {
		return fmt.Errorf("asking the remote for farnode's rights: %w", err)
	}
	remedy := "its owner can apply what farnode join " + j.Owner.Node + " --dry-run=remote prints with the same settings"
	return j.doWithout(missing, "the remote's kubeconfig", remedy)
}

// doWithout fails if pods could not run without the missing rules, and otherwise says what will not work.
func (j *Join) doWithout(missing []rbac.Rule, who, remedy string) error {
	var lost []string
	for _, r := range missing {
		if !r.Optional {
			return fmt.Errorf("%s may not %s %s; %s", who, r, where(r.Namespace), remedy)
		}
		if what := strings.ReplaceAll(r.Why, "`", ""); r.Plugin == "" && !slices.Contains(lost, what) {
			lost = append(lost, what)
		}
	}
	if plugins := rbac.Plugins(missing); len(plugins) > 0 {
		lost = append(lost, "the jobs of "+strings.Join(plugins, ", "))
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
