package translate

import (
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// A violation is one way in which a workload would reach beyond its own pods, and that the config does not allow.
type violation struct {
	what, where string
	// setting is the key under allow that would permit it.
	setting  string
	isSysctl bool
	// unknownField, if set, is the entry of allow.unknownFields that would permit it.
	unknownField string
	// isPodSpec says that the unknown field is a whole pod spec.
	isPodSpec bool
}

// allowCheck gathers the violations of what the user wrote. Overlays and plugins are the admin's, and run after it.
type allowCheck struct {
	allow config.Allow
	found []violation
}

func (c *allowCheck) need(allowed bool, setting, where, format string, args ...any) {
	if !allowed {
		c.found = append(c.found, violation{what: fmt.Sprintf(format, args...), where: where, setting: setting})
	}
}

// refuseFirst returns nil if there is no violation.
func (r Rules) refuseFirst(found []violation) error {
	if len(found) == 0 {
		return nil
	}
	if found[0].unknownField != "" {
		return fault.Refuse("%s", r.unknownFieldMessage(found[0]))
	}
	return fault.Refuse("%s in %s is not allowed on remote %q; allow.%s in farnode's config would permit it",
		found[0].what, found[0].where, r.Config.NodeName, found[0].setting)
}

// checkPodAllowed refuses a plain pod, or the containers that are added to one.
func (r Rules) checkPodAllowed(annotations map[string]string, spec *corev1.PodSpec) error {
	c := allowCheck{allow: r.Config.Allow}
	c.podSpec("the pod", spec)
	c.podAnnotations("the pod", annotations)
	err := r.refuseFirst(c.found)
	if err != nil && c.found[0].isSysctl {
		// A kubelet rejects a local pod for the same cause, and whoever watches pods knows its word.
		fault.As(err).Reason = fault.SysctlForbidden
	}
	return err
}

// violationsIn serves a Payload and a copy alike.
func (r Rules) violationsIn(d *kinds.Definition, job *unstructured.Unstructured) []violation {
	c := allowCheck{allow: r.Config.Allow}
	for _, part := range podParts(d, job.Object) {
		// One that cannot be read gets the job refused when it is translated.
		if spec, err := part.decode(); err == nil {
			c.podSpec(part.where, spec)
		}
	}
	for _, pod := range d.Pods {
		// A kind whose templates are optional has pods without any.
		for nth := range max(1, len(podSpecs(pod, job.Object))) {
			c.podAnnotations("the annotations of its pods", podMetadata(pod, job.Object, nth).Annotations)
		}
	}
	for _, ref := range d.References {
		for _, place := range ref.Path.Find(job.Object) {
			c.reference(ref.To, place)
		}
	}
	if !c.allow.ExposedServices {
		for _, service := range d.Services {
			c.service(service, job, r.hasSeveralTenants())
		}
	}
	return append(c.found, r.unknownFieldsIn(d, job.Object)...)
}

func (c *allowCheck) reference(to kinds.Target, place kinds.Place) {
	switch {
	case !isSet(place):
	case to == kinds.HostPath:
		c.hostPath(place.Where, fmt.Sprint(place.Value))
	case to == kinds.NFSServer:
		c.volumeDriver(place.Where, "nfs")
	}
}

// checkEditAllowed judges a job whose copy would change from copied to edited.
//
// A job that was sent under a wider config must stay under its owner's control. So it may be suspended, scaled and moved,
// as Kueue does, for as long as that gains it nothing and changes nothing in what its pods run.
func (r Rules) checkEditAllowed(d *kinds.Definition, payload, copied, edited *unstructured.Unstructured) error {
	found := r.violationsIn(d, payload)
	if len(found) > 0 && runsTheSame(d, copied, edited) {
		had, has := r.violationsIn(d, copied), r.violationsIn(d, edited)
		found = slices.DeleteFunc(found, func(v violation) bool { return slices.Contains(had, v) || !slices.Contains(has, v) })
	}
	return r.refuseFirst(found)
}

// placementFields are what a queue such as Kueue changes in a job's templates when it admits or evicts the job.
var placementFields = []string{"nodeSelector", "tolerations", "affinity", "schedulingGates", "labels", "annotations"}

// runsTheSame reports whether two jobs differ in nothing but where their pods go, and switches and counts outside those pods.
func runsTheSame(d *kinds.Definition, a, b *unstructured.Unstructured) bool {
	mayDiffer := func(key string, value any) bool {
		switch value.(type) {
		case bool, int64, float64:
			return true
		}
		return slices.Contains(placementFields, key)
	}
	unplaced := func(job *unstructured.Unstructured) (specs []*corev1.PodSpec) {
		for _, spec := range PodSpecs(d, job.Object) {
			spec.NodeSelector, spec.Tolerations, spec.Affinity, spec.SchedulingGates = nil, nil, nil, nil
			// A loose field that only places pods leaves nothing, whether it was there or not.
			if !reflect.DeepEqual(spec, &corev1.PodSpec{}) {
				specs = append(specs, spec)
			}
		}
		return specs
	}
	return reflect.DeepEqual(pruned(a.Object["spec"], mayDiffer), pruned(b.Object["spec"], mayDiffer)) &&
		equality.Semantic.DeepEqual(unplaced(a), unplaced(b))
}
