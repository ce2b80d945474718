package translate

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// A job's pods are led to the host's API in two steps. The first marks those of listed accounts, while they still name the host's.
// The second follows the overlays and plugins, so that it reaches the containers which they add.

// passingMark holds the account between the steps. It follows a template that an overlay moves, and no overlay may pass on one of the marks.
const passingMark = "host-api.farnode.dev/account"

// markHostAccounts is the first step. It returns how many pod specs it has marked.
func (r Rules) markHostAccounts(d *kinds.Definition, object map[string]any, hostNamespace string) (marked int, err error) {
	for _, pod := range d.Pods {
		listed := r.listedAccountsOf(pod, object, hostNamespace)
		if len(listed) == 0 {
			continue
		}
		if why := hostAPIObstacle(d, pod, object); why != "" {
			err = cmp.Or(err, r.refuseHostAPI(listed[0], why))
			continue
		}
		if pod.Container != "" {
			err = cmp.Or(err, ensureContainer(pod, object))
		}
		for _, part := range podSpecs(pod, object) {
			if account := accountOfPart(pod, object, part); r.listsAccount(hostNamespace, account) {
				annotationsToEdit(pod, object, part)[passingMark] = account
				marked++
			}
		}
	}
	return marked, err
}

// leadJobToHostAPI is the second step.
func (r Rules) leadJobToHostAPI(d *kinds.Definition, copied map[string]any, hostNamespace string, marked int) error {
	if marked == 0 {
		return nil
	}
	for _, pod := range d.Pods {
		for _, part := range podSpecs(pod, copied) {
			account := podAnnotation(pod, copied, part, passingMark)
			if !r.listsAccount(hostNamespace, account) {
				continue
			}
			marked--
			annotations := annotationsToEdit(pod, copied, part)
			delete(annotations, passingMark)
			for key, value := range r.hostAPIAnnotations(hostNamespace, account) {
				annotations[key] = value
			}
			var refusal error
			err := part.edit(func(spec *corev1.PodSpec) {
				refusal = cmp.Or(r.refuseHostNetwork(spec, account), r.refuseOwnUID(spec, account))
				r.leadToHostAPI(spec, hostNamespace)
			})
			if err := cmp.Or(err, refusal); err != nil {
				return err
			}
		}
	}
	if marked > 0 {
		return r.refuse("an overlay or plugin has removed a pod template or its annotation %s, "+
			"without which farnode cannot tell whose pods talk to the host's API server", passingMark)
	}
	return nil
}

func (r Rules) refuseOwnUID(spec *corev1.PodSpec, account string) error {
	readsUID := false
	eachFieldRef(spec, func(ref *corev1.ObjectFieldSelector) { readsUID = readsUID || ref.FieldPath == "metadata.uid" })
	if !readsUID {
		return nil
	}
	return r.refuseHostAPI(account, "they read metadata.uid from the downward API, and an operator's pod has its UID on the host "+
		"only after it is made, so they would have to get that pod by its name")
}

// hostAPIObstacle says why some pods of a job cannot be led to the host's API, or returns "".
func hostAPIObstacle(d *kinds.Definition, pod kinds.Pod, object map[string]any) string {
	switch {
	case slices.ContainsFunc(pod.NeedsToken.Find(object), isSet):
		return fmt.Sprintf("some pods of this %s need the remote's, to make or reach the job's other pods", d.Resource.Kind)
	case d.HasRuntime():
		return fmt.Sprintf("a %s has no room for what would lead them there", d.Resource.Kind)
	case pod.Template.IsZero() && ownAnnotations(pod) == nil:
		return fmt.Sprintf("the kind definition of %s has no place for the annotations of the pods in %s alone", d.Resource.Kind, pod.Spec)
	default:
		return ""
	}
}

// ownAnnotations returns the fields that lead to the annotations of a bare spec's pods, and of no others. It is nil if there are none.
func ownAnnotations(pod kinds.Pod) []string {
	spec := pod.Spec.Fields()
	for _, path := range pod.Annotations {
		fields := path.Fields()
		if liesBeside := len(spec) > 1 && len(fields) > len(spec)-1 && slices.Equal(fields[:len(spec)-1], spec[:len(spec)-1]); liesBeside {
			return fields
		}
	}
	return nil
}

