package translate

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// This file keeps apart the tenants, which are the host namespaces that share a remote one.

// SharesNamespace reports whether one remote namespace takes the work of every host namespace.
func (r Rules) SharesNamespace() bool { return r.Config.Remote.Namespace != "" }

// hasSeveralTenants is false if the config lets only one host namespace into the shared one.
func (r Rules) hasSeveralTenants() bool {
	host := r.Config.Host
	namesOne := len(host.Namespaces) == 1 && !strings.ContainsAny(host.Namespaces[0], "*?[")
	onlyOne := namesOne && host.NamespaceSelector == nil
	return r.SharesNamespace() && !onlyOne
}

const oneTenantAdvice = "let host.namespaces name one namespace, or do not share the remote one, in farnode's config"

// tenantRefusals are for the fields by which a job could get at what is another tenant's.
func (r Rules) tenantRefusals(d *kinds.Definition) (refusals []kinds.Refusal) {
	if !r.hasSeveralTenants() {
		return nil
	}
	for _, refusal := range d.Sharing.Refuse {
		refusal.Because += "; " + oneTenantAdvice
		refusals = append(refusals, refusal)
	}
	return refusals
}

// isJobLabel reports whether a label would make a pod part of the job that it names, whoever's that is.
func (r Rules) isJobLabel(key string) bool {
	return r.SharesNamespace() && slices.Contains(r.JobLabels, key)
}

// copiedLabelValue returns the value that a label of a plain pod has on its copy. That of a job label
// gets an underscore, which no job's name can hold.
func (r Rules) copiedLabelValue(key, value string) string {
	const prefix = "host_"
	switch {
	case !r.isJobLabel(key) || value == "":
		return value
	case len(prefix+value) > content.LabelValueMaxLength:
		return prefix + marks.Digest(32, value)
	default:
		return prefix + value
	}
}

// podLabels returns the labels of a pod's copy for those of the pod, or a selector of copies for one of pods.
func (r Rules) podLabels(host map[string]string) map[string]string {
	copied := without(host, isHostKey)
	for key, value := range copied {
		copied[key] = r.copiedLabelValue(key, value)
	}
	return copied
}

// selectorLabels returns the labels by which a Service's copy finds a pod's copy, in place of the job labels among these.
// A copy from before a key became a job label keeps its value, which its affinity and its downward API read, and only gains these.
func (r Rules) selectorLabels(copied map[string]string) map[string]string {
	added := map[string]string{}
	for key, value := range copied {
		if r.isJobLabel(key) {
			added[marks.SelectorLabel(key)] = value
		}
	}
	return added
}

// stripJobLabels leaves it to the operator to say which job's its pods are. It returns notes.
func (r Rules) stripJobLabels(d *kinds.Definition, object map[string]any) (notes []string) {
	if !r.SharesNamespace() {
		return nil
	}
	dropIfJobLabel := func(entries map[string]any, key, label string) {
		if r.isJobLabel(label) {
			delete(entries, key)
			notes = append(notes, fmt.Sprintf("the label %s is left out, since it could put the pods in another tenant's job", label))
		}
	}
	dropJobLabels := func(value any) {
		entries, _ := value.(map[string]any)
		for key := range entries {
			dropIfJobLabel(entries, key, key)
		}
	}
	for _, pod := range d.Pods {
		for _, place := range pod.Template.Find(object) {
			template, _ := place.Value.(map[string]any)
			metadata, _ := template["metadata"].(map[string]any)
			dropJobLabels(metadata["labels"])
		}
		for _, path := range pod.Labels {
			for _, place := range path.Find(object) {
				dropJobLabels(place.Value)
			}
		}
		for _, path := range pod.LabelKeys {
			for _, place := range path.Find(object) {
				dropIfJobLabel(place.Parent, place.Key, place.Tail)
			}
		}
	}
	return notes
}

// childMap returns the map under a key, which it makes if there is none.
func childMap(parent map[string]any, key string) map[string]any {
	child, _ := parent[key].(map[string]any)
	if child == nil {
		child = map[string]any{}
		parent[key] = child
	}
	return child
}

// checkJobBesideTenants refuses a new job that would gain something over other tenants. A job that runs is never asked.
func (r Rules) checkJobBesideTenants(d *kinds.Definition, copied *unstructured.Unstructured) error {
	if !r.hasSeveralTenants() {
		return nil
	}
	if because := d.Sharing.RefuseBecause; because != "" && !r.Config.Allow.OperatorRoles {
		return fault.Refuse("this %s cannot run in a remote namespace that other host namespaces may use: %s; "+
			"name one namespace alone in host.namespaces in farnode's config, or see allow.operatorRoles", d.Resource.Kind, because)
	}
	for _, name := range JobPodNames(d, copied) {
		if err := r.checkPodName(name); err != nil {
			return err
		}
	}
	return nil
}

// PodName is what a Service called Subdomain makes of a pod in DNS. Every pod of the remote namespace
// finds it as hostname.subdomain, before it looks for that name anywhere else.
type PodName struct{ Hostname, Subdomain string }

// PodNameOf returns the name that a plain pod's copy can have. Under its spare name, it is given a hostname.
func PodNameOf(pod *corev1.Pod) PodName {
	return PodName{cmp.Or(pod.Spec.Hostname, pod.Name), pod.Spec.Subdomain}
}

// JobPodNames returns the names that a job chooses for its pods, under the Services of its operator.
func JobPodNames(d *kinds.Definition, job *unstructured.Unstructured) (names []PodName) {
	subdomains := []string{job.GetName()}
	for _, service := range d.Services {
		for _, place := range service.Name.Find(job.Object) {
			subdomains = append(subdomains, fmt.Sprint(place.Value))
		}
	}
	for _, part := range wholeSpecs(d, job.Object) {
		hostname, _ := part.spec["hostname"].(string)
		for _, subdomain := range subdomains {
			if hostname != "" && d.MakesService(job, subdomain) {
				names = append(names, PodName{hostname, subdomain})
			}
		}
	}
	return names
}

// numbered matches the hostnames of a StatefulSet or an Indexed Job, whose Service may well be called app or store.
var numbered = regexp.MustCompile(`-\d+$`)

// checkPodName refuses a name by which other tenants' pods mean something else, such as github.com.
func (r Rules) checkPodName(name PodName) error {
	if name.Subdomain == "" || numbered.MatchString(name.Hostname) || !r.hasSeveralTenants() {
		return nil
	}
	_, isPublic := publicsuffix.PublicSuffix(name.Subdomain)
	if isPublic || slices.Contains([]string{metav1.NamespaceDefault, r.Config.Remote.Namespace}, name.Subdomain) {
		return name.Refusal()
	}
	return nil
}

// Refusal says that other tenants mean something else by the name.
func (n PodName) Refusal() error {
	return fault.Refuse("its hostname and subdomain would make it %s.%s for every tenant of the remote namespace, "+
		"and that is the name of something else; choose another subdomain", n.Hostname, n.Subdomain)
}
