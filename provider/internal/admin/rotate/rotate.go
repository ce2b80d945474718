// Package rotate replaces a node's token for the remote while the node runs.
//
// It keeps no state. Each run issues a token, stores it, waits until every replica uses it, and only then revokes
// those that were there when it began. So a run that is cut short leaves the stored token valid, and the next cleans up.
package rotate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
)

// cacheTimeout is well above the ten seconds for which an API server remembers a token.
const cacheTimeout = time.Minute

// Rotate is one run of the command.
type Rotate struct {
	*install.Target
	// Wait is how long the replicas may take to use the new token.
	Wait time.Duration
	Out  io.Writer

	// stored holds the kubeconfig as it was when the run began, and old is its token.
	stored *corev1.Secret
	old    string
}

func (r *Rotate) say(format string, args ...any) { _, _ = fmt.Fprintf(r.Out, format+"\n", args...) }

// Run returns nil only when the remote refuses the old tokens.
func (r *Rotate) Run(ctx context.Context) error {
	tokens, err := r.prepare(ctx)
	if err != nil {
		return err
	}
	// Listing these first, and storing by compare-and-swap, keeps two runs at once from revoking the token that ends up stored.
	retired, err := tokens.List(ctx)
	if r.UserCredentials == nil && (apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)) {
		return fmt.Errorf("%w; give --remote-context", err)
	}
	if err != nil {
		return err
	}
	for _, secret := range retired {
		if err := install.CheckTokenOwner(secret, r.Owner); err != nil {
			return fmt.Errorf("%w, and rotating revokes every token of the account; "+
				"give each node its own account, or delete that Secret if nothing uses it any more", err)
		}
	}
	token, err := tokens.Issue(ctx, r.Owner)
	if err != nil {
		return err
	}
	if err := r.switchTo(ctx, token); err != nil {
		return fmt.Errorf("%w; no token was revoked, so run this again", err)
	}
	if tokens.Remote, err = r.client(ctx, token); err != nil {
		return err
	}
	return r.revoke(ctx, tokens, retired)
}

// prepare changes nothing.
func (r *Rotate) prepare(ctx context.Context) (tokens install.Tokens, err error) {
	if r.Installed == nil {
		return tokens, fmt.Errorf("no farnode for node %q is installed in namespace %q; for one outside the host, replace its kubeconfig file",
			r.Owner.Node, r.Namespace)
	}
	if r.stored, err = r.Installed.KubeconfigSecret(ctx); err != nil {
		return tokens, err
	}
	if r.old, tokens.Account, err = tokenIn(r.stored); err != nil {
		return tokens, err
	}
	replicas, err := install.Replicas(ctx, r.Host, r.Installed.Deployment)
	if err != nil {
		return tokens, err
	}
	for i := range replicas {
		// Any other trouble may pass while the run waits.
		if _, err := install.TokenDigestOf(ctx, r.Host, &replicas[i]); errors.Is(err, install.ErrOldReplica) {
			return tokens, err
		}
	}
	tokens.Remote, err = r.client(ctx, r.old)
	return tokens, err
}

// tokenIn refuses what is not farnode's to replace. A token that expires must not be traded for one that does not.
func tokenIn(stored *corev1.Secret) (token string, account types.NamespacedName, err error) {
	if keeper := metav1.GetControllerOf(stored); keeper != nil {
		return "", account, fmt.Errorf("the Secret %s on the host is kept by %s %s, which would put the old token back; replace it there",
			cluster.Key(stored), keeper.Kind, keeper.Name)
	}
	credentials, err := install.Stored(stored.Data[install.KubeconfigKey])
	if err != nil {
		return "", account, err
	}
	account, lasting := cluster.AccountOfLastingToken(credentials.BearerToken)
	if !lasting {
		return "", account, errors.New("the stored credentials are not a service account's token that does not expire; " +
			"get new ones from the remote's owner, and join again with --remote-kubeconfig")
	}
	return credentials.BearerToken, account, nil
}

// client returns the remote as the user sees it, or else as farnode does with a token. Its own Role lets it write Secrets.
func (r *Rotate) client(ctx context.Context, token string) (*cluster.Remote, error) {
	if r.UserCredentials != nil {
		return r.AsUser()
	}
	remote, err := r.try(ctx, token)
	if remote == nil {
		return nil, err
	}
	return remote, nil
}

// try makes a request with the stored kubeconfig and another token.
func (r *Rotate) try(ctx context.Context, token string) (*cluster.Remote, error) {
	target := *r.Target
	var err error
	if target.GivenKubeconfig, err = install.ReplaceToken(r.stored.Data[install.KubeconfigKey], r.old, token); err != nil {
		return nil, err
	}
	return target.AsFarnode(ctx)
}

// switchTo returns nil when every replica uses the token.
func (r *Rotate) switchTo(ctx context.Context, token string) error {
	if _, err := r.try(ctx, token); err != nil {
		return fmt.Errorf("the new token does not work with the stored kubeconfig: %w", err)
	}
	kubeconfig, err := install.ReplaceToken(r.stored.Data[install.KubeconfigKey], r.old, token)
	if err != nil {
		return err
	}
	next := r.stored.DeepCopy()
	next.Data[install.KubeconfigKey] = kubeconfig
	if next, err = r.Host.Core.CoreV1().Secrets(r.Namespace).Update(ctx, next, metav1.UpdateOptions{}); err != nil {
		return fmt.Errorf("storing the new token on the host: %w", err)
	}
	r.say("host: stored a new token in Secret %s; waiting for every replica to use it", cluster.Key(next))
	if err := install.RefreshVolumes(ctx, r.Host, r.Installed.Deployment, marks.KubeconfigVersionAnnotation, next.ResourceVersion); err != nil {
		return err
	}
	return install.AwaitToken(ctx, r.Host, r.Installed.Deployment, token, r.Wait)
}

func (r *Rotate) revoke(ctx context.Context, tokens install.Tokens, retired []corev1.Secret) error {
	for _, secret := range retired {
		if err := tokens.Revoke(ctx, secret); err != nil {
			return fmt.Errorf("%w; run this again", err)
		}
		r.say("remote: revoked the token in Secret %s", cluster.Key(&secret))
	}
	err := wait.PollUntilContextTimeout(ctx, time.Second, cacheTimeout, true, func(ctx context.Context) (bool, error) {
		_, err := r.try(ctx, r.old)
		return apierrors.IsUnauthorized(err), nil
	})
	if err != nil {
		return fmt.Errorf("every replica uses the new token, but the remote was not seen to refuse the old one: %w", err)
	}
	if replicas, err := install.Replicas(ctx, r.Host, r.Installed.Deployment); err == nil && len(replicas) == 0 {
		r.say("no farnode runs for node %s; the next will use the new token, and the remote refuses the old one", r.Owner.Node)
		return nil
	}
	r.say("node %s uses a new token, and the remote refuses the old one", r.Owner.Node)
	return nil
}
