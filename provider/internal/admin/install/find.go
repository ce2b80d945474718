package install

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/plugin"
)

// Installation is a node's Deployment on the host, whoever applied it.
type Installation struct {
	Plan
	Deployment *appsv1.Deployment
	// ConfigErr says why Settings could not be read.
	ConfigErr error
	host      *cluster.Host
}

// NamespaceOf returns where a node is installed on the host, or is to be. asked is the user's choice, if any.
// It goes by the ClusterRoleBinding: any tenant can make a Deployment that looks like farnode's,
// and join would then bind farnode's roles to the tenant's account.
func NamespaceOf(ctx context.Context, host *cluster.Host, asked, node string) (string, error) {
	binding, err := host.Core.RbacV1().ClusterRoleBindings().Get(ctx, Name(node), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err), err == nil && len(binding.Subjects) == 0:
		return cmp.Or(asked, DefaultNamespace), nil
	case err != nil:
		return "", fmt.Errorf("looking for node %q on the host: %w", node, err)
	}
	found := cmp.Or(binding.Subjects[0].Namespace, asked, DefaultNamespace)
	if asked != "" && asked != found {
		return "", fmt.Errorf("node %q is installed in namespace %q, not in %q", node, found, asked)
	}
	return found, nil
}

// Find returns nil if the node is not installed in the namespace.
func Find(ctx context.Context, host *cluster.Host, namespace, node string, compiled []plugin.Plugin) (*Installation, error) {
	list, err := host.Core.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{LabelSelector: Labels(node).String()})
	switch {
	case err != nil:
		return nil, fmt.Errorf("looking for farnode's Deployment on the host: %w", err)
	case len(list.Items) == 0:
		return nil, nil
	case len(list.Items) > 1:
		first, second := cluster.Key(&list.Items[0]), cluster.Key(&list.Items[1])
		return nil, fmt.Errorf("node %q has two Deployments, %s and %s; delete one", node, first, second)
	}
	return read(ctx, host, &list.Items[0], compiled)
}

func read(ctx context.Context, host *cluster.Host, d *appsv1.Deployment, compiled []plugin.Plugin) (*Installation, error) {
	i := &Installation{Plan: Plan{Namespace: d.Namespace, Choices: DefaultChoices()}, Deployment: d, host: host}
	if kept := d.Annotations[marks.JoinAnnotation]; kept != "" {
		if err := json.Unmarshal([]byte(kept), &i.Choices); err != nil {
			return nil, fmt.Errorf("the annotation %s of Deployment %s is damaged; remove it: %w",
				marks.JoinAnnotation, cluster.Key(d), err)
		}
	}
	i.Image = containerOf(&d.Spec.Template.Spec).Image
	i.Pod = podValuesOf(&d.Spec.Template)
	// Nobody has chosen none, which is for a while, or the one that a volume forces.
	if scaledTo := *d.Spec.Replicas; scaledTo > 0 && !i.LogVolume.TakesOnePod() {
		i.Replicas = scaledTo
	}
	name := d.Name
	if source := i.volume(configVolume).ConfigMap; source != nil {
		name = source.Name
	}
	files, err := host.Core.CoreV1().ConfigMaps(d.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		i.Settings, err = readSettings(d.Labels[marks.InstallLabel], files.Data, compiled)
	} else if !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("reading farnode's config on the host: %w", err)
	}
	if err != nil {
		i.ConfigErr = fmt.Errorf("the config in ConfigMap %s/%s cannot be read: %w", d.Namespace, name, err)
	}
	return i, nil
}

// containerOf returns farnode's, or the first if somebody has renamed it.
func containerOf(spec *corev1.PodSpec) *corev1.Container {
	at := slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return c.Name == marks.Manager })
	return &spec.Containers[max(at, 0)]
}

func (i *Installation) volume(name string) corev1.VolumeSource {
	return volumeOf(&i.Deployment.Spec.Template.Spec, name)
}

func volumeOf(spec *corev1.PodSpec, name string) corev1.VolumeSource {
	for _, volume := range spec.Volumes {
		if volume.Name == name {
			return volume.VolumeSource
		}
	}
	return corev1.VolumeSource{}
}

// Kubeconfig returns the one that farnode has for the remote.
func (i *Installation) Kubeconfig(ctx context.Context) ([]byte, error) {
	secret, err := i.KubeconfigSecret(ctx)
	if err != nil {
		return nil, err
	}
	return secret.Data[KubeconfigKey], nil
}

// KubeconfigSecret returns the Secret that holds it.
func (i *Installation) KubeconfigSecret(ctx context.Context) (*corev1.Secret, error) {
	name := i.Deployment.Name
	if source := i.volume(remoteVolume).Secret; source != nil {
		name = source.SecretName
	}
	secret, err := i.host.Core.CoreV1().Secrets(i.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading the remote's kubeconfig in namespace %q on the host: %w", i.Namespace, err)
	}
	if len(secret.Data[KubeconfigKey]) == 0 {
		return nil, fmt.Errorf("the Secret %s on the host has no key %q", cluster.Key(secret), KubeconfigKey)
	}
	return secret, nil
}

// Owner returns who the node is to the remote.
func Owner(ctx context.Context, host *cluster.Host, node string) (marks.Owner, error) {
	system, err := host.Core.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return marks.Owner{}, fmt.Errorf("reading namespace kube-system on the host: %w", err)
	}
	return marks.Owner{Host: system.UID, Node: node}, nil
}
