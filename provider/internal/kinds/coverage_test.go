package kinds

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	// needsCare matches a field that picks a node, names another object or reaches into a machine.
	needsCare = regexp.MustCompile(`(?i)node\.?selector|clusterSelector|affinity|tolerations|secret|configMap|claim|` +
		`serviceAccount|class(Name)?$|privileged|capabilities|host(Path|Network|PID|IPC|Port|Process)|` + openField)

	harmless = regexp.MustCompile(strings.Join([]string{
		`(KeyRef|KeyRefs\.any)\.(key|optional)$`,          // beside the name, which is checked
		`\.(secrets|configMaps)\[0\]\.(path|secretType)$`, // likewise
		`\.resources\.claims\[0\]`,                        // an entry of the pod's own spec
		`ervice\.(spec\.)?(sessionAffinity|loadBalancerClass)`,
		`^spec\.mainClass$`,
	}, "|"))
)

// handled returns every path at which farnode translates or refuses.
func handled(d *Definition) []Path {
	f := d.PodFields
	paths := slices.Concat(f.NodeSelector, f.NodeSelectorKeys, f.Affinity, f.Tolerations, f.Volumes,
		f.HostNetwork, f.Containers, f.Env, f.EnvFrom, f.SecurityContext)
	for _, pod := range d.Pods {
		paths = append(paths, pod.Template, pod.Spec)
	}
	for _, reference := range d.References {
		paths = append(paths, reference.Path)
	}
	for _, refusal := range d.Refuse {
		paths = append(paths, refusal.Path)
	}
	return paths
}

// unhandled returns the fields of an object that lie under none of the definition's paths. It empties the others.
func unhandled(d *Definition, object map[string]any) []string {
	for _, path := range handled(d) {
		for _, place := range path.Find(object) {
			place.Set(nil)
		}
	}
	return slices.Sorted(slices.Values(leaves("spec", object["spec"])))
}

func leaves(where string, value any) (found []string) {
	switch v := value.(type) {
	case string:
		return []string{where}
	case []any:
		for i, item := range v {
			found = append(found, leaves(fmt.Sprintf("%s[%d]", where, i), item)...)
		}
	case map[string]any:
		for key, field := range v {
			found = append(found, leaves(where+"."+key, field)...)
		}
	}
	return found
}

func TestDefinitionsMatchTheRealCRDs(t *testing.T) {
	for name, d := range builtins(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			full := fullObject(t, d.Resource)
			checkPathsExist(t, d, full)
			for _, field := range unhandled(d, full) {
				if needsCare.MatchString(field) && !harmless.MatchString(field) {
					t.Errorf("the definition misses %s", field)
				}
			}
		})
	}
}

func checkPathsExist(t *testing.T, d *Definition, full map[string]any) {
	t.Helper()
	// Metadata and the keys of maps are in no schema, and authOptions is newer than the pinned KubeRay.
	beyondSchema := regexp.MustCompile(`^metadata\.|\["|\.authOptions\.`)
	paths := append(handled(d), d.ManagedBy)
	for _, pod := range d.Pods {
		paths = slices.Concat(paths, pod.Labels, pod.Annotations)
	}
	for _, path := range paths {
		path.only = nil
		if !path.IsZero() && !beyondSchema.MatchString(path.String()) && len(path.Find(full)) == 0 {
			t.Errorf("the CRD has no %s", path)
		}
	}
}

func TestSparksDefinitionCoversTheSparkConfKeysThatItsOperatorKnows(t *testing.T) {
	source := read(t, sparkOperator.file(t, "pkg/common/spark.go"))
	conf := map[string]any{}
	for _, found := range regexp.MustCompile(`= "(spark\.kubernetes\.[^"]+)"`).FindAllSubmatch(source, -1) {
		conf[strings.ReplaceAll(string(found[1]), "%s", "any")] = "value"
	}
	if len(conf) < 20 {
		t.Fatalf("found only these keys: %v", conf)
	}
	escapes := regexp.MustCompile(`\.namespace$|\.master$|TemplateFile$|oauthToken$`)
	application := map[string]any{"spec": map[string]any{"sparkConf": conf}}
	for _, key := range unhandled(builtins(t)["SparkApplication.v1beta2"], application) {
		if needsCare.MatchString(key) || escapes.MatchString(key) {
			t.Errorf("the definition misses %s", key)
		}
	}
}
