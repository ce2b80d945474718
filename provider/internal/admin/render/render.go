// Package render prints what the remote would get for a workload, with no cluster at hand.
// It runs the same translation, overlays and plugins as farnode run.
package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/merge"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/plugins/runner"
	"github.com/farnode/farnode/provider/internal/translate"
	"github.com/farnode/farnode/provider/internal/translate/overlay"
	"github.com/farnode/farnode/provider/internal/yamlfile"
)

// Renderer prints copies to Out, and to Notes what it cannot know or what a user should.
type Renderer struct {
	Config      *config.Config
	Definitions []*kinds.Definition
	Plugins     runner.Chain
	// Host is the UID of the host's kube-system namespace.
	Host types.UID
	// Namespace is for workloads that name none.
	Namespace  string
	Diff       bool
	Out, Notes io.Writer

	workloads int
	// failures are those of single objects. The others are rendered all the same.
	failures []error
	// namespaces holds the annotations of those that the files have had so far.
	namespaces map[string]map[string]string
}

// File renders each workload in a file. It fails only if the file cannot be read.
func (r *Renderer) File(ctx context.Context, name string, data []byte) error {
	objects, err := yamlfile.Objects(name, data)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if err := r.object(ctx, object.Unstructured); err != nil {
			r.failures = append(r.failures, fmt.Errorf("%s: line %d: %w", name, object.Line, err))
		}
	}
	return nil
}

// Finish fails if a workload has, or if the files held none.
func (r *Renderer) Finish() error {
	switch {
	case len(r.failures) == 1:
		return r.failures[0]
	case len(r.failures) > 1:
		_, _ = fmt.Fprintln(r.Notes, errors.Join(r.failures...))
		return fmt.Errorf("%d workloads cannot be rendered", len(r.failures))
	case r.workloads == 0:
		return errors.New("found no pod, and no kind of an enabled plugin")
	}
	return nil
}

func (r *Renderer) object(ctx context.Context, host *unstructured.Unstructured) error {
	if host.GroupVersionKind() == networkPolicyKind {
		return r.networkPolicy(host)
	}
	if host.GroupVersionKind() == budgetKind {
		return r.budget(host)
	}
	if host.GroupVersionKind() == claimKind && r.Config.Volumes.Provision {
		return r.claim(host)
	}
	if host.GroupVersionKind() == namespaceKind {
		r.rememberNamespace(host)
		return nil
	}
	all := append(slices.Clip(r.Definitions), kinds.PlainPod)
	at := slices.IndexFunc(all, func(d *kinds.Definition) bool { return d.Resource.GVK() == host.GroupVersionKind() })
	if at < 0 {
		r.note(host, "skipped, as %s", whySkipped(all, host))
		return nil
	}
	if host.GetName() == "" && host.GetGenerateName() == "" {
		return fmt.Errorf("a %s has neither metadata.name nor metadata.generateName", host.GetKind())
	}
	host.SetNamespace(cmp.Or(host.GetNamespace(), r.Namespace))
	if err := r.workload(ctx, all[at], host); err != nil {
		return fmt.Errorf("%s: %w", title(host), err)
	}
	r.workloads++
	return nil
}

func whySkipped(definitions []*kinds.Definition, host *unstructured.Unstructured) string {
	for _, d := range definitions {
		if d.Resource.GVK().GroupKind() == host.GroupVersionKind().GroupKind() {
			return fmt.Sprintf("farnode reads this kind as %s, and only the host can convert it", d.Resource.GVK().GroupVersion())
		}
	}
	return "it is no pod and no kind of an enabled plugin"
}

func title(host *unstructured.Unstructured) string {
	return host.GetKind() + " " + cmp.Or(host.GetName(), host.GetGenerateName())
}

func (r *Renderer) note(host *unstructured.Unstructured, format string, args ...any) {
	_, _ = fmt.Fprintf(r.Notes, "%s: %s\n", title(host), fmt.Sprintf(format, args...))
}

// stage is a copy after one step.
type stage struct {
	step   string
	object map[string]any
}

func (r *Renderer) workload(ctx context.Context, d *kinds.Definition, host *unstructured.Unstructured) error {
	var stages []stage
	adapter := overlay.Adapter{Config: r.Config, Plugins: r.Plugins, Trace: func(step string, before, after map[string]any) {
		// farnode goes on to mark the last one in place, and a step may return what it was given.
		if stages == nil {
			stages = []stage{{"translation", runtime.DeepCopyJSON(before)}}
		}
		stages = append(stages, stage{step, runtime.DeepCopyJSON(after)})
	}}
	rules := translate.Rules{Config: r.Config, Owner: marks.Owner{Host: r.Host, Node: r.Config.NodeName}, Adapt: adapter.Copy(ctx)}
	rules.HostAliases, rules.JobLabels = r.aliases(host), kinds.JobLabels(r.Definitions)
	rules.Defaults, rules.HostAPI = defaults{r, host}, r.hostAPI()
	rules.TwinName = r.twinNames(host, rules.Owner)
	copied, err := r.translate(ctx, rules, d, r.named(host))
	if err != nil {
		return err
	}
	restoreGenerateName(host, copied.Object)
	for _, note := range copied.Notes {
		r.note(host, "%s", note)
	}
	if copied.UsesHostAPI {
		r.note(host, "its service account is in network.hostAPI, so it talks to the host's API server; the address %s and the CA are examples",
			rules.HostAPI.Address)
	}
	for _, address := range translate.Addresses(d, host.GetNamespace(), copied.Object) {
		if address.Certain && !r.Config.Network.Allows(address.Service, host.GetNamespace()) {
			r.note(host, "it names the Service %s; if that is the host's, rewrites.addresses can replace it, or network.hostServices open it",
				address.Service)
		}
	}
	if r.Diff {
		last := "farnode's marks"
		if stages == nil {
			last = "translation"
		}
		return r.printDiffs(host, append(stages, stage{last, copied.Object}))
	}
	return r.print(copied.Object)
}

