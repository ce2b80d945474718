package translate

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/marks"
)

const anothersTwin = "data-fn0123456789abcdef"

func twinRules() Rules {
	r := eastRules()
	r.Config.Mappings.Claims = config.Map{{Name: "mapped", Remote: new("theirs")}, {Name: "rescued", Remote: new(anothersTwin)}, {Name: "data-*"}}
	r.Config.Mappings.StorageClasses = config.Map{{Name: "fast", Remote: new("ssd")}, {Name: "any", Remote: new("")}}
	r.TwinName = func(namespace, claim string) string { return "twin-of-" + namespace + "-" + claim }
	r.HasTwin = func(_, claim string) bool { return claim == "data-taken" }
	r.IsOwnClass = func(class string) bool { return class == "farnode" || class == "fast" }
	return r
}

func TestAWorkloadNamesTheTwinOfAClaimThatIsNotMapped(t *testing.T) {
	for claim, c := range map[string]struct{ want, refusal string }{
		"data":       {want: "twin-of-team-data"},
		"mapped":     {want: "theirs"},
		"data-free":  {want: "data-free"},
		"data-taken": {want: "twin-of-team-data-taken"},
		"rescued":    {want: anothersTwin},
		anothersTwin: {refusal: "made for another claim"},
	} {
		copied, err := twinRules().Pod(podWith(t, "{volumes: [{name: v, persistentVolumeClaim: {claimName: "+claim+"}}]}"))
		if checkRefusal(t, claim, err, c.refusal); err == nil {
			checkSame(t, claim, copied.Object.Spec.Volumes[0].PersistentVolumeClaim.ClaimName, c.want)
			uses := []ClaimUse{{"removed", "twin-of-team-removed"}, {claim, c.want}}
			checkSame(t, claim, UsedBy(copied.Object, uses), uses[1:])
		}
	}
}

func TestFarnodesOwnClassNeverReachesTheRemote(t *testing.T) {
	for class, want := range map[string]string{"farnode": "default", "fast": "ssd", "slow": "slow"} {
		pod := podWith(t, "{volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: {storageClassName: "+class+"}}}}]}")
		claim := must(twinRules().Pod(pod)).Object.Spec.Volumes[0].Ephemeral.VolumeClaimTemplate
		checkSame(t, class, ptr.Deref(claim.Spec.StorageClassName, "default"), want)
	}
}

func TestATwinHasTheRemotesNamesOrIsRefused(t *testing.T) {
	for spec, c := range map[string]struct {
		ownClass               bool
		class, source, refusal string
	}{
		"{storageClassName: fast}":                    {class: "ssd"},
		"{storageClassName: fast, volumeMode: Block}": {ownClass: true, class: "ssd"},
		"{storageClassName: slow}":                    {class: "slow"},
		"{storageClassName: any}":                     {class: "default"},
		"{storageClassName: farnode}":                 {ownClass: true, class: "default"},

		"{dataSource: {kind: PersistentVolumeClaim, name: old}}":          {class: "default", source: "twin-of-team-old"},
		"{dataSource: {apiGroup: s, kind: VolumeSnapshot, name: mapped}}": {class: "default", source: "theirs"},
		"{dataSource: {apiGroup: s, kind: VolumeSnapshot, name: old}}":    {refusal: "dataSource"},
		"{dataSourceRef: {kind: K, name: mapped, namespace: other}}":      {refusal: "dataSourceRef.namespace"},
		"{selector: {}}":                    {refusal: "selector"},
		"{volumeAttributesClassName: gold}": {refusal: "volumeAttributesClassName"},
	} {
		host := fromYAML[corev1.PersistentVolumeClaim](t, "{metadata: {name: data, namespace: team, uid: u, labels: {a: b}}, spec: "+spec+"}")
		twin, err := twinRules().ClaimTwin(host, c.ownClass)
		if checkRefusal(t, spec, err, c.refusal); err != nil {
			continue
		}
		source := ptr.Deref(twin.Spec.DataSource, corev1.TypedLocalObjectReference{}).Name
		checkSame(t, spec, []string{twin.Namespace, ptr.Deref(twin.Spec.StorageClassName, "default"), source, twin.Labels["a"]},
			[]string{"borrowed", c.class, c.source, ""})
		checkSame(t, spec, twin.Spec.VolumeMode, host.Spec.VolumeMode)
	}
}

func TestNoTwoClaimsShareATwin(t *testing.T) {
	names := map[string]bool{}
	for _, metadata := range []string{"namespace: a, uid: one", "namespace: a, uid: two", "namespace: b, uid: one"} {
		name := must(twinRules().ClaimTwin(fromYAML[corev1.PersistentVolumeClaim](t, "{metadata: {name: data, "+metadata+"}}"), false)).Name
		if names[name] || !marks.IsGenerated(name) {
			t.Errorf("%s has the name %s", metadata, name)
		}
		names[name] = true
	}
}

func TestSpecFieldsOfAClaimAreAllDecided(t *testing.T) {
	// A field that Kubernetes adds must be carried over in ClaimTwin, or refused in hostOnlyField.
	checkSame(t, "the fields of a claim's spec", reflect.TypeFor[corev1.PersistentVolumeClaimSpec]().NumField(), 9)
}
