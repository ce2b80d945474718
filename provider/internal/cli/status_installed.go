package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/marks"
)

// installation is what the host has of a node's farnode.
type installation struct {
	// found is nil for a farnode outside the host, and for a user who may not read it.
	found *install.Installation
	// settings are the defaults with the node's labels, unless isKnown.
	settings install.Settings
	isKnown  bool
	// problem is why it could not be read.
	problem string
}

// withInstalled adds a blank Node for each installed farnode that has not made its own, as one that crashes at its start never does.
func (s *statusSurvey) withInstalled(ctx context.Context, nodes []corev1.Node) ([]corev1.Node, error) {
	names, err := s.installedNames(ctx)
	if err != nil {
		return nil, err
	}
	for name := range names.Delete(nodeNames(nodes)...) {
		blank := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
		installed, err := s.installationOf(ctx, &blank)
		if err != nil {
			return nil, err
		}
		blank.Labels = map[string]string{marks.PoolLabel: installed.settings.Config.Pool}
		nodes = append(nodes, blank)
	}
	slices.SortFunc(nodes, func(a, b corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes, nil
}

// installedNames goes by the ClusterRoleBindings, and by the Deployments of farnode's namespace alone: any tenant can make one that looks alike.
func (s *statusSurvey) installedNames(ctx context.Context) (sets.Set[string], error) {
	names := sets.New[string]()
	labelled := metav1.ListOptions{LabelSelector: install.AppLabel + "=" + marks.Manager + "," + marks.InstallLabel}
	bindings, err := s.host.Core.RbacV1().ClusterRoleBindings().List(ctx, labelled)
	if err == nil {
		for _, binding := range bindings.Items {
			// A host that is also a remote has the bindings of that role too, under other names.
			if name := binding.Labels[marks.InstallLabel]; binding.Name == install.Name(name) {
				names.Insert(name)
			}
		}
	} else if !s.inventory.GoesWithout(inventory.BindingsResource, err) {
		return nil, fmt.Errorf("looking for farnode's installations on the host: %w", err)
	}
	deployments, err := s.host.Core.AppsV1().Deployments(cmp.Or(s.installNamespace, install.DefaultNamespace)).List(ctx, labelled)
	if err == nil {
		for _, deployment := range deployments.Items {
			names.Insert(deployment.Labels[marks.InstallLabel])
		}
	} else if !s.inventory.GoesWithout(inventory.DeploymentsResource, err) {
		return nil, fmt.Errorf("looking for farnode's Deployments on the host: %w", err)
	}
	return names.Delete(""), nil
}

func (s *statusSurvey) installationOf(ctx context.Context, n *corev1.Node) (*installation, error) {
	if known := s.installations[n.Name]; known != nil {
		return known, nil
	}
	namespace, err := install.NamespaceOf(ctx, s.host, "", n.Name)
	if err != nil {
		return nil, err
	}
	i := &installation{}
	switch i.found, err = install.Find(ctx, s.host, cmp.Or(s.installNamespace, namespace), n.Name, s.compiled); {
	case s.inventory.GoesWithout(inventory.DeploymentsResource, err):
	case err != nil:
		i.problem = err.Error()
	case i.found == nil && len(n.Status.Conditions) == 0:
		i.problem = fmt.Sprintf("it has no Deployment in namespace %q", cmp.Or(s.installNamespace, namespace))
	case i.found == nil:
	case i.found.ConfigErr != nil:
		i.problem = i.found.ConfigErr.Error()
	default:
		i.settings, i.isKnown = i.found.Settings, true
	}
	if !i.isKnown {
		resolved, err := s.defaults()
		if err != nil {
			return nil, err
		}
		resolved.NodeName, resolved.Pool = n.Name, n.Labels[marks.PoolLabel]
		i.settings = install.SettingsWithoutFiles(resolved)
	}
	s.installations[n.Name] = i
	return i, nil
}

// problemOf says what is wrong with farnode's own pods. A rollout is no problem while the node is served.
func (s *statusSurvey) problemOf(ctx context.Context, i *installation, isServed bool) (string, error) {
	if i.found == nil {
		return i.problem, nil
	}
	pods, err := install.Pods(ctx, s.host, i.found.Deployment)
	if s.inventory.GoesWithout(inventory.DeploymentsResource, err) {
		return i.problem, nil
	}
	if err != nil {
		return "", err
	}
	problem := install.RolloutProblem(i.found.Deployment, pods)
	if problem == nil {
		return i.problem, nil
	}
	cause, isSpecific := problem.Cause, problem.Fix != ""
	for at := 0; at < len(pods) && !isSpecific; at++ {
		why, err := s.inventory.WhyNotRunning(ctx, &pods[at])
		if err != nil {
			return "", err
		}
		if isSpecific = why.IsTrouble() && pods[at].DeletionTimestamp == nil; isSpecific {
			cause = fmt.Sprintf("farnode's pod %s: %s", pods[at].Name, why.Text())
		}
	}
	switch {
	case isServed && !isSpecific:
		return i.problem, nil
	case i.problem != "":
		return i.problem + "; " + cause, nil
	default:
		return cause, nil
	}
}
