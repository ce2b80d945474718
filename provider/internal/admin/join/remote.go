package join

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
)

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
	token, err := j.token(ctx, remote)
	if err != nil {
		return nil, err
	}
	if scopes := j.Config.Remote.Scopes(); scopes[0] != "" {
		j.say("remote: applied the account %s, with a Role in %q", j.Account(), scopes)
	} else {
		j.say("remote: applied the account %s, with a ClusterRole", j.Account())
		if len(j.Config.Host.Namespaces) == 0 && j.Config.Host.NamespaceSelector == nil {
			j.say("warning: every host namespace but those of the system leads to the remote's of its name; " +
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
	wanted, err := j.checkRemote(ctx, remote)
	if err != nil {
		return err
	}
	return j.grantWhatUserHolds(ctx, remote, wanted, true)
}

// checkRemote returns the rules to grant, if the account and its roles are this node's to write.
func (j *Join) checkRemote(ctx context.Context, remote *cluster.Remote) ([]rbac.Rule, error) {
	wanted, err := j.remoteRules(ctx, remote)
	if err != nil {
		return nil, err
	}
	for _, object := range j.RemoteWithoutToken(wanted) {
		if err := j.checkFree(ctx, remote.Clients, object); err != nil {
			return nil, fmt.Errorf("%w; if another host has a node of this name there, give --remote-account", err)
		}
	}
	return wanted, j.checkAccountIsFree(ctx, remote)
}

// grantWhatUserHolds tells of missing rules only before the rollout, so that it does so once.
func (j *Join) grantWhatUserHolds(ctx context.Context, remote *cluster.Remote, wanted []rbac.Rule, oldPodsServe bool) error {
	return j.withRulesUserHolds(ctx, remote, wanted, oldPodsServe, func(rules []rbac.Rule) error { return j.grant(ctx, remote, rules, oldPodsServe) })
}

// withRulesUserHolds calls grant again with fewer rules if it is forbidden. tell says whether to name those that are left out.
func (j *Join) withRulesUserHolds(ctx context.Context, remote *cluster.Remote, wanted []rbac.Rule, tell bool, grant func([]rbac.Rule) error) error {
	err := grant(wanted)
	if apierrors.IsForbidden(err) {
		// Nobody may grant more than they hold, and the admin of one namespace does not hold everything.
		held, missing, askErr := rbac.Self(remote.Core).Split(ctx, wanted)
		if askErr != nil || len(missing) == 0 {
			return err
		}
		const remedy = "give --remote-namespace with one that is yours, or show its owner what --dry-run=remote prints"
		if tell {
			if err := j.doWithout(missing, "your user", remedy); err != nil {
				return err
			}
		}
		err = grant(held)
	}
	return err
}

func (j *Join) grant(ctx context.Context, remote *cluster.Remote, granted []rbac.Rule, oldPodsServe bool) error {
	for _, object := range j.remoteObjects(granted) {
		if oldPodsServe && isBinding(object) {
			if err := j.keepFormerAccount(ctx, remote, object); err != nil {
				return err
			}
		}
		if err := j.apply(ctx, "remote", &remote.Clients, object); err != nil {
			return err
		}
	}
	return nil
}

func (j *Join) remoteObjects(granted []rbac.Rule) []install.Object {
	objects := j.RemoteWithoutToken(granted)
	for _, object := range objects {
		if j.Owner.Host != "" {
			object.Annotate(marks.HostClusterAnnotation, string(j.Owner.Host))
		}
	}
	return objects
}

// checkAccountIsFree is for an account that names no host, as --remote-only makes it. It may be in use by any.
func (j *Join) checkAccountIsFree(ctx context.Context, remote *cluster.Remote) error {
	account, err := j.RemoteServiceAccount().Live(ctx, remote.Dynamic)
	namesNoHost := account.Exists() && account.HostCluster() == ""
	isInUseHere := j.Installed != nil && j.oldSettings().Config.Remote.Namespace == j.Config.Remote.Namespace
	switch {
	case !namesNoHost || isInUseHere:
		return err
	case j.Owner.Host == "":
		j.say("warning: the account %s exists; if this kubeconfig is for another host, give that its own with --remote-account", j.Account())
		return nil
	}
	return fmt.Errorf("the account %s exists, and another host may use it; "+
		"give its kubeconfig with --remote-kubeconfig, or give --remote-account", j.Account())
}

// token returns the newest that was made for the node, or else a new one. One that was revoked never comes back.
func (j *Join) token(ctx context.Context, remote *cluster.Remote) (string, error) {
	if token, err := j.existingToken(ctx, remote); err != nil || token != "" {
		return token, err
	}
	return install.Tokens{Remote: remote, Account: j.Account()}.Issue(ctx, j.Owner)
}

func (j *Join) existingToken(ctx context.Context, remote *cluster.Remote) (string, error) {
	account, err := remote.Core.CoreV1().ServiceAccounts(j.Account().Namespace).Get(ctx, j.Account().Name, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("reading the account %s on the remote: %w", j.Account(), err)
	}
	tokens := install.Tokens{Remote: remote, Account: j.Account()}
	secrets, err := tokens.List(ctx)
	if err != nil {
		return "", err
	}
	for _, secret := range secrets {
		// A Secret outlasts its account by a moment. The remote writes the account's UID with the token.
		isFilledIn := secret.Annotations[corev1.ServiceAccountUIDKey] == string(account.UID) && install.TokenIn(secret) != ""
		isOwn := secret.Labels[marks.InstallLabel] == j.Owner.Node && install.CheckTokenOwner(secret, j.Owner) == nil
		if isFilledIn && isOwn {
			return install.TokenIn(secret), nil
		}
	}
	return "", nil
}