// annotationsPlace returns the fields that lead from a map to the annotations of one spec's pods. They are nil if there are none.
func annotationsPlace(pod kinds.Pod, object map[string]any, part podPart) (from map[string]any, fields []string) {
	for _, place := range pod.Template.Find(object) {
		if template, ok := place.Value.(map[string]any); ok && place.Where+".spec" == part.where {
			return template, []string{"metadata", "annotations"}
		}
	}
	return object, ownAnnotations(pod)
}

// annotationsToEdit returns those of one spec's pods, and makes the map if there is none.
func annotationsToEdit(pod kinds.Pod, object map[string]any, part podPart) map[string]any {
	entries, fields := annotationsPlace(pod, object, part)
	for _, field := range fields {
		entries = childMap(entries, field)
	}
	return entries
}

func podAnnotation(pod kinds.Pod, object map[string]any, part podPart, key string) string {
	from, fields := annotationsPlace(pod, object, part)
	value, _, _ := unstructured.NestedString(from, append(fields, key)...)
	return value
}

func accountOfPart(pod kinds.Pod, object map[string]any, part podPart) string {
	if outside := accountOf(pod, object); outside != defaultAccount {
		return outside
	}
	name, _ := part.spec["serviceAccountName"].(string)
	deprecated, _ := part.spec["serviceAccount"].(string)
	return cmp.Or(name, deprecated, defaultAccount)
}

// listedAccountsOf returns the listed service accounts of the pods that one entry of a definition leads to.
func (r Rules) listedAccountsOf(pod kinds.Pod, object map[string]any, hostNamespace string) (accounts []string) {
	for _, part := range podSpecs(pod, object) {
		accounts = append(accounts, accountOfPart(pod, object, part))
	}
	if needsNoTemplate := pod.Container != ""; needsNoTemplate && len(accounts) == 0 {
		accounts = append(accounts, accountOf(pod, object))
	}
	return slices.DeleteFunc(accounts, func(account string) bool { return !r.listsAccount(hostNamespace, account) })
}

// hostAPIAccounts returns the listed accounts whose pods a host job would have led to the host's API.
func (r Rules) hostAPIAccounts(d *kinds.Definition, host *unstructured.Unstructured) (accounts []string) {
	if !r.Config.Network.ListsAccountIn(host.GetNamespace()) {
		return nil
	}
	object := runtime.DeepCopyJSON(host.Object)
	_ = addImpliedPods(d, object) // Translation refuses a job for which it fails.
	for _, pod := range d.Pods {
		if hostAPIObstacle(d, pod, object) == "" {
			accounts = append(accounts, r.listedAccountsOf(pod, object, host.GetNamespace())...)
		}
	}
	return accounts
}

// forEditOf returns the rules for an edit of a job. An account that was listed only after the job was sent is left alone,
// since a new container would get the mount, and its pod would lack the volume.
func (r Rules) forEditOf(d *kinds.Definition, last, copied *unstructured.Unstructured) Rules {
	var had, marked []string
	for _, pod := range d.Pods {
		had = append(had, r.listedAccountsOf(pod, last.Object, last.GetNamespace())...)
		for _, part := range podSpecs(pod, copied.Object) {
			marked = append(marked, podAnnotation(pod, copied.Object, part, marks.HostAccountAnnotation))
		}
	}
	r.accountsLeftAlone = slices.DeleteFunc(had, func(account string) bool { return slices.Contains(marked, account) })
	return r
}

// checkWayIsKnown holds back an edit that may add pods of a listed account, until they can be told their way.
func (r Rules) checkWayIsKnown(edit Copy[*unstructured.Unstructured]) error {
	if !edit.UsesHostAPI || r.HostAPI.isKnown() {
		return nil
	}
	return cmp.Or[error](r.HostAPI.Problem, fault.Wait(fault.RelayNotReady, "the way to the host's API is not known yet"))
}

// MissesHostAPI reports whether a workload would get a way to the host's API today that its copy lacks. d is nil for a pod.
func (r Rules) MissesHostAPI(d *kinds.Definition, host, copied metav1.Object) bool {
	if !r.HostAPI.isKnown() || HasHostAlias(copied, r.HostAPI.standIn()) {
		return false
	}
	switch host := host.(type) {
	case *corev1.Pod:
		return r.listsAccount(host.Namespace, accountIn(&host.Spec))
	case *unstructured.Unstructured:
		return len(r.hostAPIAccounts(d, host)) > 0
	default:
		return false
	}
}
