package translate

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// OpenShift gives each namespace a range of users, a range of groups and an SELinux level, and fills them into every pod
// that sets none. They mean nothing on another cluster, and another OpenShift refuses them.

// These annotations say which security context constraint admitted a pod, and what its namespace was given.
const (
	OpenShiftConstraint = "openshift.io/scc"
	OpenShiftUsers      = "openshift.io/sa.scc.uid-range"
	OpenShiftGroups     = "openshift.io/sa.scc.supplemental-groups"
	OpenShiftLevel      = "openshift.io/sa.scc.mcs"
)

func isFromOpenShift(pod *corev1.Pod) bool { return pod.Annotations[OpenShiftConstraint] != "" }

func (s *submission) dropOpenShiftAnnotations() {
	if isFromOpenShift(s.pod) {
		delete(s.pod.Annotations, OpenShiftConstraint)
		delete(s.pod.Annotations, "security.openshift.io/validated-scc-subject-type")
		// It repeats the field, and would contradict an overlay that changes that.
		delete(s.pod.Annotations, corev1.SeccompPodAnnotationKey)
	}
}

// allocation is what OpenShift fills in: the first ID of each range. Any other ID is one that the user has chosen.
type allocation struct {
	// user and group are zero if the namespace has none.
	user, group int64
	level       string
}

func allocationIn(namespace map[string]string) allocation {
	// A range is written as FIRST/SIZE or FIRST-LAST.
	first := func(ranges string) int64 {
		id, _ := strconv.ParseInt(ranges[:strings.IndexAny(ranges+"/", "/-")], 10, 64)
		return id
	}
	users := namespace[OpenShiftUsers]
	return allocation{user: first(users), group: first(cmp.Or(namespace[OpenShiftGroups], users)), level: namespace[OpenShiftLevel]}
}

// dropAllocation leaves the rest of what OpenShift fills in, such as dropped capabilities, since that holds anywhere.
func (s *submission) dropAllocation(a allocation) {
	spec := &s.pod.Spec
	hadNoUser, dropped := containersWithoutUser(spec), false
	dropID := func(id **int64, allocated int64) bool {
		if *id == nil || **id != allocated || allocated == 0 {
			return false
		}
		*id, dropped = nil, true
		return true
	}
	dropLevel := func(options **corev1.SELinuxOptions) {
		if *options == nil || (*options).Level != a.level || a.level == "" {
			return
		}
		(*options).Level, dropped = "", true
		if **options == (corev1.SELinuxOptions{}) {
			*options = nil
		}
	}
	if c := spec.SecurityContext; c != nil {
		dropID(&c.RunAsUser, a.user)
		dropLevel(&c.SELinuxOptions)
		s.vacancies.FSGroup = dropID(&c.FSGroup, a.group)
		c.SupplementalGroups = slices.DeleteFunc(c.SupplementalGroups, func(id int64) bool { return dropID(new(&id), a.group) })
	}
	eachContainer(spec, func(container *corev1.Container) {
		if c := container.SecurityContext; c != nil {
			dropID(&c.RunAsUser, a.user)
			dropLevel(&c.SELinuxOptions)
		}
	})
	for _, name := range containersWithoutUser(spec) {
		if !slices.Contains(hadNoUser, name) {
			s.vacancies.Users = append(s.vacancies.Users, name)
		}
	}
	if dropped {
		s.note("the user, group and SELinux level of its namespace on OpenShift stay on the host")
	}
}

func containersWithoutUser(spec *corev1.PodSpec) (names []string) {
	if spec.SecurityContext != nil && spec.SecurityContext.RunAsUser != nil {
		return nil
	}
	eachContainer(spec, func(c *corev1.Container) {
		if c.SecurityContext == nil || c.SecurityContext.RunAsUser == nil {
			names = append(names, c.Name)
		}
	})
	return names
}

// StandInID is the user and the group for a remote that picks none.
const StandInID int64 = 65532

// Vacancies are where a copy needs an ID other than root's, and any will do. Left empty, a container would run as its
// image's user, or not start if that is root. An OpenShift remote must fill them itself, as it refuses IDs that are not its own.
type Vacancies struct {
	// Users names containers.
	Users   []string
	FSGroup bool
}

// IsZero reports whether there are none.
func (v Vacancies) IsZero() bool { return len(v.Users) == 0 && !v.FSGroup }

// Fill returns a copy with StandInID in each vacancy that is still open in admitted, which is that copy after the remote's admission.
func (v Vacancies) Fill(copied, admitted *corev1.Pod) *corev1.Pod {
	filled, open := copied.DeepCopy(), containersWithoutUser(&admitted.Spec)
	spec := &filled.Spec
	eachContainer(spec, func(c *corev1.Container) {
		if slices.Contains(v.Users, c.Name) && slices.Contains(open, c.Name) {
			c.SecurityContext = cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
			c.SecurityContext.RunAsUser = new(StandInID)
		}
	})
	if given := admitted.Spec.SecurityContext; v.FSGroup && (given == nil || given.FSGroup == nil) {
		spec.SecurityContext = cmp.Or(spec.SecurityContext, &corev1.PodSecurityContext{})
		spec.SecurityContext.FSGroup = new(StandInID)
	}
	return filled
}

// debugContainerAsSubmitted does for an ephemeral container, alone in its spec, what dropAllocation and Fill do for a pod.
func (r Rules) debugContainerAsSubmitted(host, remote *corev1.Pod, spec corev1.PodSpec) (corev1.PodSpec, error) {
	if r.Defaults == nil || !isFromOpenShift(host) {
		return spec, nil
	}
	namespace, err := r.Defaults.Annotations(host)
	if err != nil {
		return spec, err
	}
	s := submission{pod: &corev1.Pod{Spec: spec}}
	s.dropAllocation(allocationIn(namespace))
	if isFromOpenShift(remote) {
		return s.pod.Spec, nil
	}
	return s.vacancies.Fill(s.pod, s.pod).Spec, nil
}

// dropTrialUser takes from the init containers of a dry run the user that OpenShift has given all its containers.
func dropTrialUser(result *corev1.PodSpec, own string) {
	given := containerNamed(result, own).SecurityContext
	if given == nil || given.RunAsUser == nil {
		return
	}
	s := submission{pod: &corev1.Pod{Spec: *result}}
	s.dropAllocation(allocation{user: *given.RunAsUser})
	*result = s.pod.Spec
}
