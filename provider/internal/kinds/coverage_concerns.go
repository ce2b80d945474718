package kinds

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Concern is what a Suspect looks like.
type Concern int

// The concerns.
const (
	noConcern Concern = iota
	// PodSpec is a whole one.
	PodSpec
	// HostSetting picks a node, names another object or reaches into a machine.
	HostSetting
	// Exposure orders or shapes a way in from outside.
	Exposure
	// Image matters only where images are rewritten.
	Image
	// LoneName holds a name and nothing else, as a reference does, but so does a struct whose other fields are left out.
	LoneName
	// Undescribed is a part that a CRD leaves open.
	Undescribed
)

// names are the names of fields, in lower case. A * at either end stands for any text.
type names []string

func namesIn(text string) names { return strings.Fields(text) }

func (n names) match(name string) bool {
	return slices.ContainsFunc(n, func(pattern string) bool {
		rest, anyStart := strings.CutPrefix(pattern, "*")
		text, anyEnd := strings.CutSuffix(rest, "*")
		switch {
		case anyStart && anyEnd:
			return strings.Contains(name, text)
		case anyStart:
			return strings.HasSuffix(name, text)
		case anyEnd:
			return strings.HasPrefix(name, text)
		default:
			return name == text
		}
	})
}

// A sign gives a field away by its name, if it holds the right sort of value.
type sign struct {
	concern       Concern
	holds         func(value any) bool
	names, except names
}

var (
	// aboutAnObject end the names of fields that say how to use an object, and not which.
	aboutAnObject = namesIn("*policy *strategy *type *mode *key *keys *path *dir *file *size *timeout *reclaim*")

	copiedObjects = sign{HostSetting, hasText, namesIn("*secret* *configmap* *credentialname *credentialsname"), aboutAnObject}

	// signs are tried in this order. The first that fits counts.
	signs = []sign{
		copiedObjects,
		{concern: Exposure, holds: isSet, except: namesIn("*policy *seconds *timeout"), names: namesIn(`*ingress* *route *routes *routeoptions
			*loadbalancer* *nodeport* *externalip* *externalname *clusterip* *subdomain
			*servicetype *servicename *serviceannotations *servicelabels`)},

		// Other objects.
		{HostSetting, hasText, namesIn("*claim* *pvc* *serviceaccount*"), aboutAnObject},
		{concern: HostSetting, holds: hasText, names: namesIn("*ref *refs *reference *references datasource"), except: namesIn("*href gitref")},
		{HostSetting, isText, namesIn(`*class *classes *classname *classnames *scheduler *schedulername *queue *queuename *volumename
			*podgroup *podgroupname *issuername *gatewayname namespace namespaces targetnamespace`),
			namesIn("mainclass mainclassname entryclass workerclass driverclass driverclassname")},
		{concern: HostSetting, holds: isListOfStructs, names: namesIn("*env *envs *envvars *envfrom *volumes *containers *sidecars")},

		// Nodes.
		{concern: HostSetting, holds: hasText, names: namesIn(`*nodeselector* *nodename *nodenames *nodelabel *nodelabels *nodelabelkey *nodepool
			*tolerations *topologykey *topologykeys *topologylabel *topologyspreadconstraints schedulinggates`)},
		{concern: HostSetting, holds: isStruct, names: namesIn("*selector *affinity")},

		// The machine.
		{concern: HostSetting, holds: isSet, names: namesIn(`*privileged* *capabilities *securitycontext *sysctl* procmount selinux* seccomp*
			apparmor* *hostpath* *hostnetwork* *hostpid *hostipc *hostport *hostports *hostprocess httpget tcpsocket nfs csi`)},

		{concern: Image, holds: hasText, names: namesIn("*image *images *imagename")},
	}

	// apiName matches what Kubernetes' conventions allow as a field's name. Any other key is a user's, in a map.
	apiName = regexp.MustCompile(`^[a-z][a-zA-Z0-9]*$`)

	// besideAName are the fields that Kubernetes' references have beside the name.
	besideAName = []string{"apiGroup", "apiVersion", "group", "key", "kind", "namespace", "optional", "uid"}

	// inertStructs mean the same on every cluster, or are read by no operator.
	inertStructs = []string{"metadata", "status", "limits", "requests", "minResources", "fieldRef", "resourceFieldRef", "fileKeyRef"}
)

