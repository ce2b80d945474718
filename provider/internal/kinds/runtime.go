package kinds

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/runtime"
)

// Runtime is for a kind whose pods are described by another object, which is the remote's and which farnode may not read.
// The job only overrides parts of them, at the Pods that have an Override.
type Runtime struct {
	// Pods are those that runtimes usually have, in the order in which they start.
	Pods []RuntimePod `json:"pods"`
	// Missing is a regular expression for the remote's refusal of a job whose runtime is not there. Such a job waits.
	Missing string `json:"missing"`
	// UnknownPod is one for its refusal of an override of a pod that the runtime lacks. By that, dry runs tell which Pods there are.
	UnknownPod string `json:"unknownPod"`

	missing, unknownPod *regexp.Regexp
}

// RuntimePod is a sort of pod that a runtime may have.
type RuntimePod struct {
	// Name is what an override calls it.
	Name string `json:"name"`
	// When is a CEL condition over spec, for whether to expect the pod where the remote does not tell. Without one, it is expected.
	When string `json:"when"`
	// SureWhen is a CEL condition over spec, for a pod without When. A job that meets it has the pod, whichever others it overrides.
	SureWhen string `json:"sureWhen"`
	// Probe finds a pod that is not expected, where the remote never says UnknownPod.
	Probe *Probe `json:"probe"`
	// Container is the name of its main container.
	Container string `json:"container"`
	// Env is where that container's variables go, if an override may not hold them.
	Env Path `json:"env"`
	// Demand is as for a template. Its key is Name.
	Demand *Demand `json:"demand"`

	when, sureWhen cel.Program
}

// HasRuntime reports whether the kind's pods are described elsewhere. It is false for nil.
func (d *Definition) HasRuntime() bool { return d != nil && d.Runtime != nil }

// Pod returns the one of a name, or else one of which only the name is known.
func (r *Runtime) Pod(name string) RuntimePod {
	if at := slices.IndexFunc(r.Pods, func(p RuntimePod) bool { return p.Name == name }); at >= 0 {
		return r.Pods[at]
	}
	return RuntimePod{Name: name}
}

// SaysMissing reports whether an error of the remote says that a job's runtime is not there.
func (r *Runtime) SaysMissing(err error) bool { return says(r.missing, err) }

// SaysUnknownPod reports whether an error of the remote says that a job overrides a pod which its runtime lacks.
func (r *Runtime) SaysUnknownPod(err error) bool { return says(r.unknownPod, err) }

func says(pattern *regexp.Regexp, err error) bool {
	return pattern != nil && err != nil && pattern.MatchString(err.Error())
}

// Outline is what is known of a job's runtime.
type Outline struct {
	// Form is the index, in the definition's Pods, of the kind of override that the remote takes.
	Form int
	// Pods are the names of the runtime's pods.
	Pods []string
}

// GuessedOutline is for a job whose remote has not told. An override of a pod that the runtime lacks may break the job.
// So one that overrides a pod of an unusual name is not taken to have those which runtimes merely tend to have.
func (d *Definition) GuessedOutline(object map[string]any) Outline {
	outline := d.expectedOutline(object)
	if d.overridesUnusualPod(object) {
		outline.Pods = slices.DeleteFunc(outline.Pods, func(name string) bool {
			pod := d.Runtime.Pod(name)
			return pod.When == "" && !pod.isSure(object)
		})
	}
	return outline
}

// DoubtedPods returns the pods that a copy has no override for, as GuessedOutline leaves them out, though its runtime may have them.
func (d *Definition) DoubtedPods(copied map[string]any) (names []string) {
	if !d.HasRuntime() || !d.overridesUnusualPod(copied) {
		return nil
	}
	overridden := d.OutlineOf(copied).Pods
	for _, pod := range d.Runtime.Pods {
		if pod.When == "" && !slices.Contains(overridden, pod.Name) {
			names = append(names, pod.Name)
		}
	}
	return names
}

func (d *Definition) overridesUnusualPod(object map[string]any) bool {
	form := d.Pods[d.Forms(object)[0]]
	isUnusual := func(name string) bool {
		return !slices.ContainsFunc(d.Runtime.Pods, func(p RuntimePod) bool { return p.Name == name })
	}
	return slices.ContainsFunc(form.items(object), func(item map[string]any) bool { return slices.ContainsFunc(form.namesIn(item), isUnusual) })
}

func (d *Definition) expectedOutline(object map[string]any) Outline {
	outline := Outline{Form: d.Forms(object)[0]}
	for _, pod := range d.Runtime.Pods {
		if pod.isExpected(object) {
			outline.Pods = append(outline.Pods, pod.Name)
		}
	}
	return outline
}

