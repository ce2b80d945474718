// Package kinds describes custom resources to farnode.
//
// A Definition says where a kind keeps its pods and references, and how to read and write its
// status. The built-in ones are the YAML files in builtin/. No Go code knows any one kind.
package kinds

import (
	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Definition is one kind definition file.
type Definition struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Plugin is the name that switches the kind on. Several definitions may share one.
	Plugin   string   `json:"plugin"`
	Resource Resource `json:"resource"`
	// Embeds are the specs of built-in kinds that lie within this kind's.
	Embeds []Embed `json:"embeds"`

	Pods       []Pod       `json:"pods"`
	PodFields  PodFields   `json:"podFields"`
	References []Reference `json:"references"`
	// Runtime is set if the pods are described by another object, and the Pods here only override them.
	Runtime *Runtime `json:"runtime"`
	// OptionalFields are those that only some releases of the CRD have.
	OptionalFields []Path `json:"optionalFields"`
	// ChildMetadata are maps of labels or annotations outside any metadata, for objects that the operator makes other than pods.
	ChildMetadata []Path `json:"childMetadata"`
	// DefaultAccounts says where to name a service account when the object names none.
	// If it is empty, every pod spec gets one.
	DefaultAccounts []DefaultAccount `json:"defaultAccounts"`
	// PullSecrets is set where one list of names serves all pods. The pull secrets of their Accounts go there.
	PullSecrets Path `json:"pullSecrets"`
	// Services are the places where the object shapes a Service or an Ingress that its operator makes.
	Services []Service `json:"services"`
	// Refuse lists fields that cannot be forwarded.
	Refuse []Refusal `json:"refuse"`
	// Harmless lists fields that may pass as they are, though they look as if they needed translating.
	Harmless []Harmless `json:"harmless"`
	// OperatorRoles are fields that make the operator grant the job's pods rights to their whole namespace.
	OperatorRoles []Path `json:"operatorRoles"`
	// OperatorClaims are fields that make the operator create PersistentVolumeClaims, or mount those that have their names already.
	OperatorClaims []Condition `json:"operatorClaims"`
	// OperatorMounts are patterns for the names of volumes that the operator mounts unasked.
	// The Secrets and ConfigMaps of a volume are copied only if something mounts it.
	OperatorMounts []string `json:"operatorMounts"`
	// OperatorConnectsTo is set if the operator must reach a pod of the job over the network. It has the labels
	// that the operator gives that pod, with * for a value that differs from job to job.
	OperatorConnectsTo map[string]string `json:"operatorConnectsTo"`
	// PodOwners are the kinds that can stand between an object and its pods in a chain of owners.
	PodOwners []Resource `json:"podOwners"`
	// Drivers are label selectors for the pods that lead a job, such as its driver or head. Their shadows, and so their logs,
	// stay after the operator has deleted them.
	Drivers []string `json:"drivers"`
	// MergeKeys tell apart the items of lists outside pod specs, for overlays and for updates to a copy.
	MergeKeys []MergeKey `json:"mergeKeys"`
	// Rewrites are the strings outside pod specs that the config's rewrites apply to.
	Rewrites Rewrites `json:"rewrites"`
	// ManagedBy is the field that tells the host's operator to leave the object alone.
	ManagedBy Path `json:"managedBy"`
	// ManagedByDefault is the value that the CRD gives that field. It counts as none.
	ManagedByDefault string `json:"managedByDefault"`
	// Sharing keeps the jobs of several host namespaces apart in one remote namespace.
	Sharing Sharing `json:"sharing"`
	// Children are what the host's operator is kept from creating for a forwarded object.
	Children Children `json:"children"`
	// Scheduled says that the operator starts runs from time to time, as for a CronJob. Pods then describes one run.
	// Such an object takes room and quota only for the pods that it has, and never moves once it has a copy.
	Scheduled bool `json:"scheduled"`
	// QueueLabels are maps of labels in which the name of a queue has Kueue hold the object's pods or runs one by one, and not the
	// object by a suspend. Kueue would never see those on the remote, so an object with one is left to the host's operator.
	QueueLabels []Path `json:"queueLabels"`
	// Unstarted is CEL over spec and status: the object is not suspended, but its operator has started nothing since it was.
	Unstarted string `json:"unstarted"`

	// AfterEnd says which edits reach a job that has ended, and what may outlive its end.
	AfterEnd AfterEnd `json:"afterEnd"`

	// Suspended is CEL over spec and status: the operator has acted on a suspend, and makes no more pods.
	Suspended string `json:"suspended"`
	// Succeeded and Failed are CEL expressions over spec and status. A long-lived kind may leave both out.
	Succeeded string   `json:"succeeded"`
	Failed    string   `json:"failed"`
	Statuses  Statuses `json:"statuses"`
	// Deadlines are the times after which the operator fails a job. farnode counts them on the host, where the job may wait.
	Deadlines []Deadline `json:"deadlines"`
	// DeleteAfter are the times from a job's end until the operator deletes the job itself, and not only what it has made for it.
	DeleteAfter []Timer `json:"deleteAfter"`

	succeeded, failed, suspended, neverStarted cel.Program
	drivers                                    []labels.Selector
	// text is what it was read from, unless it is built in.
	text string
}

// Text returns what Parse can read the definition from again. It is empty for a built-in one.
func (d *Definition) Text() string { return d.text }

// Resource names a kind in the API.
type Resource struct {
	Group   string `json:"group"`
	Version string `json:"version"`
	Kind    string `json:"kind"`
	Plural  string `json:"plural"`
}

// GVR returns the resource as clients take it.
func (r Resource) GVR() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: r.Group, Version: r.Version, Resource: r.Plural}
}

// GVK returns the kind as objects carry it.
func (r Resource) GVK() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: r.Group, Version: r.Version, Kind: r.Kind}
}

