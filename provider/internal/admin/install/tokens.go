package install

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
)

const (
	tokenTimeout = 30 * time.Second
	// revoked takes the place of a token in a Secret that stays.
	revoked = "revoked"
)

// Tokens are the Secrets in which the remote keeps the tokens of one service account.
// Such a token depends only on the account and on its Secret's name, so no name may ever be used twice.
type Tokens struct {
	Remote  *cluster.Remote
	Account types.NamespacedName
}

// TokenIn returns the token of such a Secret, which is empty until the remote has filled it in.
func TokenIn(secret corev1.Secret) string { return string(secret.Data[corev1.ServiceAccountTokenKey]) }

// CheckTokenOwner returns an error if the marks of such a Secret name another node or host. One that was made by hand has none.
func CheckTokenOwner(secret corev1.Secret, owner marks.Owner) error {
	node, host := secret.Labels[marks.InstallLabel], types.UID(secret.Annotations[marks.HostClusterAnnotation])
	switch {
	case node != "" && node != owner.Node:
		return fmt.Errorf("the token in Secret %s on the remote was made for node %q", cluster.Key(&secret), node)
	case host != "" && host != owner.Host:
		return fmt.Errorf("the token in Secret %s on the remote was made for another host", cluster.Key(&secret))
	default:
		return nil
	}
}

// List returns those that have not been revoked, whoever made them, the newest first.
func (t Tokens) List(ctx context.Context) ([]corev1.Secret, error) {
	ofType := metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeServiceAccountToken)}
	list, err := t.Remote.Core.CoreV1().Secrets(t.Account.Namespace).List(ctx, ofType)
	if err != nil {
		return nil, fmt.Errorf("listing the tokens of %s on the remote: %w", t.Account, err)
	}
	secrets := slices.DeleteFunc(list.Items, func(s corev1.Secret) bool {
		return s.Annotations[corev1.ServiceAccountNameKey] != t.Account.Name || TokenIn(s) == revoked
	})
	slices.SortStableFunc(secrets, func(a, b corev1.Secret) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	return secrets, nil
}

// Issue returns a token that has never been issued before.
func (t Tokens) Issue(ctx context.Context, owner marks.Owner) (string, error) {
	client := t.Remote.Core.CoreV1().Secrets(t.Account.Namespace)
	secret, err := client.Create(ctx, &corev1.Secret{Type: corev1.SecretTypeServiceAccountToken, ObjectMeta: metav1.ObjectMeta{
		GenerateName: t.Account.Name + "-",
		Labels:       Labels(owner.Node),
		Annotations:  map[string]string{corev1.ServiceAccountNameKey: t.Account.Name, marks.HostClusterAnnotation: string(owner.Host)},
	}}, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("making a token for %s on the remote: %w", t.Account, err)
	}
	name := secret.Name
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, tokenTimeout, true, func(ctx context.Context) (bool, error) {
		secret, err = client.Get(ctx, name, metav1.GetOptions{})
		return err == nil && TokenIn(*secret) != "", err
	})
	if err != nil {
		return "", fmt.Errorf("the remote put no token in Secret %s/%s (%w); make a kubeconfig for that account, and join with --remote-kubeconfig",
			t.Account.Namespace, name, err)
	}
	return TokenIn(*secret), nil
}

// Revoke ends a token. A Secret with a chosen name stays, without its token: if it went, the manifest
// that made it would bring the same token back the next time that it is applied.
func (t Tokens) Revoke(ctx context.Context, secret corev1.Secret) (err error) {
	client := t.Remote.Core.CoreV1().Secrets(t.Account.Namespace)
	if secret.GenerateName != "" || ptr.Deref(secret.Immutable, false) {
		err = client.Delete(ctx, secret.Name, metav1.DeleteOptions{})
	} else {
		// The remote writes to the Secret as the token is used, which is no reason to keep the token.
		secret.ResourceVersion = ""
		secret.Data = map[string][]byte{corev1.ServiceAccountTokenKey: []byte(revoked)}
		_, err = client.Update(ctx, &secret, metav1.UpdateOptions{})
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("revoking the token in Secret %s on the remote: %w", cluster.Key(&secret), err)
	}
	return nil
}

// RemoteWithoutToken is Remote for one who gets the token from Tokens.
func (p Plan) RemoteWithoutToken(granted []rbac.Rule) []Object {
	return slices.DeleteFunc(p.Remote(granted), func(o Object) bool { return o.GetKind() == "Secret" })
}