func (r *Renderer) print(object map[string]any) error {
	text, err := yaml.Marshal(object)
	if err == nil {
		_, err = fmt.Fprintf(r.Out, "---\n%s", text)
	}
	return err
}

// rendered is a copy as it is printed.
type rendered = translate.Copy[map[string]any]

// policy knows a namespace only by its name, as its other labels are on the host.
func (r *Renderer) policy() *placement.Policy {
	return placement.NewPolicy(r.Config, func(_ context.Context, name string) (labels.Set, error) {
		return labels.Set{corev1.LabelMetadataName: name}, nil
	})
}

// checkChoice returns the node's refusal, unless that may rest on a namespace's labels.
func (r *Renderer) checkChoice(host *unstructured.Unstructured, choice placement.Choice) error {
	if !choice.Wanted {
		r.note(host, "it does not select node %q; this is what it would be if it were sent there", r.Config.NodeName)
	}
	if choice.Refusal != nil && r.Config.Host.NamespaceSelector != nil {
		r.note(host, "it may be refused: %v", choice.Refusal)
		return nil
	}
	return choice.Refusal
}

func (r *Renderer) translatePod(ctx context.Context, rules translate.Rules, host *unstructured.Unstructured) (rendered, error) {
	pod, err := merge.Strictly[corev1.Pod](host.Object)
	if err != nil {
		return rendered{}, err
	}
	choice, err := r.policy().Pod(ctx, pod)
	if err == nil {
		err = r.checkChoice(host, choice)
	}
	if err != nil {
		return rendered{}, err
	}
	copied, err := rules.Pod(pod)
	if err != nil {
		return rendered{}, err
	}
	if !copied.Vacancies.IsZero() {
		r.note(host, "its user and groups are those for a remote that picks none; an OpenShift remote picks its own")
		copied.Object = copied.Vacancies.Fill(copied.Object, copied.Object)
	}
	object, err := translate.PodObject(copied.Object)
	delete(object, "status")
	return rendered{Object: object, Notes: copied.Notes, UsesHostAPI: copied.UsesHostAPI}, err
}

func (r *Renderer) translate(
	ctx context.Context, rules translate.Rules, d *kinds.Definition, host *unstructured.Unstructured,
) (rendered, error) {
	if d == kinds.PlainPod {
		return r.translatePod(ctx, rules, host)
	}
	choice, err := r.policy().Resource(ctx, d, host)
	if err == nil {
		err = r.checkChoice(host, choice)
	}
	if err != nil {
		return rendered{}, err
	}
	noHost := offline{onDryRun: func() { r.note(host, "the host's admission webhooks may add to its pods; that is not shown") }}
	admitted, err := rules.Admit(d, translate.Payload(host), noHost)
	if err != nil {
		return rendered{}, err
	}
	copied, err := rules.Resource(d, host, admitted)
	if err != nil {
		return rendered{}, err
	}
	r.noteDemand(d, host)
	return rendered{Object: copied.Object.Object, Notes: copied.Notes, UsesHostAPI: copied.UsesHostAPI}, nil
}

func (r *Renderer) noteDemand(d *kinds.Definition, host *unstructured.Unstructured) {
	if demand := pool.JobDemand(translate.PodSets(d, host.Object)); len(demand) > 0 {
		who := "it"
		if d.Scheduled {
			who = "each run"
		}
		r.note(host, "%s needs room for %s", who, demand)
	}
}

// offline stands for a host whose admission adds nothing.
type offline struct{ onDryRun func() }

func (o offline) DryRun(pod *corev1.Pod) (*corev1.Pod, error) {
	o.onDryRun()
	return pod, nil
}

func (offline) Account(string) (corev1.ServiceAccount, error) { return corev1.ServiceAccount{}, nil }

func (r *Renderer) printDiffs(host *unstructured.Unstructured, stages []stage) error {
	var lines [][]string
	for _, s := range append([]stage{{object: host.Object}}, stages...) {
		restoreGenerateName(host, s.object)
		text, err := yaml.Marshal(s.object)
		if err != nil {
			return err
		}
		lines = append(lines, difflib.SplitLines(strings.TrimSuffix(string(text), "\n")))
	}
	for i, s := range stages {
		diff := difflib.UnifiedDiff{A: lines[i], B: lines[i+1], FromFile: title(host), ToFile: "after " + s.step, Context: 3}
		if err := difflib.WriteUnifiedDiff(r.Out, diff); err != nil {
			return err
		}
	}
	return nil
}
