package install

import (
	"fmt"
	"strings"
	"testing"
)

func TestThePodsCanAlwaysWriteLogsAndNeverWaitForEachOthersVolume(t *testing.T) {
	for name, c := range map[string]struct {
		flag string
		edit func(*LogVolume)
		want string
	}{
		"scratch space":   {"", nil, "/tmp on none, group none, 2 replicas, surge 100%"},
		"a new claim":     {"10Gi", nil, "/var/lib/farnode on logs-farnode-east, group 65532, 1 replicas, surge 0"},
		"the user's":      {"pvc/mine", nil, "/var/lib/farnode on mine, group 65532, 1 replicas, surge 0"},
		"a shared one":    {"pvc/mine", func(v *LogVolume) { v.ReadWriteMany = true }, "/var/lib/farnode on mine, group 65532, 2 replicas, surge 100%"},
		"on OpenShift":    {"pvc/mine", func(v *LogVolume) { v.HostPicksGroup = true }, "/var/lib/farnode on mine, group none, 1 replicas, surge 0"},
		"a bare name":     {"mine", nil, `"mine" is neither a size such as 10Gi, nor pvc/NAME`},
		"no name":         {"pvc/", nil, `"pvc/" is neither a size such as 10Gi, nor pvc/NAME`},
		"an unknown unit": {"10GB", nil, `"10GB" is neither a size such as 10Gi, nor pvc/NAME`},
	} {
		plan := planFor(t, "east")
		var err error
		if plan.LogVolume, err = ParseLogVolume(c.flag); c.edit != nil {
			c.edit(&plan.LogVolume)
		}
		got := describeLogSpace(plan)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		if makesClaim := strings.Contains(fmt.Sprint(plan.Host()), "PersistentVolumeClaim"); makesClaim != (c.flag == "10Gi") {
			t.Errorf("%s: a claim is made: %t", name, makesClaim)
		}
	}
}

func describeLogSpace(plan Plan) string {
	spec := plan.deployment().Spec
	space, claim, group := LogSpaceOf(&spec.Template.Spec, ""), "none", "none"
	if !space.Writable {
		return "not writable"
	}
	if source := space.Volume.PersistentVolumeClaim; source != nil {
		claim = source.ClaimName
	}
	if id := spec.Template.Spec.SecurityContext.FSGroup; id != nil {
		group = fmt.Sprint(*id)
	}
	return fmt.Sprintf("%s on %s, group %s, %d replicas, surge %s", space.Dir, claim, group, *spec.Replicas, spec.Strategy.RollingUpdate.MaxSurge)
}
