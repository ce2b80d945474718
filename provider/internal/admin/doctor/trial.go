package doctor

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
	"github.com/farnode/farnode/provider/internal/translate/overlay"
)

// Trial describes the ordinary pod that doctor takes through dry runs.
type Trial struct {
	Image string
	// Namespace is the only one to try, if it is set. WorkingNamespace is the user's, which is tried first among equals.
	Namespace, WorkingNamespace string
}

const defaultAccount = "default"

// trialSizes are the limits that are tried in turn. A quota may take no pod without any, and a LimitRange none that is small.
var trialSizes = []corev1.ResourceList{
	{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("128Mi")},
	nil,
	{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("1Gi")},
}

// pod is the probe's, which meets Pod Security's restricted level, without what keeps a mesh out of that.
func (t Trial) pod(node, namespace, account string, limits corev1.ResourceList) *corev1.Pod {
	pod := (&Probe{Namespace: namespace, Image: t.Image}).pod(node, nil)
	pod.GenerateName, pod.Labels, pod.Annotations = "farnode-dry-run-", nil, map[string]string{marks.AnyUserAnnotation: "true"}
	pod.Spec.ServiceAccountName, pod.Spec.AutomountServiceAccountToken = account, nil
	pod.Spec.Containers[0].Command, pod.Spec.Containers[0].Resources.Limits = []string{"true"}, limits
	return pod
}

// stage is a part of a pod's way.
type stage int

const (
	hostAdmission stage = iota
	translation
	remoteAdmission
)

// trialRun is how far an ordinary pod got.
type trialRun struct {
	namespace, remoteNamespace string
	// reached is the stage that err is from, or the last one that could be tried.
	reached stage
	err     error
	// unrelated says that the host refuses the pod as well if it does not ask for the node.
	unrelated bool
	// defaultClass is the PriorityClass that the host gave it.
	defaultClass string
	// othersPass says that the remote has taken real pods of the namespace.
	othersPass bool
}

// tryPod takes a pod the way of a real one, and stores nothing.
func (d *Doctor) tryPod(ctx context.Context, pod *corev1.Pod) trialRun {
	rules := d.trialRules(ctx)
	run := trialRun{namespace: pod.Namespace, remoteNamespace: rules.Namespace(pod.Namespace)}
	run.othersPass = slices.Contains(d.namespacesWithWork(), pod.Namespace)
	admitted, err := d.dryRunOnHost(ctx, pod)
	if run.err = err; err != nil {
		pod.Spec.NodeSelector = nil
		_, err := d.dryRunOnHost(ctx, pod)
		run.unrelated = err != nil
		return run
	}
	run.reached, run.defaultClass = translation, admitted.Spec.PriorityClassName
	choice, err := d.policy(nil).Pod(ctx, admitted)
	if err == nil && !choice.Wanted {
		err = fault.Refuse("the host's admission gives it a selector that the node does not meet")
	}
	if run.err = cmp.Or(err, choice.Refusal); run.err != nil {
		return run
	}
	copied, err := rules.Pod(admitted)
	if run.err = err; err != nil || d.remote == nil {
		return run
	}
	run.reached, run.err = remoteAdmission, d.remote.Pods().TryCreate(ctx, copied.Object)
	// As farnode does, for a remote that picks no user and wants one.
	if run.err != nil && d.remote.Pods().TryCreate(ctx, copied.Vacancies.Fill(copied.Object, copied.Object)) == nil {
		run.err = nil
	}
	if run.err == nil {
		d.acceptedCopy = copied.Object
	}
	return run
}

func (d *Doctor) dryRunOnHost(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	return d.Host.Core.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}

// trialRules are farnode's, but for what only the running process has: the addresses of the network, and runtime plugins.
func (d *Doctor) trialRules(ctx context.Context) translate.Rules {
	c := d.Config
	c.Network.HostAPI = nil
	rules := translate.Rules{
		Config: &c, Owner: d.Owner, JobLabels: kinds.JobLabels(d.Definitions), Adapt: overlay.Adapter{Config: &c}.Copy(ctx),
		Defaults: namespaceDefaults(func(name string) (*corev1.Namespace, error) { return d.namespace(ctx, name) }),
	}
	if d.remote != nil {
		rules.Account = d.remote.Account()
	}
	if c.Volumes.Provision {
		rules.TwinName = func(_, claim string) string { return claim }
	}
	return rules
}

