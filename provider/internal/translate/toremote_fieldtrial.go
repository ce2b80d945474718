package translate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/farnode/farnode/provider/internal/kinds"
)

// A FieldTrial asks the remote, in the dry run of a pod, whether it keeps the newer fields of a spec that cannot be
// held behind a gate. A spec that has none needs no trial, which is true of most.
type FieldTrial struct {
	where    string
	metadata metav1.ObjectMeta
	spec     *corev1.PodSpec
	paths    []string
	// account is the service account that the real pods have, if that is known.
	account string
}

// JobTrials returns the trials for the pods that an operator will make from a job's copy. If the copy is
// being edited, was is what the remote has now, and only what the edit adds is tried.
func JobTrials(d *kinds.Definition, job, was map[string]any) (trials []FieldTrial, err error) {
	before, err := jobSpecs(d, was)
	if err != nil {
		return nil, err
	}
	var sentBefore []string
	for _, t := range before {
		sentBefore = append(sentBefore, t.Fields()...)
	}
	all, err := jobSpecs(d, job)
	for _, t := range all {
		t.paths = slices.DeleteFunc(t.paths, func(path string) bool { return slices.Contains(sentBefore, t.name(path)) })
		if len(t.paths) > 0 {
			trials = append(trials, t)
		}
	}
	return trials, err
}

// jobSpecs returns a trial, which may have nothing to try, for each pod spec and loose field of a job.
func jobSpecs(d *kinds.Definition, job map[string]any) (trials []FieldTrial, err error) {
	if job == nil {
		return nil, nil
	}
	var metadata []metav1.ObjectMeta
	for _, pod := range d.Pods {
		for i := range podSpecs(pod, job) {
			metadata = append(metadata, podMetadata(pod, job, i))
		}
	}
	loan := loanFrom(d, job)
	for i, part := range podParts(d, job) {
		spec, err := part.decode()
		if err != nil {
			return nil, err
		}
		t, err := newTrial(part.where, spec, loan)
		if err != nil {
			return nil, err
		}
		if isWholeSpec := i < len(metadata); isWholeSpec {
			t.metadata = metadata[i]
		}
		trials = append(trials, t)
	}
	return trials, nil
}

// EphemeralTrials returns the trial for an ephemeral container, which starts as soon as it is added, if it needs one.
func EphemeralTrials(host *corev1.Pod, added corev1.EphemeralContainer) ([]FieldTrial, error) {
	container := corev1.Container(added.DeepCopy().EphemeralContainerCommon)
	t, err := newTrial("spec.ephemeralContainers", &corev1.PodSpec{Containers: []corev1.Container{container}}, trialLoan{})
	if err != nil || len(t.paths) == 0 {
		return nil, err
	}
	// An unmasked /proc is valid only beside this.
	t.spec.HostUsers = host.Spec.HostUsers
	return []FieldTrial{t}, nil
}

// A trialLoan is what a spec that has none borrows from the rest of its job, since a policy on the remote may allow only some.
type trialLoan struct{ image, account string }

func loanFrom(d *kinds.Definition, job map[string]any) trialLoan {
	loan := trialLoan{image: firstText(d.Rewrites.Images, job)}
	for _, pod := range d.Pods {
		loan.account = cmp.Or(loan.account, firstText(pod.Accounts, job))
	}
	for _, spec := range PodSpecs(d, job) {
		loan.account = cmp.Or(loan.account, spec.ServiceAccountName, spec.DeprecatedServiceAccount)
		eachContainer(spec, func(c *corev1.Container) { loan.image = cmp.Or(loan.image, c.Image) })
	}
	return loan
}

func firstText(paths []kinds.Path, object map[string]any) string {
	for _, path := range paths {
		for _, place := range path.Find(object) {
			if text, _ := place.Value.(string); text != "" {
				return text
			}
		}
	}
	return ""
}

// newTrial fills in what an operator would, as far as a pod is not valid without it.
func newTrial(where string, spec *corev1.PodSpec, loan trialLoan) (FieldTrial, error) {
	if len(spec.Containers) == 0 {
		spec.Containers = []corev1.Container{{}}
	}
	count := 0
	eachContainer(spec, func(c *corev1.Container) {
		if count++; len(validation.IsDNS1123Label(c.Name)) > 0 {
			c.Name = fmt.Sprint("container-", count)
		}
		c.Image = cmp.Or(c.Image, loan.image, "set-by-the-operator")
		for _, mount := range c.VolumeMounts {
			if !slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }) {
				spec.Volumes = append(spec.Volumes, corev1.Volume{Name: mount.Name})
			}
		}
	})
	for i, c := range spec.Containers {
		// A loose list of init containers is read as containers, where only the newest versions allow this.
		if len(c.RestartPolicyRules) == 0 {
			spec.Containers[i].RestartPolicy = nil
		}
	}
	account := cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount, loan.account)
	spec.ServiceAccountName, spec.DeprecatedServiceAccount, spec.AutomountServiceAccountToken = "", "", new(false)
	paths, err := newerFields(spec)
	return FieldTrial{where: where, spec: spec, paths: paths, account: account}, err
}

