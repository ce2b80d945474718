package translate

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// OpenShift gives each namespace a range of users, a range of groups and an SELinux level, and fills them into every pod
// that sets none. Another OpenShift refuses them, so a copy gets the IDs only if its remote picks none, and never the level.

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
		if dropID(&c.FSGroup, a.group) {
			s.vacancies.FSGroup = a.group
		}
		if slices.Contains(c.SupplementalGroups, a.group) {
			s.vacancies.SupplementalGroup = a.group
		}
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
			s.vacancies.addUser(name, a.user)
		}
	}
	if dropped {
		s.note("the SELinux level of its namespace on OpenShift stays on the host, and so do the user and group if the remote picks its own")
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

// standInUser is for a pod that asks for any user, on a remote that picks none.
const standInUser int64 = 65532

// Vacancies are the IDs that a copy gets only if the remote picks none, since an OpenShift remote refuses all but its own.
// Without one, a container would run as its image's user, or not start if that is root. Those from an OpenShift host
// are the namespace's own: they own its files on a shared volume, and keep other namespaces from them.
type Vacancies struct {
	// Users are by the container's name.
	Users map[string]int64
	// FSGroup and SupplementalGroup are zero if there is no such vacancy.
	FSGroup, SupplementalGroup int64
}

func (v *Vacancies) addUser(container string, id int64) {
	if v.Users == nil {
		v.Users = map[string]int64{}
	}
	v.Users[container] = id
}

// IsZero reports whether there are none.
func (v Vacancies) IsZero() bool {
	return len(v.Users) == 0 && v.FSGroup == 0 && v.SupplementalGroup == 0
}

// Fill returns a copy with each ID whose place is still open in admitted, which is that copy after the remote's admission.
func (v Vacancies) Fill(copied, admitted *corev1.Pod) *corev1.Pod {
	filled, open := copied.DeepCopy(), containersWithoutUser(&admitted.Spec)
	spec := &filled.Spec
	eachContainer(spec, func(c *corev1.Container) {
		if user, isVacant := v.Users[c.Name]; isVacant && slices.Contains(open, c.Name) {
			c.SecurityContext = cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
			c.SecurityContext.RunAsUser = &user
		}
	})
	own := cmp.Or(spec.SecurityContext, &corev1.PodSecurityContext{})
	given := cmp.Or(admitted.Spec.SecurityContext, &corev1.PodSecurityContext{})
	if v.FSGroup != 0 && given.FSGroup == nil {
		spec.SecurityContext, own.FSGroup = own, &v.FSGroup
	}
	picksNone := slices.Equal(given.SupplementalGroups, own.SupplementalGroups)
	if v.SupplementalGroup != 0 && picksNone && !slices.Contains(own.SupplementalGroups, v.SupplementalGroup) {
		spec.SecurityContext, own.SupplementalGroups = own, append(own.SupplementalGroups, v.SupplementalGroup)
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