func (d *Doctor) namespace(ctx context.Context, name string) (*corev1.Namespace, error) {
	return d.Host.Core.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
}

// namespaceDefaults is a translate.Defaults that reads a namespace.
type namespaceDefaults func(name string) (*corev1.Namespace, error)

func (get namespaceDefaults) Annotations(pod *corev1.Pod) (map[string]string, error) {
	namespace, err := get(pod.Namespace)
	if err != nil {
		return nil, fault.Wait(fault.HostError, "%v", err)
	}
	return namespace.Annotations, nil
}

// NodeSelector leaves a cluster's default selector in the copy, which no dry run schedules.
func (namespaceDefaults) NodeSelector(*corev1.Pod) (map[string]string, error) { return nil, nil }

// policy asks the host for the labels of a namespace that is not among the known ones.
func (d *Doctor) policy(known map[string]labels.Set) *placement.Policy {
	policy := placement.NewPolicy(&d.Config, func(ctx context.Context, name string) (labels.Set, error) {
		if set, isKnown := known[name]; isKnown {
			return set, nil
		}
		namespace, err := d.namespace(ctx, name)
		if err != nil {
			return nil, err
		}
		return namespace.Labels, nil
	})
	if d.remote != nil {
		policy.RemoteAccount = d.remote.Account
	}
	return policy
}

// namedNamespaces are the host's that the config lists by name.
func (d *Doctor) namedNamespaces() []string {
	return slices.DeleteFunc(slices.Concat(d.Config.Host.Namespaces, d.Config.Remote.Namespaces), isPattern)
}

// namespacesWithWork are the host's that have a pod on the remote, as far as the user may see.
func (d *Doctor) namespacesWithWork() (namespaces []string) {
	bound, _ := d.view.bound()
	for _, pod := range bound {
		if !slices.Contains(namespaces, pod.Namespace) && (marks.IsShadow(pod) || marks.RecordOf(pod).HasCopy()) {
			namespaces = append(namespaces, pod.Namespace)
		}
	}
	return namespaces
}

func isPattern(name string) bool { return strings.ContainsAny(name, `*?[\`) }

// readServed returns the host's namespaces that may use the node, with the likeliest to do so first:
// those that the config names, those that have pods on it, and the user's own.
func (d *Doctor) readServed(ctx context.Context) (served []string, err error) {
	candidates := slices.Concat(d.namedNamespaces(), d.namespacesWithWork())
	candidates = append(candidates, cmp.Or(d.Trial.WorkingNamespace, metav1.NamespaceDefault))
	all, listErr := inventory.List[*corev1.Namespace](ctx, d.Host.Core.CoreV1().Namespaces().List, "")
	if listErr != nil && !apierrors.IsForbidden(listErr) {
		return nil, listErr
	}
	active := map[string]labels.Set{}
	for _, namespace := range all {
		if namespace.DeletionTimestamp == nil {
			candidates, active[namespace.Name] = append(candidates, namespace.Name), namespace.Labels
		}
	}
	policy := d.policy(active)
	for _, name := range candidates {
		_, isActive := active[name]
		if mayExist := isActive || listErr != nil; mayExist && !slices.Contains(served, name) && policy.Admits(ctx, name) == nil {
			served = append(served, name)
		}
	}
	if len(served) == 0 {
		return nil, listErr
	}
	return served, nil
}

// trialAccount is default, unless the config takes only other accounts and the namespace has one of those.
func (d *Doctor) trialAccount(ctx context.Context, namespace string) (string, error) {
	m := d.Config.Mappings
	if _, isMapped := m.ServiceAccounts.Lookup(namespace, defaultAccount); isMapped || m.DefaultServiceAccount != "" {
		return defaultAccount, nil
	}
	accounts, err := inventory.List[*corev1.ServiceAccount](ctx, d.Host.Core.CoreV1().ServiceAccounts(namespace).List, "")
	for _, account := range accounts {
		if _, isMapped := m.ServiceAccounts.Lookup(namespace, account.Name); isMapped {
			return account.Name, nil
		}
	}
	return defaultAccount, err
}
