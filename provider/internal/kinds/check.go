package kinds

import (
	"fmt"
	"slices"
	"time"

	"github.com/google/cel-go/cel"
	celast "github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Report is what checks of a definition have found. Only Problems make it unusable.
type Report struct{ Notes, Warnings, Problems []string }

func (r *Report) problem(format string, args ...any) {
	r.Problems = appendNew(r.Problems, fmt.Sprintf(format, args...))
}

func (r *Report) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// CheckCRD compares a definition with its kind's CRD.
func (r *Report) CheckCRD(d *Definition, crd *CRD) {
	if crd.plural != d.Resource.Plural {
		r.problem("the CRD's plural is %q, not %q", crd.plural, d.Resource.Plural)
	}
	if crd.scope != "Namespaced" {
		r.problem("the CRD's scope is %q; farnode forwards only namespaced kinds", crd.scope)
	}
	if !crd.versionOf(d).servesStatus {
		r.problem("the CRD has no status subresource, through which farnode reports")
	}
	for _, path := range d.paths() {
		// No CRD describes an object's own metadata.
		described := !path.IsZero() && path.steps[0].key != "metadata"
		if described && !d.isInMissingOption(path, crd) && !crd.versionOf(d).schema.allows(path.steps) {
			r.problem("the CRD has no %s", path)
		}
	}
	cause := Cause{Reason: "Reason", Message: "message", Created: time.Now(), Now: time.Now()}
	for _, fault := range crd.versionOf(d).schema.violations("status", cause.Fill(d.Statuses.Waiting)) {
		r.problem("statuses.waiting: %s", fault)
	}
	for _, fault := range crd.versionOf(d).schema.violations("status", cause.Fill(d.Statuses.Failed)) {
		r.problem("statuses.failed: %s", fault)
	}
	full := crd.fullObject(d)
	r.checkCounts(d, full)
	r.checkCoverage(d, full)
}

// CheckSample says what a definition finds in an object of its kind. crd may be nil.
func (r *Report) CheckSample(d *Definition, crd *CRD, sample *unstructured.Unstructured) {
	name := sample.GetKind() + " " + sample.GetName()
	if crd != nil {
		for _, fault := range crd.versionOf(d).schema.violations("spec", sample.Object["spec"]) {
			r.problem("%s: %s", name, fault)
		}
	}
	r.checkSamplePods(d, name, sample)
	r.checkSampleDemand(d, name, sample.Object)
	r.checkSampleTimers(d, name, sample)
	for _, reference := range d.References {
		for _, place := range reference.Path.Find(sample.Object) {
			r.note("%s: a %s at %s", name, reference.To, place.Where)
		}
	}
	if sample.Object["status"] != nil {
		words := map[Outcome]string{Unfinished: "unfinished", Succeeded: "succeeded", Failed: "failed"}
		r.note("%s: its status reads as %s", name, words[d.Outcome(sample)])
	}
	r.checkCoverage(d, sample.Object)
}

func (r *Report) checkSamplePods(d *Definition, name string, sample *unstructured.Unstructured) {
	pods := 0
	for _, pod := range d.Pods {
		for _, place := range append(pod.Template.Find(sample.Object), pod.Spec.Find(sample.Object)...) {
			fields, _ := place.Value.(map[string]any)
			if !pod.Template.IsZero() {
				fields, _ = fields["spec"].(map[string]any)
			}
			pods++
			if fields["containers"] == nil && pod.isWhole() {
				r.problem("%s: %s has no containers; is it a template, or a spec?", name, place.Where)
			} else {
				r.note("%s: pods at %s", name, place.Where)
			}
		}
	}
	if pods == 0 && slices.ContainsFunc(d.Pods, Pod.isWhole) {
		r.problem("%s: no path under pods leads to anything", name)
	}
}

// isWhole reports whether an object must have this template, with its containers.
func (p Pod) isWhole() bool { return p.Container == "" && p.Override == nil }

// isInMissingOption reports whether a path leads into one of OptionalFields that a CRD lacks.
func (d *Definition) isInMissingOption(path Path, crd *CRD) bool {
	return slices.ContainsFunc(d.OptionalFields, func(field Path) bool {
		start := path.steps[:min(len(field.steps), len(path.steps))]
		isWithin := slices.EqualFunc(start, field.steps, func(a, b step) bool { return a.key == b.key })
		return isWithin && !crd.versionOf(d).schema.allows(field.steps)
	})
}

func (r *Report) checkCoverage(d *Definition, object map[string]any) {
	for _, s := range d.Suspects(object) {
		switch s.Concern {
		case PodSpec:
			r.problem("%s is a pod spec that pods does not list, so an object that sets it would be refused", s.Where)
		case Image:
			r.Warnings = appendNew(r.Warnings, s.Where+" may be an image, and rewrites.images does not list it")
		default:
			r.Warnings = appendNew(r.Warnings, s.Where+" may pick a node, name an object, reach into a machine or expose a port, and no path covers it")
		}
	}
}

// paths returns every place that the definition names.
func (d *Definition) paths() []Path {
	paths := slices.Concat(d.handled(), d.conditionPaths(), d.Rewrites.Images, d.Rewrites.Addresses, d.Rewrites.Resources,
		[]Path{d.ManagedBy, d.PullSecrets}, fieldsRead(d.Succeeded), fieldsRead(d.Failed), fieldsRead(d.Unstarted))
	for _, pod := range d.Pods {
		paths = slices.Concat(paths, pod.Labels, pod.Annotations, pod.LabelKeys, pod.AnnotationKeys, pod.Accounts, []Path{pod.NeedsToken})
		paths = slices.Concat(paths, pod.demandPaths(), pod.overridePaths())
		if pod.Implied != nil {
			paths = slices.Concat(paths, []Path{pod.Implied.ImageFrom}, fieldsRead(pod.Implied.When))
		}
		for _, value := range pod.Defaults {
			paths = append(paths, value.Path)
		}
	}
	for _, h := range d.Harmless {
		paths = append(paths, h.Path)
	}
	paths = slices.Concat(paths, d.Runtime.paths(), d.ChildMetadata, d.timerPaths(), d.AfterEnd.paths())
	for _, account := range d.DefaultAccounts {
		paths = append(paths, account.Path)
		paths = append(paths, account.Unless...)
	}
	for _, key := range d.MergeKeys {
		paths = append(paths, key.Path.then("[]", step{items: true}).then("."+key.Key, step{key: key.Key}))
	}
	return paths
}

func (p Path) then(text string, next step) Path {
	return Path{text: p.text + text, steps: append(slices.Clip(p.steps), next)}
}

// fieldsRead returns the fields of spec and status that an expression names. A misspelt one is
// no error in CEL: the job would just never end.
func fieldsRead(expression string) []Path { return fieldsReadIn(Path{}, expression) }

// fieldsReadIn is fieldsRead for an expression in which the variable group stands for a path.
func fieldsReadIn(group Path, expression string) (paths []Path) {
	env, err := cel.NewEnv(cel.OptionalTypes())
	if err != nil {
		return nil
	}
	parsed, issues := env.Parse(expression)
	if issues.Err() != nil {
		return nil
	}
	celast.PreOrderVisit(parsed.NativeRep().Expr(), celast.NewExprVisitor(func(e celast.Expr) {
		if path := selection(group, e); len(path.steps) > 1 {
			paths = append(paths, path)
		}
	}))
	return paths
}

// selection returns the path of an expression such as status.a.?b, and the zero Path for any other.
func selection(group Path, e celast.Expr) Path {
	var operand celast.Expr
	var field string
	switch name := e.AsIdent(); {
	case name == "spec", name == "status":
		return Path{text: name, steps: []step{{key: name}}}
	case name == "group":
		return group
	case e.Kind() == celast.SelectKind:
		operand, field = e.AsSelect().Operand(), e.AsSelect().FieldName()
	case e.AsCall().FunctionName() == operators.OptSelect:
		operand, field = e.AsCall().Args()[0], fmt.Sprint(e.AsCall().Args()[1].AsLiteral())
	default:
		return Path{}
	}
	if parent := selection(group, operand); !parent.IsZero() {
		return parent.Below(field)
	}
	return Path{}
}
