package marks

import (
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// Owner is one virtual node of one host. Everything that it makes on the remote says so.
type Owner struct {
	// Host is the UID of the host's kube-system namespace.
	Host types.UID
	Node string
}

// Source is the host object behind a copy.
type Source struct {
	types.NamespacedName
	UID types.UID
}

// SourceOf names a host object.
func SourceOf(host metav1.Object) Source {
	return Source{types.NamespacedName{Namespace: host.GetNamespace(), Name: host.GetName()}, host.GetUID()}
}

// ID is the value of OwnerLabel.
func (o Owner) ID() string { return Digest(20, string(o.Host), o.Node) }

// Labels select the owner's copies of one kind. The kind matters: operators hand a copy's labels
// down to what they make for it, and those objects are not farnode's.
func (o Owner) Labels(kind string) labels.Set {
	return labels.Set{OwnerLabel: o.ID(), KindLabel: strings.ToLower(kind)}
}

// Stamp marks an object as the owner's copy of source.
func (o Owner) Stamp(copied metav1.Object, kind string, source Source) {
	own := o.Labels(kind)
	own[HostNamespaceLabel] = source.Namespace
	copied.SetLabels(labels.Merge(copied.GetLabels(), own))
	copied.SetAnnotations(labels.Merge(copied.GetAnnotations(), labels.Set{
		HostClusterAnnotation:   string(o.Host),
		NodeAnnotation:          o.Node,
		HostNamespaceAnnotation: source.Namespace,
		HostNameAnnotation:      source.Name,
		HostUIDAnnotation:       string(source.UID),
	}))
}

// Source reads back what Stamp wrote. It is false for anything that this owner did not stamp as that kind.
func (o Owner) Source(copied metav1.Object, kind string) (Source, bool) {
	a := copied.GetAnnotations()
	source := Source{
		NamespacedName: types.NamespacedName{Namespace: a[HostNamespaceAnnotation], Name: a[HostNameAnnotation]},
		UID:            types.UID(a[HostUIDAnnotation]),
	}
	sameOwner := a[HostClusterAnnotation] == string(o.Host) && a[NodeAnnotation] == o.Node
	sameKind := copied.GetLabels()[KindLabel] == strings.ToLower(kind)
	return source, sameOwner && sameKind
}

// Workload is Source for pods and custom resources. It is also false for a clone that somebody
// made of a copy under a name of their own.
func (o Owner) Workload(copied metav1.Object, kind string) (Source, bool) {
	source, stamped := o.Source(copied, kind)
	if !stamped || source.UID == "" {
		return source, false
	}
	return source, source.isCopyName(copied.GetName())
}

func (s Source) isCopyName(name string) bool { return name == s.Name || name == s.SpareName() }

// SpareName is the name of a pod's copy when its own is taken.
func (s Source) SpareName() string { return shorten(s.Name, 54) + "-" + Digest(8, string(s.UID)) }

// AnchorName names the ConfigMap that controls the owner's pods in a remote namespace.
func (o Owner) AnchorName() string { return o.generated("farnode-"+o.Node, "anchor") }

// ReferenceName names the copy of some keys of a Secret or ConfigMap.
func (o Owner) ReferenceName(namespace string, ref Reference) string {
	return o.generated(ref.Name, append([]string{string(ref.Kind), namespace, ref.Name}, ref.Keys...)...)
}

// generated names have no dots and at most 56 characters, because Spark names a volume after its Secret.
func (o Owner) generated(name string, parts ...string) string {
	return shorten(strings.ReplaceAll(name, ".", "-"), 37) + "-fn" + Digest(16, append([]string{o.ID()}, parts...)...)
}

var generatedName = regexp.MustCompile(`-fn[0-9a-f]{16}$`)

// IsGenerated reports whether a name is that of some farnode's anchor, or copied Secret or ConfigMap.
func IsGenerated(name string) bool { return generatedName.MatchString(name) }

func shorten(name string, length int) string {
	return strings.TrimRight(name[:min(len(name), length)], "-.")
}
