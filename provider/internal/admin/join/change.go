package join

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
)

// change is what join does to one object. One that is new has no before, and one that goes has no after.
type change struct {
	before, after install.Object
	// overwrites are the fields that somebody else has set.
	overwrites []string
}

// planChange has the server work out the result, so that its defaults are on both sides. leaving are the objects that go.
func planChange(ctx context.Context, c *cluster.Clients, wanted install.Object, leaving []install.Object) (change, error) {
	before, err := wanted.Live(ctx, c.Dynamic)
	if at := slices.IndexFunc(leaving, func(o install.Object) bool { return succeeds(wanted, o) }); at >= 0 {
		before = leaving[at]
	}
	if err != nil || !before.Exists() {
		return change{after: wanted}, err
	}
	after, err := wanted.Preview(ctx, c.Dynamic)
	return change{before: before, after: after, overwrites: wanted.Overwrites(ctx, c.Dynamic)}, err
}

// succeeds reports whether a shared policy takes the place of another. Their names end with a digest of what they say.
func succeeds(next, old install.Object) bool {
	return len(next.Sharers()) > 0 && len(old.Sharers()) > 0 && install.Stem(next.String()) == install.Stem(old.String())
}

func (c change) object() install.Object {
	if c.after.Exists() {
		return c.after
	}
	return c.before
}

func (c change) isOfPolicy() bool { return c.object().Resource().Group == admissionv1.GroupName }

// isOfRights counts the admission policies in, since they narrow the roles.
func (c change) isOfRights() bool {
	return c.object().Resource().Group == rbacv1.GroupName || c.isOfPolicy()
}

// lines returns a heading and the difference under it, or nothing if there is none.
func (c change) lines() []string {
	was, now := comparableText(c.before), comparableText(c.after)
	if was == now {
		return nil
	}
	heading, isUpdate := c.heading(), c.before.Exists() && c.after.Exists()
	var body []string
	switch kind := c.object().GetKind(); {
	case kind == "Secret":
		heading += "; its values are not shown"
	case strings.HasSuffix(kind, "Role"):
		if body = rightsDiff(grantsOf(c.before), grantsOf(c.after)); len(body) == 0 && isUpdate {
			return nil
		}
	case isUpdate, c.after.Exists() && !c.isOfPolicy():
		body = textDiff(was, now)
	}
	for i := range body {
		body[i] = "    " + body[i]
	}
	return append([]string{heading}, body...)
}

func (c change) heading() string {
	switch {
	case !c.before.Exists():
		return c.after.String() + " is new"
	case !c.after.Exists():
		return c.before.String() + " goes"
	case len(c.overwrites) > 0:
		return c.after.String() + " changes, which overwrites " + strings.Join(c.overwrites, ", ")
	}
	return c.after.String() + " changes"
}

// comparableText leaves out what the server, other nodes and the tools write for themselves.
func comparableText(o install.Object) string {
	if !o.Exists() {
		return ""
	}
	object := o.DeepCopy()
	annotations, labels := object.GetAnnotations(), object.GetLabels()
	for _, key := range []string{corev1.LastAppliedConfigAnnotation, marks.JoinAnnotation, install.RevisionAnnotation} {
		delete(annotations, key)
	}
	maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, marks.SharerPrefix) })
	unstructured.RemoveNestedField(object.Object, "metadata")
	unstructured.RemoveNestedField(object.Object, "status")
	object.SetName(o.GetName())
	object.SetLabels(labels)
	if len(annotations) > 0 {
		object.SetAnnotations(annotations)
	}
	text, _ := yaml.Marshal(object.Object) // What was decoded always encodes.
	return string(text)
}

func textDiff(was, now string) (lines []string) {
	const linesAround = 3
	split := func(text string) []string { return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' }) }
	a, b := split(was), split(now)
	add := func(mark string, some []string) {
		for _, line := range some {
			lines = append(lines, mark+line)
		}
	}
	for i, group := range difflib.NewMatcherWithJunk(a, b, false, nil).GetGroupedOpCodes(linesAround) {
		if i > 0 {
			lines = append(lines, "  ...")
		}
		for _, op := range group {
			if op.Tag == 'e' {
				add("  ", a[op.I1:op.I2])
				continue
			}
			add("- ", a[op.I1:op.I2])
			add("+ ", b[op.J1:op.J2])
		}
	}
	return lines
}

// grants are the verbs that a role allows, by what they are for. How its rules are cut and ordered does not show in them.
type grants map[string]sets.Set[string]

func grantsOf(o install.Object) grants {
	var role rbacv1.ClusterRole
	if o.Exists() {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &role) // Both kinds of role have these rules.
	}
	all := grants{}
	for _, rule := range role.Rules {
		for _, target := range targetsOf(rule) {
			all[target] = all[target].Union(sets.New(rule.Verbs...))
		}
	}
	return all
}

// targetsOf returns such as "rayjobs.ray.io/status" and "nodes named east".
func targetsOf(rule rbacv1.PolicyRule) []string {
	targets := slices.Clone(rule.NonResourceURLs)
	for _, group := range rule.APIGroups {
		for _, resource := range rule.Resources {
			name, subresource, _ := strings.Cut(resource, "/")
			target := strings.TrimSuffix(strings.TrimSuffix(name+"."+group, ".")+"/"+subresource, "/")
			if len(rule.ResourceNames) == 0 {
				targets = append(targets, target)
			}
			for _, object := range rule.ResourceNames {
				targets = append(targets, target+" named "+object)
			}
		}
	}
	return targets
}

func rightsDiff(was, now grants) []string {
	return append(now.beyond(was, "+ "), was.beyond(now, "- ")...)
}

func (g grants) beyond(other grants, mark string) (lines []string) {
	for _, target := range slices.Sorted(maps.Keys(g)) {
		if verbs := g[target].Difference(other[target]); len(verbs) > 0 {
			lines = append(lines, mark+strings.Join(sets.List(verbs), ", ")+" "+target)
		}
	}
	return lines
}
