// Package install describes a farnode that runs in the host. A Plan gives the objects that make it up on both
// clusters, and is the one source for join, the chart and the kustomize base. An Installation is a Plan that was
// found again on the host, and a Target is the node that join, leave or doctor works on.
package install

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/marks"
)

// DefaultNamespace holds farnode's own objects on the host, and its account on a remote where it has several namespaces.
const DefaultNamespace = "farnode"

// KubeconfigKey is where the Secret on the host holds the remote's kubeconfig.
const KubeconfigKey = "kubeconfig"

// Choices are what is chosen for an installation besides its config. join keeps them for its next run.
type Choices struct {
	Image             string   `json:"-"`
	PullSecrets       []string `json:"pullSecrets,omitempty"`
	Replicas          int32    `json:"replicas"`
	LogFormat         string   `json:"logFormat"`
	AdmissionPolicies bool     `json:"admissionPolicies"`
	// LogVolume is the zero value if logs are kept in the pods' scratch space.
	LogVolume LogVolume `json:"logVolume,omitzero"`
	// RemoteAccount names the service account on the remote, if not as usual.
	RemoteAccount string `json:"remoteAccount,omitempty"`
	// RemoteContext is the kubeconfig context with which join made that account, and RemoteServer its address for the host's pods.
	RemoteContext string `json:"remoteContext,omitempty"`
	RemoteServer  string `json:"remoteServer,omitempty"`
	// FormerNamespaces are those of the remote that an earlier join used, and may have left something in.
	FormerNamespaces []string `json:"formerNamespaces,omitempty"`
	// FileKeys are those of the settings with a flag that the last --config gave. The next file may drop them, and no others.
	FileKeys []string `json:"fileKeys,omitempty"`
	// Pod is read from the Deployment itself, as Image is.
	Pod PodValues `json:"-"`
	// Version is that of the join that last ran.
	Version string `json:"version,omitempty"`
}

// DefaultChoices lack only an image.
func DefaultChoices() Choices {
	return Choices{Replicas: 2, LogFormat: "text", AdmissionPolicies: true, Pod: PodValues{Resources: defaultResources()}}
}

// Plan is all that the objects of one installation depend on.
type Plan struct {
	// Namespace is on the host.
	Namespace string
	Settings
	Choices
	Sharing Sharing
}

// AppLabel is on all that is installed, shared or not.
const AppLabel = "app.kubernetes.io/name"

// Labels are on every object that is installed for a node, on either cluster.
func Labels(node string) labels.Set {
	return labels.Set{AppLabel: marks.Manager, marks.InstallLabel: node}
}

// Name is that of a node's objects on the host.
func Name(node string) string { return marks.Manager + "-" + node }

// remoteName does not start like Name: the remote may be a host too, whose fence would take the account for one of its own nodes'.
func remoteName(node string) string { return "remote-" + Name(node) }

func (p Plan) meta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: Labels(p.Config.NodeName)}
}

func (p Plan) ownMeta() metav1.ObjectMeta { return p.meta(p.Namespace, Name(p.Config.NodeName)) }

// HostNamespace is shared by the nodes that are installed in it.
func (p Plan) HostNamespace() Object {
	return objectOf(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: p.Namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}})
}

// Host returns the node's objects on the host but for the remote's kubeconfig, in the order in which to apply them. The Deployment is last.
func (p Plan) Host() []Object {
	account := &corev1.ServiceAccount{ObjectMeta: p.ownMeta()}
	var objects []Object
	// The fence comes before the roles that it narrows.
	if p.AdmissionPolicies {
		objects = p.Policies()
	}
	objects = append(objects, objectOf(account))
	subject := Subject(types.NamespacedName{Namespace: p.Namespace, Name: account.Name})
	rules := append(rbac.Host(&p.Config, p.Namespace, p.Definitions), rbac.HostKindsOff(p.Known, p.Definitions)...)
	objects = append(objects, Grant(p.meta("", account.Name), subject, rules)...)
	if len(p.Config.Network.HostAPI) > 0 {
		objects = append(objects, p.HostAPISecret())
	}
	if p.LogVolume.Size != nil {
		objects = append(objects, p.LogClaim())
	}
	files := &corev1.ConfigMap{ObjectMeta: p.ownMeta(), Data: p.Files}
	return append(objects, objectOf(files), objectOf(p.disruptionBudget()), objectOf(p.deployment()))
}

// Secret returns the Secret on the host that holds the remote's kubeconfig.
func (p Plan) Secret(kubeconfig []byte) Object {
	return objectOf(&corev1.Secret{ObjectMeta: p.ownMeta(), Data: map[string][]byte{KubeconfigKey: kubeconfig}})
}

// HostAPISecret returns the Secret that farnode fills with its proxy's key. It has no data, so applying it again keeps the key.
func (p Plan) HostAPISecret() Object {
	return objectOf(&corev1.Secret{ObjectMeta: p.meta(p.Namespace, marks.HostAPISecret(p.Config.NodeName)), Type: corev1.SecretTypeOpaque})
}

// Account is farnode's service account on the remote. With several namespaces it lives in none of
// them, or whoever could read its token there would reach the others.
func (p Plan) Account() types.NamespacedName {
	return types.NamespacedName{
		Namespace: cmp.Or(p.Config.Remote.Namespace, DefaultNamespace), Name: cmp.Or(p.RemoteAccount, remoteName(p.Config.NodeName)),
	}
}

// RemoteNamespaces returns the namespaces that must exist before Remote is applied.
func (p Plan) RemoteNamespaces() (objects []Object) {
	names := map[string]bool{p.Account().Namespace: true}
	for _, name := range p.Config.Remote.Namespaces {
		names[name] = true
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		objects = append(objects, objectOf(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	}
	return objects
}

// Remote returns the account on the remote, the Secret that the remote fills with its token, and roles with these rules.
func (p Plan) Remote(granted []rbac.Rule) []Object {
	account := p.Account()
	token := &corev1.Secret{ObjectMeta: p.meta(account.Namespace, account.Name), Type: corev1.SecretTypeServiceAccountToken}
	token.Annotations = map[string]string{corev1.ServiceAccountNameKey: account.Name}
	return append([]Object{p.RemoteServiceAccount(), objectOf(token)}, Grant(p.meta("", account.Name), Subject(account), granted)...)
}

// RemoteServiceAccount returns the object that Account names.
func (p Plan) RemoteServiceAccount() Object {
	account := p.Account()
	return objectOf(&corev1.ServiceAccount{ObjectMeta: p.meta(account.Namespace, account.Name), AutomountServiceAccountToken: new(false)})
}

// Subject names a service account in a binding.
func Subject(account types.NamespacedName) rbacv1.Subject {
	return rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}
}

// Grant returns a role and a binding for each namespace that the rules are needed in.
func Grant(meta metav1.ObjectMeta, to rbacv1.Subject, granted []rbac.Rule) (objects []Object) {
	subjects := []rbacv1.Subject{to}
	for _, namespace := range rbac.Namespaces(granted) {
		meta.Namespace = namespace
		rules := rbac.PolicyRules(granted, namespace)
		ref := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name}
		if meta.Namespace != "" {
			objects = append(objects, objectOf(&rbacv1.Role{ObjectMeta: meta, Rules: rules}),
				objectOf(&rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects}))
			continue
		}
		ref.Kind = "ClusterRole"
		objects = append(objects, objectOf(&rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules}),
			objectOf(&rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects}))
	}
	return objects
}