// OutlineOf returns the outline that a copy was made for.
func (d *Definition) OutlineOf(copied map[string]any) Outline {
	outline := Outline{Form: d.Forms(copied)[0]}
	for _, override := range d.Overrides(copied) {
		outline.Pods = append(outline.Pods, override.Name)
	}
	return outline
}

func (p RuntimePod) isExpected(object map[string]any) bool {
	return p.when == nil || specMeets(p.when, object)
}

func (p RuntimePod) isSure(object map[string]any) bool {
	return p.sureWhen != nil && specMeets(p.sureWhen, object)
}

func specMeets(condition cel.Program, object map[string]any) bool {
	result, _, err := condition.Eval(map[string]any{"spec": object["spec"]})
	return err == nil && result.Value() == true
}

// runtimeGroups is PodGroups for the pods that a job is expected to have, and those that it overrides. It changes the object.
func (d *Definition) runtimeGroups(object map[string]any) (groups []PodGroup, err error) {
	if err := d.LayOut(object, d.expectedOutline(object)); err != nil {
		return nil, err
	}
	// A pod that the definition does not list has the index -1, so nothing is taken to end before it starts.
	start := func(o OverrideAt) int {
		return slices.IndexFunc(d.Runtime.Pods, func(p RuntimePod) bool { return p.Name == o.Name })
	}
	overrides := d.Overrides(object)
	slices.SortStableFunc(overrides, func(a, b OverrideAt) int { return start(a) - start(b) })
	for _, override := range overrides {
		group := PodGroup{Where: "the runtime's " + override.Name, Count: 1}
		if runtime.DefaultUnstructuredConverter.FromUnstructured(override.Spec, &group.Spec) != nil {
			continue
		}
		// Those of an override are no further containers.
		group.Spec.Containers, group.Spec.InitContainers = nil, nil
		known := d.Runtime.Pod(override.Name)
		pod := Pod{Container: known.Container, Demand: known.Demand}
		if failure := pod.applyDemand(&group, site{group: Place{Key: known.Name}}.scope(object)); failure != nil && err == nil {
			err = fmt.Errorf("cannot work out the pods of %s: %w", group.Where, failure)
		}
		groups = append(groups, group)
	}
	return groups, err
}

// paths returns the fields that a runtime's description names or reads.
func (r *Runtime) paths() (paths []Path) {
	if r == nil {
		return nil
	}
	for _, pod := range r.Pods {
		paths = append(paths, pod.Env)
		if pod.Probe != nil {
			paths = append(paths, pod.Probe.Path)
		}
		for _, text := range append(pod.Demand.expressions(), pod.When, pod.SureWhen) {
			paths = append(paths, fieldsRead(text)...)
		}
	}
	return paths
}

func (d *Definition) compileRuntime() (err error) {
	overrides := slices.ContainsFunc(d.Pods, func(p Pod) bool { return p.Override != nil })
	if overrides != d.HasRuntime() {
		return errors.New("runtime and an override under pods need each other")
	}
	r := d.Runtime
	if r == nil {
		return nil
	}
	if r.missing, err = optionalPattern(r.Missing); err != nil {
		return fmt.Errorf("runtime.missing: %w", err)
	}
	if r.unknownPod, err = optionalPattern(r.UnknownPod); err != nil {
		return fmt.Errorf("runtime.unknownPod: %w", err)
	}
	for i := range r.Pods {
		if err := r.Pods[i].compile(); err != nil {
			return fmt.Errorf("runtime.pods[%d].%w", i, err)
		}
	}
	return nil
}

func optionalPattern(text string) (*regexp.Regexp, error) {
	if text == "" {
		return nil, nil
	}
	return regexp.Compile(text)
}

func (p *RuntimePod) compile() (err error) {
	if p.Name == "" {
		return errors.New("name is missing")
	}
	if usable := p.Env.Fields() != nil && p.Container != ""; !p.Env.IsZero() && !usable {
		return errors.New("env needs a container, and a path without [] or *")
	}
	if p.When != "" {
		if p.when, err = compile(p.When); err != nil {
			return fmt.Errorf("when: %w", err)
		}
	}
	if p.SureWhen != "" {
		if p.sureWhen, err = compile(p.SureWhen); err != nil {
			return fmt.Errorf("sureWhen: %w", err)
		}
	}
	if p.Probe != nil {
		if err := p.Probe.compile(); err != nil {
			return err
		}
	}
	if p.Demand == nil {
		return nil
	}
	if err := p.Demand.compile(); err != nil {
		return fmt.Errorf("demand.%w", err)
	}
	return nil
}
