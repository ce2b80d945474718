package join

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
)

const tokenTimeout = 30 * time.Second

// PrepareRemote makes the account with the user's own credentials, and returns its kubeconfig. It does not need the host.
func (j *Join) PrepareRemote(ctx context.Context) ([]byte, error) {
	if err := install.CheckServer(cmp.Or(j.RemoteServer, j.UserCredentials.Host)); err != nil {
		return nil, err
	}
	remote, err := j.AsUser()
	if err != nil {
		return nil, err
	}
	if err := j.applyRemote(ctx, remote); err != nil {
		return nil, fmt.Errorf("on the remote: %w", err)
	}
	token, err := j.awaitToken(ctx, remote)
	if err != nil {
		return nil, err
	}
	if scopes := j.Config.Remote.Scopes(); scopes[0] != "" {
		j.say("remote: applied the account %s, with a Role in %q", j.Account(), scopes)
	} else {
		j.say("remote: applied the account %s, with a ClusterRole", j.Account())
		if len(j.Config.Host.Namespaces) == 0 && j.Config.Host.NamespaceSelector == nil {
			j.say("warning: every host namespace, kube-system too, leads to the remote's of its name; " +
				"give --remote-namespace, or set host.namespaces")
		}
	}
	j.GivenKubeconfig, err = install.ForToken(j.UserCredentials, j.RemoteServer, token)
	return j.GivenKubeconfig, err
}

func (j *Join) applyRemote(ctx context.Context, remote *cluster.Remote) error {
	for _, namespace := range j.RemoteNamespaces() {
		if err := ensureNamespace(ctx, &remote.Clients, namespace); err != nil {
			return err
		}
	}
	wanted := rbac.Remote(&j.Config, j.Definitions)
	for _, object := range j.Remote(wanted) {
		if err := j.checkFree(ctx, remote.Clients, object); err != nil {
			return fmt.Errorf("%w; if another host has a node of this name there, give --remote-account", err)
		}
	}
	if err := j.checkAccountIsFree(ctx, remote); err != nil {
		return err
	}
	err := j.grant(ctx, remote, wanted)
	if apierrors.IsForbidden(err) {
		// Nobody may grant more than they hold, and the admin of one namespace does not hold everything.
		held, missing, askErr := rbac.Self(remote.Core).Split(ctx, wanted)
		if askErr != nil || len(missing) == 0 {
			return err
		}
		const remedy = "give --remote-namespace with one that is yours, or show its owner what --dry-run=remote prints"
		if err := j.doWithout(missing, "your user", remedy); err != nil {
			return err
		}
		err = j.grant(ctx, remote, held)
	}
	return err
}

func (j *Join) grant(ctx context.Context, remote *cluster.Remote, granted []rbac.Rule) error {
	for _, object := range j.Remote(granted) {
		if j.Owner.Host != "" {
			object.Annotate(marks.HostClusterAnnotation, string(j.Owner.Host))
		}
		if err := object.Apply(ctx, remote.Dynamic); err != nil {
			return err
		}
	}
	return nil
}

// checkAccountIsFree is for an account that names no host, as --remote-only makes it. It may be in use by any.
func (j *Join) checkAccountIsFree(ctx context.Context, remote *cluster.Remote) error {
	account, err := j.RemoteServiceAccount().Live(ctx, remote.Dynamic)
	namesNoHost := account.Exists() && account.HostCluster() == ""
	switch {
	case !namesNoHost || j.Installed != nil:
		return err
	case j.Owner.Host == "":
		j.say("warning: the account %s exists; if this kubeconfig is for another host, give that its own with --remote-account", j.Account())
		return nil
	}
	return fmt.Errorf("the account %s exists, and another host may use it; "+
		"give its kubeconfig with --remote-kubeconfig, or give --remote-account", j.Account())
}

// revoke deletes the account's roles where the config no longer needs them.
func (j *Join) revoke(ctx context.Context) error {
	remote, err := j.AsUser()
	if err != nil {
		return err
	}
	have, err := j.OnRemote(ctx, remote)
	if err != nil {
		return err
	}
	// What doctor printed may hold rules that this user cannot grant.
	have = slices.DeleteFunc(have, func(o install.Object) bool { return o.GetName() != j.Account().Name })
	return j.deleteOthers(ctx, &remote.Clients, have, j.Remote(rbac.Remote(&j.Config, nil)))
}

func (j *Join) awaitToken(ctx context.Context, remote *cluster.Remote) (token string, err error) {
	account := j.Account()
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, tokenTimeout, true, func(ctx context.Context) (bool, error) {
		secret, err := remote.Core.CoreV1().Secrets(account.Namespace).Get(ctx, account.Name, metav1.GetOptions{})
		if err == nil {
			token = string(secret.Data[corev1.ServiceAccountTokenKey])
		}
		return token != "", err
	})
	if err != nil {
		return "", fmt.Errorf("the remote put no token in Secret %s (%w); make a kubeconfig for that account, and give --remote-kubeconfig",
			account, err)
	}
	return token, nil
}
