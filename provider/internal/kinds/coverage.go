package kinds

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	// needsCare matches a field that picks a node, names another object, reaches into a machine or exposes a port.
	needsCare = regexp.MustCompile(`(?i)node\.?selector|clusterSelector|affinity|tolerations|secret|configMap|claim|` +
		`serviceAccount|schedulerName|class(Name)?$|privileged|capabilities|host(Path|Network|PID|IPC|Port|Process)|` +
		`securityContext|sysctl|procMount|seLinux|seccomp|appArmor|httpGet|tcpSocket|\b(nfs|csi)\b|` +
		`ingress|route|loadBalancer|nodePort|external(IP|Name)|clusterIP|subdomain|service\.?(Type|Name|Annotation|Label)|` + openField)

	// harmless matches the fields that needsCare takes by mistake.
	harmless = regexp.MustCompile(strings.Join([]string{
		`(KeyRef|KeyRefs\.any)\.(key|optional)$`,         // beside the name, which is checked
		`\.(secrets|configMaps)\[\]\.(path|secretType)$`, // likewise
		`\.resources\.claims\[\]`,                        // an entry of the pod's own spec
		`\.servicePort(Name)?$`,                          // of a Service whose type is checked
		`ervice\.status\.`,                               // no operator can create a Service with one
		`\.mainClass$`,
	}, "|"))
)

// handled returns every path at which farnode translates or refuses.
func (d *Definition) handled() []Path {
	f := d.PodFields
	paths := slices.Concat(f.NodeSelector, f.NodeSelectorKeys, f.Affinity, f.Tolerations, f.Volumes,
		f.HostNetwork, f.Containers, f.Env, f.EnvFrom, f.SecurityContext, f.Lifecycle, f.PodSecurityContext)
	for _, service := range d.Services {
		paths = append(paths, service.paths()...)
	}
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

// unhandled is what lies under none of a definition's paths, and so would reach the remote unchecked.
type unhandled struct{ podSpecs, fields []string }

// unhandledIn returns what the definition leaves unchecked in an object. It changes the object, emptying what is handled.
func (d *Definition) unhandledIn(object map[string]any) (u unhandled) {
	for _, path := range d.handled() {
		for _, place := range path.Find(object) {
			place.Set(nil)
		}
	}
	u.collect("spec", object["spec"])
	return u
}

func (u *unhandled) collect(where string, value any) {
	switch v := value.(type) {
	case nil:
	case []any:
		for _, item := range v {
			u.collect(where+"[]", item)
		}
	case map[string]any:
		if _, isPodSpec := v["containers"].([]any); isPodSpec {
			u.podSpecs = appendNew(u.podSpecs, where)
			return
		}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			u.collect(where+"."+key, v[key])
		}
	default:
		u.fields = append(u.fields, where)
	}
}

// suspects returns the fields that need care, each only as far as the name that says so.
func (u unhandled) suspects() (found []string) {
	for _, field := range u.fields {
		match := needsCare.FindStringIndex(field)
		if match == nil || harmless.MatchString(field) {
			continue
		}
		end := match[1]
		restOfName, _, _ := strings.Cut(field[end:], ".")
		found = appendNew(found, field[:end]+restOfName)
	}
	return found
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
