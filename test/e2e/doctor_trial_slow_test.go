//go:build slow

package e2e

import "testing"

func TestDoctorFailsOnADefaultPriorityClassThatIsNotMapped(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{host: box.ControlPlane(t, "prioritized-host"), noWait: true})
	r.host.Apply(t, "", "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: usual}, value: 1, globalDefault: true}")
	const entry = `{name: usual, remote: ""}`
	r.checkHas("the fix", r.shell().awaitFinding("dry run", "FAIL", `PriorityClass "usual"`, r.doctorFlags("")...).Fix, entry)
	r.shell().awaitFinding("dry run", "ok", "", r.doctorFlags("mappings: {priorityClasses: ["+entry+"]}")...)
}