// String returns the name of the CRD, such as rayjobs.ray.io.
func (r Resource) String() string { return r.GVR().GroupResource().String() }

// Pod is a place where an object describes pods. It has either Template or Spec.
type Pod struct {
	Template Path `json:"template"`
	Spec     Path `json:"spec"`
	// Labels and Annotations are maps outside the template that the operator also puts on these pods.
	Labels      []Path `json:"labels"`
	Annotations []Path `json:"annotations"`
	// LabelKeys and AnnotationKeys are map entries whose key ends in that of a label or an annotation: the text of the path's last *.
	LabelKeys      []Path `json:"labelKeys"`
	AnnotationKeys []Path `json:"annotationKeys"`
	// Implied is set where the operator makes this pod by itself if the object has no Template.
	Implied *Implied `json:"implied"`
	// Override is set where this is only a part of a pod that the Runtime describes.
	Override *Override `json:"override"`
	// Demand is the number and the size of these pods. Without it, there is one pod for each template.
	Demand *Demand `json:"demand"`
	// NeedsToken is a field that, if set, has these pods use the remote's API. They then keep their token, whatever the host's account says.
	NeedsToken Path `json:"needsToken"`
	// Container is set where the template is optional and the operator fills it in. It is the name
	// of the main container, which farnode adds when the host's admission has something for it.
	Container string `json:"container"`
	// Defaults are set, where they are empty, along with Container.
	Defaults []Default `json:"defaults"`
	// Accounts lead to these pods' service account, for Definition.PullSecrets. The first that is set wins.
	Accounts []Path `json:"accounts"`
}

// Default is a value for a field that is empty.
type Default struct {
	Path  Path   `json:"path"`
	Value string `json:"value"`
}

// PodFields are parts of a pod spec that lie outside any, each in its Kubernetes type.
type PodFields struct {
	NodeSelector []Path `json:"nodeSelector"`
	// NodeSelectorKeys are map entries whose key ends in a node label: the text of the path's last *.
	NodeSelectorKeys []Path `json:"nodeSelectorKeys"`
	Affinity         []Path `json:"affinity"`
	Tolerations      []Path `json:"tolerations"`
	Volumes          []Path `json:"volumes"`
	HostNetwork      []Path `json:"hostNetwork"`
	Containers       []Path `json:"containers"`
	Env              []Path `json:"env"`
	EnvFrom          []Path `json:"envFrom"`
	// Resources, SecurityContext and Lifecycle are those of a container.
	Resources          []Path `json:"resources"`
	SecurityContext    []Path `json:"securityContext"`
	Lifecycle          []Path `json:"lifecycle"`
	PodSecurityContext []Path `json:"podSecurityContext"`
}

// MergeKey is the field that identifies the items of the list at Path.
type MergeKey struct {
	Path Path   `json:"path"`
	Key  string `json:"key"`
}

// Rewrites are paths to strings, by what they hold.
type Rewrites struct {
	Images []Path `json:"images"`
	// Addresses lead to any text that may hold one.
	Addresses []Path `json:"addresses"`
	// Resources lead to the names of resources, such as nvidia.com/gpu.
	Resources []Path `json:"resources"`
}

// Target is the kind of thing that a name refers to.
type Target string

// The targets of references.
const (
	Secret                Target = "Secret"
	PullSecret            Target = "PullSecret" // a Secret that may be missing
	ConfigMap             Target = "ConfigMap"
	ServiceAccount        Target = "ServiceAccount"
	PersistentVolumeClaim Target = "PersistentVolumeClaim"
	StorageClass          Target = "StorageClass"
	PriorityClass         Target = "PriorityClass"
	RuntimeClass          Target = "RuntimeClass"
	ResourceClaim         Target = "ResourceClaim"
	ResourceClaimTemplate Target = "ResourceClaimTemplate"
	SchedulingGroup       Target = "PodGroup" // of Kubernetes' own scheduler
	Scheduler             Target = "Scheduler"
	HostPath              Target = "HostPath"
	NFSServer             Target = "NFSServer"
	Object                Target = "Object"    // of any other kind, which is never copied
	NodeLabel             Target = "NodeLabel" // the key of one, such as a topology
	Queue                 Target = "Queue"     // of a batch scheduler, such as Volcano
)

// Format says how a name is written.
type Format string

// The formats of references. Without one, the value is the name.
const (
	NameAndKey Format = "nameAndKey" // the value is name:key
	CommaList  Format = "commaList"  // the value is a,b,c
	InKey      Format = "inKey"      // the name is the text of the path's last *
	FieldPath  Format = "fieldPath"  // the value is metadata.labels['name'], for a NodeLabel
)

// Reference is a string outside any pod spec that names another object.
type Reference struct {
	To     Target `json:"to"`
	Path   Path   `json:"path"`
	Format Format `json:"format"`
	// KeyField is a field beside the name that says which one key is used.
	KeyField string `json:"keyField"`
	// Kind is that of an Object, unless the field KindField beside the name gives another.
	Kind      string `json:"kind"`
	KindField string `json:"kindField"`
	// SharedKinds are those whose objects the remote offers to all, so that their names need no mapping.
	SharedKinds []string `json:"sharedKinds"`
	// Except lists values that are not names.
	Except []string `json:"except"`
}

// DefaultAccount is set at Path if Path and all of Unless are empty. Path is also a Reference.
type DefaultAccount struct {
	Path   Path   `json:"path"`
	Unless []Path `json:"unless"`
}

// Statuses are what farnode writes while no operator does. Their strings may hold ${reason},
// ${message}, ${created} and ${now}.
type Statuses struct {
	Waiting map[string]any `json:"waiting"`
	Failed  map[string]any `json:"failed"`
}
