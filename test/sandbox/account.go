package sandbox

import (
	"fmt"
	"path/filepath"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Rule builds an RBAC rule from space-separated lists: Rule("", "pods pods/log", "get list").
func Rule(group, resources, verbs string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: strings.Fields(resources), Verbs: strings.Fields(verbs)}
}

// Admin returns a new service account that may do everything. Unlike the cluster's own
// clients, it works through a Link and has a name of its own in the audit log.
func (c *Cluster) Admin(t T) *User {
	t.Helper()
	user := c.ServiceAccount(t, metav1.NamespaceDefault, UniqueName(t))
	c.GrantClusterWide(t, user, Rule("*", "*", "*"), rbacv1.PolicyRule{NonResourceURLs: []string{"*"}, Verbs: []string{"*"}})
	return user
}

// ServiceAccount creates an account, with a Role of these rules in its namespace, and a token.
func (c *Cluster) ServiceAccount(t T, namespace, name string, rules ...rbacv1.PolicyRule) *User {
	t.Helper()
	accounts := c.Client.CoreV1().ServiceAccounts(namespace)
	_, err := accounts.Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	check(t, err)
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(30 * 24 * 3600))}}
	request, err = accounts.CreateToken(t.Context(), name, request, metav1.CreateOptions{})
	check(t, err)

	user := c.tokenUser(t, "", "system:serviceaccount:"+namespace+":"+name, request.Status.Token)
	if len(rules) > 0 {
		c.Grant(t, user, namespace, rules...)
	}
	return user
}

func (c *Cluster) tokenUser(t T, server, name, token string) *User {
	t.Helper()
	user := &User{Name: name, Token: token, Kubeconfig: filepath.Join(c.sandbox.tempDir(t), "kubeconfig")}
	check(t, c.equip(user, server, &clientcmdapi.AuthInfo{Token: token}))
	return user
}

// Grant gives the user a Role in a namespace, and returns once it is in force.
func (c *Cluster) Grant(t T, user *User, namespace string, rules ...rbacv1.PolicyRule) {
	t.Helper()
	meta, rbac := metav1.ObjectMeta{Name: UniqueName(t)}, c.Client.RbacV1()
	_, err := rbac.Roles(namespace).Create(t.Context(), &rbacv1.Role{ObjectMeta: meta, Rules: rules}, metav1.CreateOptions{})
	check(t, err)
	_, err = rbac.RoleBindings(namespace).Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: meta.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user.Name}},
	}, metav1.CreateOptions{})
	check(t, err)
	c.awaitRules(t, user, namespace, rules)
}

// GrantClusterWide gives the user a ClusterRole, and returns once it is in force.
func (c *Cluster) GrantClusterWide(t T, user *User, rules ...rbacv1.PolicyRule) {
	t.Helper()
	meta, rbac := metav1.ObjectMeta{Name: UniqueName(t)}, c.Client.RbacV1()
	_, err := rbac.ClusterRoles().Create(t.Context(), &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules}, metav1.CreateOptions{})
	check(t, err)
	_, err = rbac.ClusterRoleBindings().Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user.Name}},
	}, metav1.CreateOptions{})
	check(t, err)
	c.awaitRules(t, user, "", rules)
}

// awaitRules is needed because the authorizer reads roles from a cache. A role arrives there whole,
// but the user may have some of its rules already, so a few are asked about.
func (c *Cluster) awaitRules(t T, user *User, namespace string, rules []rbacv1.PolicyRule) {
	t.Helper()
	for i, rule := range rules {
		inTheMiddle := i > 2 && i < len(rules)-2
		if len(rule.Resources) == 0 || inTheMiddle {
			continue
		}
		action := &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: rule.Verbs[0], Group: rule.APIGroups[0]}
		action.Resource, action.Subresource, _ = strings.Cut(rule.Resources[0], "/")
		if len(rule.ResourceNames) > 0 {
			action.Name = rule.ResourceNames[0]
		}
		question := &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: user.Name, ResourceAttributes: action},
		}
		Eventually(t, func() error {
			answer, err := c.Client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), question, metav1.CreateOptions{})
			if err == nil && !answer.Status.Allowed {
				return fmt.Errorf("%s may not %s %s", user.Name, action.Verb, rule.Resources[0])
			}
			return err
		})
	}
}
