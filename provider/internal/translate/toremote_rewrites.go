package translate

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// Rewrite returns a copy, a pod's or a custom resource's, with the config's rewrites applied.
func Rewrite(rewrites config.Rewrites, d *kinds.Definition, copied map[string]any) (map[string]any, error) {
	w := rewriter(rewrites)
	object := runtime.DeepCopyJSON(copied)
	for _, part := range podParts(d, object) {
		if err := part.edit(w.podSpec); err != nil {
			return nil, err
		}
	}
	editText(d.Rewrites.Images, object, w.image)
	editText(d.Rewrites.Addresses, object, w.addresses)
	editText(d.Rewrites.Resources, object, w.resource)
	w.nodeLabelKeys(d, object)
	return object, nil
}

func editText(paths []kinds.Path, object map[string]any, edit func(string) string) {
	for _, path := range paths {
		for _, place := range path.Find(object) {
			if text, ok := place.Value.(string); ok {
				place.Set(edit(text))
			}
		}
	}
}

type rewriter config.Rewrites

func (w rewriter) podSpec(spec *corev1.PodSpec) {
	eachContainer(spec, func(c *corev1.Container) {
		c.Image = w.image(c.Image)
		w.resources(&c.Resources)
	})
	eachText(spec, func(text *string) { *text = w.addresses(*text) })
	for _, v := range spec.Volumes {
		if v.Image != nil {
			v.Image.Reference = w.image(v.Image.Reference)
		}
	}
	selector := map[string]string{}
	for key, value := range spec.NodeSelector {
		w.label(&key, &value)
		selector[key] = value
	}
	spec.NodeSelector = selector
	for i := range spec.Tolerations {
		t := &spec.Tolerations[i]
		w.label(&t.Key, &t.Value)
		// Clouds taint a node with the name of its accelerator.
		t.Key = w.resource(t.Key)
	}
	for i := range spec.TopologySpreadConstraints {
		w.label(&spec.TopologySpreadConstraints[i].TopologyKey)
	}
	if spec.Affinity != nil {
		w.affinity(spec)
	}
}

// eachText visits the strings of a pod spec that may hold an address.
func eachText(spec *corev1.PodSpec, visit func(*string)) {
	eachContainer(spec, func(c *corev1.Container) {
		for i := range c.Env {
			visit(&c.Env[i].Value)
		}
		for _, words := range [][]string{c.Command, c.Args} {
			for i := range words {
				visit(&words[i])
			}
		}
	})
}

func (w rewriter) affinity(spec *corev1.PodSpec) {
	terms := slices.Clone(RequiredTerms(spec))
	if a := spec.Affinity; a.NodeAffinity != nil {
		for _, preferred := range a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			terms = append(terms, preferred.Preference)
		}
	}
	for _, term := range terms {
		for i := range term.MatchExpressions {
			r := &term.MatchExpressions[i]
			values := make([]*string, len(r.Values))
			for j := range values {
				values[j] = &r.Values[j]
			}
			w.label(&r.Key, values...)
		}
	}
	eachPodTerm(spec, func(t *corev1.PodAffinityTerm) { w.label(&t.TopologyKey) })
}

func (w rewriter) label(key *string, values ...*string) {
	at := slices.IndexFunc(w.NodeLabels, func(r config.LabelRewrite) bool { return r.From == *key })
	if at < 0 {
		return
	}
	*key = cmp.Or(w.NodeLabels[at].To, *key)
	for _, value := range values {
		if to, listed := w.NodeLabels[at].Values[*value]; listed {
			*value = to
		}
	}
}

func (w rewriter) resource(name string) string {
	if at := slices.IndexFunc(w.Resources, func(r config.Rewrite) bool { return r.From == name }); at >= 0 {
		return w.Resources[at].To
	}
	return name
}

func (w rewriter) resources(r *corev1.ResourceRequirements) {
	for _, list := range []*corev1.ResourceList{&r.Requests, &r.Limits} {
		renamed := corev1.ResourceList{}
		for name, amount := range *list {
			to := corev1.ResourceName(w.resource(string(name)))
			amount.Add(renamed[to])
			renamed[to] = amount
		}
		*list = renamed
	}
}

// image matches a name as it is written, and as a runtime would complete it. The longest match wins.
func (w rewriter) image(image string) string {
	if image == "" {
		return ""
	}
	rewritten := image
	longest := 0
	for _, r := range w.Images {
		from := strings.TrimSuffix(r.From, "/")
		for _, name := range []string{image, fullName(image)} {
			if rest, matches := cutImagePrefix(name, from); matches && len(from) > longest {
				longest = len(from)
				rewritten = strings.TrimSuffix(r.To, "/") + rest
			}
		}
	}
	return rewritten
}

// cutImagePrefix is strings.CutPrefix for a prefix that must end where a part of the image's name does.
func cutImagePrefix(image, prefix string) (rest string, found bool) {
	rest, found = strings.CutPrefix(image, prefix)
	if !found || rest == "" {
		return rest, found
	}
	// A colon starts a tag, unless a path follows: then it starts another registry's port.
	startsTag := rest[0] == ':' && !strings.Contains(rest, "/")
	return rest, startsTag || rest[0] == '/' || rest[0] == '@'
}

// defaultRegistry is where runtimes look for an image that names none.
const defaultRegistry = "docker.io"

func fullName(image string) string {
	first, _, hasPath := strings.Cut(image, "/")
	isRegistry := strings.ContainsAny(first, ".:") || first == "localhost"
	if !hasPath || !isRegistry {
		image = defaultRegistry + "/" + image
	}
	if name, isDefault := strings.CutPrefix(image, defaultRegistry+"/"); isDefault && !strings.Contains(name, "/") {
		return defaultRegistry + "/library/" + name
	}
	return image
}

// addresses replaces whole names only, in one scan, so that no result is rewritten again.
func (w rewriter) addresses(text string) string {
	if !slices.ContainsFunc(w.Addresses, func(r config.Rewrite) bool { return strings.Contains(text, r.From) }) {
		return text
	}
	var out strings.Builder
	for at := 0; at < len(text); {
		longest := config.Rewrite{To: text[at : at+1]}
		for _, r := range w.Addresses {
			matches := strings.HasPrefix(text[at:], r.From) && isWhole(text, at, at+len(r.From))
			if matches && len(r.From) > len(longest.From) {
				longest = r
			}
		}
		out.WriteString(longest.To)
		at += max(len(longest.From), 1)
	}
	return out.String()
}

// isWhole reports whether text[start:end] is not part of a longer host name.
func isWhole(text string, start, end int) bool {
	at := func(i int) rune {
		if i < 0 || i >= len(text) {
			return ' '
		}
		return rune(text[i])
	}
	inName := func(i int) bool { return unicode.IsLetter(at(i)) || strings.ContainsRune("0123456789-_", at(i)) }
	// goesOn looks outwards from one edge of the match.
	goesOn := func(edge, step int) bool {
		anotherLabel := at(edge+step) == '.' && inName(edge+2*step)
		nameFollows := inName(edge+step) || anotherLabel
		return inName(edge) && nameFollows
	}
	return !goesOn(start, -1) && !goesOn(end-1, 1)
}
