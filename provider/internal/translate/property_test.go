package translate

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/randfill"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

const seeds = 300

// randomPod fills every field that the API has, and then marks what belongs to the host with "HOST-ONLY".
func randomPod(seed int64) *corev1.Pod {
	pod := &corev1.Pod{}
	randfill.NewWithSeed(seed).NilChance(0.6).NumElements(1, 2).Funcs(
		func(s *string, c randfill.Continue) { *s = fmt.Sprint("w", c.Intn(1000)) },
		func(q *resource.Quantity, c randfill.Continue) { *q = resource.MustParse(fmt.Sprint(c.Intn(9), "m")) },
		func(v *intstr.IntOrString, c randfill.Continue) { *v = intstr.FromInt32(c.Int31n(999)) },
		func(at *metav1.Time, c randfill.Continue) { *at = metav1.Unix(c.Int63n(1e9), 0) },
		func(**metav1.FieldsV1, randfill.Continue) {},
	).Fill(pod)
	pod.UID, pod.Spec.NodeName, pod.Spec.EphemeralContainers = "u", "HOST-ONLY", nil
	pod.Spec.AutomountServiceAccountToken = nil
	pod.Finalizers, pod.OwnerReferences = []string{"HOST-ONLY"}, []metav1.OwnerReference{{Name: "HOST-ONLY"}}
	pod.ResourceVersion, pod.GenerateName, pod.Status.Message = "HOST-ONLY", "HOST-ONLY", "HOST-ONLY"
	for _, key := range []string{corev1.LastAppliedConfigAnnotation, marks.RecordAnnotation, marks.HostUIDAnnotation} {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, "HOST-ONLY")
	}
	metav1.SetMetaDataLabel(&pod.ObjectMeta, marks.OwnerLabel, "HOST-ONLY")
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: tokenVolumePrefix + "HOST-ONLY", VolumeSource: corev1.VolumeSource{
		Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{}}}},
	}})
	if len(pod.Spec.Containers) == 0 {
		pod.Spec.Containers = []corev1.Container{{Name: "main"}}
	}
	eachContainer(&pod.Spec, func(c *corev1.Container) {
		for _, v := range pod.Spec.Volumes {
			c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: v.Name})
		}
	})
	return pod
}

func permissive() Rules {
	r, all := eastRules(), config.Map{{Name: "*"}}
	m := &r.Config.Mappings
	m.Claims, m.PriorityClasses, m.RuntimeClasses, m.ResourceClaims, m.ResourceClaimTemplates = all, all, all, all, all
	r.Config.Allow = config.Allow{HostPath: true, HostNamespaces: true, Privileged: true, VolumeDrivers: config.Patterns{"*"}}
	return r
}

// referencedNames finds Secrets and ConfigMaps by type and field name, so that it sees any that the translation forgot.
func referencedNames(v reflect.Value, field string) (names []string) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			return referencedNames(v.Elem(), field)
		}
	case reflect.Slice:
		for i := range v.Len() {
			names = append(names, referencedNames(v.Index(i), field)...)
		}
	case reflect.Struct:
		if ref, ok := reflect.TypeAssert[corev1.LocalObjectReference](v); ok {
			return []string{ref.Name}
		}
		for i := range v.NumField() {
			if f := v.Type().Field(i); f.IsExported() {
				names = append(names, referencedNames(v.Field(i), f.Name)...)
			}
		}
	case reflect.String:
		if field == "SecretName" {
			return []string{v.String()}
		}
	}
	return names
}

func TestAnyPodGivesACopyOrARefusal(t *testing.T) {
	copies := 0
	for seed := range int64(seeds) {
		for _, r := range []Rules{eastRules(), permissive()} {
			host := randomPod(seed)
			copied, err := r.Pod(host)
			if !equality.Semantic.DeepEqual(host, randomPod(seed)) {
				t.Fatalf("seed %d: the input was changed", seed)
			}
			if err != nil {
				if !fault.IsTerminal(err) {
					t.Fatalf("seed %d: %v is no refusal", seed, err)
				}
				continue
			}
			copies++
			checkCopy(t, seed, r, host, copied)
		}
	}
	if copies < seeds/4 {
		t.Errorf("only %d pods were not refused", copies)
	}
}

func checkCopy(t *testing.T, seed int64, r Rules, host *corev1.Pod, copied Copy[*corev1.Pod]) {
	t.Helper()
	pod := copied.Object
	if text := string(must(json.Marshal(pod))); strings.Contains(text, "HOST-ONLY") || pod.Spec.Priority != nil || pod.UID != "" {
		t.Fatalf("seed %d: something of the host survives in %s", seed, text)
	}
	if source, ours := r.Owner.Workload(pod, kinds.PodKind); !ours || source != marks.SourceOf(host) || !IsGated(pod) {
		t.Fatalf("seed %d: the copy is not marked and gated", seed)
	}
	for _, name := range referencedNames(reflect.ValueOf(pod.Spec), "") {
		if !slices.ContainsFunc(copied.Needs, func(n Need) bool { return r.Owner.ReferenceName(host.Namespace, n.Reference) == name }) {
			t.Fatalf("seed %d: the copy names %q, which is not copied", seed, name)
		}
	}
	for _, change := range r.PodChanges() {
		if patches := must(change(host, pod)); len(patches) > 0 || !r.PodIsCurrent(host, pod) {
			t.Fatalf("seed %d: a second sync would write %s", seed, patches)
		}
	}
}

func TestMirroringTwiceWritesOnce(t *testing.T) {
	r := eastRules()
	for seed := range int64(seeds) {
		host, remote := randomPod(seed), randomPod(seed+seeds)
		remote.Status.Conditions = append(remote.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
		for _, c := range host.Spec.Containers {
			remote.Status.ContainerStatuses = append(remote.Status.ContainerStatuses, corev1.ContainerStatus{Name: c.Name})
		}
		before := remote.DeepCopy()
		once := r.Mirrored(host, remote)
		if !SamePodStatus(once, r.Mirrored(once, remote)) || once.Status.QOSClass != host.Status.QOSClass {
			t.Fatalf("seed %d: the status does not settle", seed)
		}
		if !equality.Semantic.DeepEqual(host, randomPod(seed)) || !equality.Semantic.DeepEqual(remote, before) {
			t.Fatalf("seed %d: an input was changed", seed)
		}
	}
}