func (t FieldTrial) name(path string) string { return path + " in " + t.where }

func (t FieldTrial) names(paths []string) (names []string) {
	for _, path := range paths {
		names = append(names, t.name(path))
	}
	return names
}

// Fields names what is being tried.
func (t FieldTrial) Fields() []string { return t.names(t.paths) }

// Pods returns the pods to try, until the remote takes one: the spec as it is, and then one that fits any quota
// and has what Pod Security asks for and the operator may add. Both come again without their service account,
// which the operator may have yet to make.
func (t FieldTrial) Pods(namespace, name string) []*corev1.Pod {
	written := &corev1.Pod{ObjectMeta: *t.metadata.DeepCopy(), Spec: *t.spec.DeepCopy()}
	written.Namespace, written.Name = namespace, name
	fitted := written.DeepCopy()
	pod := cmp.Or(fitted.Spec.SecurityContext, restrictedPod())
	pod.RunAsNonRoot = cmp.Or(pod.RunAsNonRoot, restrictedPod().RunAsNonRoot)
	pod.SeccompProfile = cmp.Or(pod.SeccompProfile, restrictedPod().SeccompProfile)
	fitted.Spec.SecurityContext = pod
	eachContainer(&fitted.Spec, func(c *corev1.Container) {
		c.Resources.Requests, c.Resources.Limits = zeroResources().Requests, zeroResources().Limits
		c.SecurityContext = cmp.Or(c.SecurityContext, restrictedContainer())
		if s := c.SecurityContext; s.Privileged == nil || !*s.Privileged {
			s.AllowPrivilegeEscalation, s.Capabilities = restrictedContainer().AllowPrivilegeEscalation, restrictedContainer().Capabilities
		}
	})
	if t.account == "" {
		return []*corev1.Pod{written, fitted}
	}
	pods := []*corev1.Pod{written.DeepCopy(), fitted.DeepCopy(), written, fitted}
	pods[0].Spec.ServiceAccountName, pods[1].Spec.ServiceAccountName = t.account, t.account
	return pods
}

// keptFromMinor gives the release of Kubernetes 1 from which the default feature gates keep a newer field.
// It serves only where the remote cannot be asked. A field that is missing here is never taken for kept.
var keptFromMinor = map[string]uint{
	"matchLabelKeys": 31, "mismatchLabelKeys": 31, "recursiveReadOnly": 31,
	"hostUsers": 33, "procMount": 33, "seLinuxChangePolicy": 33, "supplementalGroupsPolicy": 33,
	"claims": 34, "resourceClaims": 34, "resources": 34,
}

// KeptByDefault reports whether a version of Kubernetes keeps all that is being tried, unless a feature gate was turned off.
func (t FieldTrial) KeptByDefault(kubernetes *version.Version) bool {
	return !slices.ContainsFunc(t.paths, func(path string) bool {
		minor, known := keptFromMinor[path[strings.LastIndex(path, ".")+1:]]
		return !known || !kubernetes.AtLeast(version.MajorMinor(1, minor))
	})
}

// Lost names the fields being tried that are not in the remote's answer. What else its admission did to the pod does not count.
func (t FieldTrial) Lost(answer *corev1.Pod) ([]string, error) {
	lost, err := lostOf(t.paths, t.spec, &answer.Spec)
	return t.names(lost), err
}

// LostFromJob names the fields of some trials that are not in the job as the remote would store it. A CRD that
// lacks a field refuses the job, but an operator's webhook that does not know one just leaves it out.
func LostFromJob(d *kinds.Definition, trials []FieldTrial, stored map[string]any) (names []string, err error) {
	kept, err := jobSpecs(d, stored)
	if err != nil {
		return nil, err
	}
	for _, t := range trials {
		answer := &corev1.Pod{}
		if at := slices.IndexFunc(kept, func(k FieldTrial) bool { return k.where == t.where }); at >= 0 {
			answer.Spec = *kept[at].spec
		}
		lost, err := t.Lost(answer)
		if err != nil {
			return nil, err
		}
		names = append(names, lost...)
	}
	return names, nil
}
