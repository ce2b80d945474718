package doctor

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/marks"
)

func TestPodsThatCannotKeepLogsAreNamed(t *testing.T) {
	const claim, emptyDir = "persistentVolumeClaim: {claimName: a}", "emptyDir: {}"
	for _, c := range []struct{ dir, mount, volume, container, want string }{
		{"", "/etc/farnode", emptyDir, "", "warn: farnode's pods have no scratch space at /tmp*farnode join east"},
		{"", "/tmp/", emptyDir, "", "ok: up to 1Gi are kept in the leader's scratch space"},
		{"", "/work", emptyDir, "env: [{name: TMPDIR, value: /work}]", "ok: *scratch space"},
		{"", "/tmp", "emptyDir: {sizeLimit: 2Gi}", "", "ok:"},
		{"", "/tmp", "emptyDir: {sizeLimit: 1Gi}", "", "warn: *evicts farnode's pod once it has stored 1Gi"},
		{"", "/tmp", "emptyDir: {sizeLimit: 2Gi}", "resources: {limits: {ephemeral-storage: 500Mi}}", "warn: *has stored 500Mi"},
		{"/logs/east", "/logs", claim, "resources: {limits: {ephemeral-storage: 500Mi}}", "ok: *on the volume at /logs/east"},
		{"/logs-2", "/logs", claim, "", "FAIL: logs.keep.dir, /logs-2, is on no volume*--log-volume"},
		{"/logs", "/logs", emptyDir, "", "warn: *no volume that outlives farnode's pod"},
		{"/other", "/logs", claim, "args: [--log-keep-dir, /logs]", "ok: *on the volume at /logs;"},
		{"", "/logs", claim, "args: [--log-keep-dir=/other]", "FAIL: logs.keep.dir, /other,"},
	} {
		var spec corev1.PodSpec
		if err := yaml.UnmarshalStrict([]byte("{volumes: [{name: v, "+c.volume+"}], containers: [{name: farnode, "+
			"securityContext: {readOnlyRootFilesystem: true}, volumeMounts: [{name: v, mountPath: "+c.mount+"}], "+c.container+"}]}"), &spec); err != nil {
			t.Fatal(err)
		}
		expect(t, c.want, judgeLogSpace(install.LogSpaceOf(&spec, c.dir), resource.MustParse("1Gi"), byJoin))
	}
}

func TestTheExportOfLogsIsJudgedByTheNodesCondition(t *testing.T) {
	state := func(status corev1.ConditionStatus) corev1.NodeCondition {
		return corev1.NodeCondition{Type: marks.LogExportReady, Status: status, Message: "the cause"}
	}
	expect(t, "", judgeLogExport(nodeWith(), false)...)
	expect(t, "", judgeLogExport(nil, false)...)
	expect(t, "ok:", judgeLogExport(nodeWith(state("True")), true)...)
	expect(t, "FAIL: the cause", judgeLogExport(nodeWith(state("False")), false)...)
	expect(t, "FAIL: the config exports logs", judgeLogExport(nodeWith(), true)...)
	expect(t, "FAIL: no farnode serves", judgeLogExport(nodeWith(unserved, state("True")), true)...)
}

func TestADiskThatTakesNoLogsIsNamed(t *testing.T) {
	expect(t, "", judgeKeeping(nodeWith())...)
	expect(t, "warn: disk full", judgeKeeping(nodeWith(corev1.NodeCondition{Type: marks.LogsKept, Status: "False", Message: "disk full"}))...)
}