// isInert reports whether nothing in a field can need translating. A CRD may fill in Kubernetes' defaults, so they count as unset.
func (f field) isInert() bool {
	if text, is := f.value.(string); is {
		return text == corev1.DefaultSchedulerName || text == string(corev1.ServiceTypeClusterIP)
	}
	// These are entries of the pod's own spec.
	isPodsClaim := f.name == "claims" && strings.Contains(strings.ToLower(f.parent), "resources")
	_, isMap := f.value.(map[string]any)
	isInertStruct := isMap && slices.Contains(inertStructs, f.name)
	return isPodsClaim || isInertStruct
}

// holdsUsersKeys reports whether a field is a map of labels or annotations, whose keys say nothing.
func (f field) holdsUsersKeys() bool {
	name := strings.ToLower(f.name)
	return strings.HasSuffix(name, "labels") || strings.HasSuffix(name, "annotations")
}

// concern judges one field, and not its parts.
func (f field) concern(cs covers) Concern {
	fields, _ := f.value.(map[string]any)
	switch {
	case f.name == openField:
		return Undescribed
	case isListOfStructs(fields["containers"]) && !cs.into("containers").endWith(everything):
		return PodSpec
	case cs.pickParts():
		return noConcern
	case f.isExposing:
		return f.concernByName([]sign{copiedObjects})
	case f.value == string(corev1.ServiceTypeLoadBalancer), f.value == string(corev1.ServiceTypeNodePort):
		return Exposure
	}
	if concern := f.concernByName(signs); concern != noConcern {
		return concern
	}
	return f.concernByShape()
}

func (f field) concernByName(signs []sign) Concern {
	if f.isItem || !apiName.MatchString(f.name) {
		return noConcern
	}
	name := strings.ToLower(f.name)
	// service.type is the same as serviceType.
	if parent := strings.ToLower(f.parent); strings.HasSuffix(parent, "service") {
		if slices.Contains([]string{"type", "name", "labels", "annotations"}, name) {
			name = parent + name
		}
	}
	for _, s := range signs {
		if s.names.match(name) && !s.except.match(name) && s.holds(f.value) {
			return s.concern
		}
	}
	return noConcern
}

// concernByShape finds a reference under any name.
func (f field) concernByShape() Concern {
	fields, _ := f.value.(map[string]any)
	if !isText(fields["name"]) || f.holdsUsersKeys() {
		return noConcern
	}
	for name := range fields {
		if name != "name" && !slices.Contains(besideAName, name) {
			return noConcern
		}
	}
	switch {
	case len(fields) > 1:
		return HostSetting
	case f.isItem:
		return noConcern // Its name only tells it from the other items.
	default:
		return LoneName
	}
}

// anyLeaf reports whether some value that is neither a list nor a map, at or below a value, meets a condition.
func anyLeaf(value any, meets func(any) bool) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return anyLeaf(item, meets) })
	case map[string]any:
		for _, part := range value {
			if anyLeaf(part, meets) {
				return true
			}
		}
		return false
	default:
		return value != nil && meets(value)
	}
}

func isSet(value any) bool {
	return anyLeaf(value, func(leaf any) bool { return leaf != "" && leaf != false })
}

func hasText(value any) bool { return anyLeaf(value, isText) }

// isText takes a string that is not empty, and a list of such.
func isText(value any) bool {
	if list, isList := value.([]any); isList {
		return slices.ContainsFunc(list, isText)
	}
	text, _ := value.(string)
	return text != ""
}

func isStruct(value any) bool {
	_, isMap := value.(map[string]any)
	return isMap && hasText(value)
}

func isListOfStructs(value any) bool {
	list, _ := value.([]any)
	return slices.ContainsFunc(list, isStruct)
}
