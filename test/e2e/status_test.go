package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/farnode/farnode/test/sandbox"
)

func TestStatusShowsWhatIsUsedAndWhyEachWorkloadWaits(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{config: "capacity: {cpu: 4, example.com/gpu: 2}\n"})
	requesting := func(cpu string) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			p.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
		}
	}
	r.create("picky", "true", requesting("1500m"), func(p *corev1.Pod) { p.Spec.NodeSelector["example.com/model"] = "none" })
	r.create("keyless", "true", mountingSecret("absent"))
	r.create("large", "true", requesting("5"))
	r.create("local", "true", unschedulable, func(p *corev1.Pod) { p.Spec.NodeSelector = nil })
	r.createJob("runs")
	r.playJob("runs", "Running")

	sh := r.shell()
	sandbox.Eventually(t, func() error {
		printed := sh.do("--context", "host", "status", r.node)
		for _, row := range []string{
			r.node + ` +True +True +[\d.]+ms +1.5/2.5 +0Gi/\? +example.com/gpu=0/2 +1 +3 +-`,
			`Pod +keyless +waiting +\w+ +- +MissingReference: .*"absent"`, `Pod +large +waiting +\w+ +- +NoRoom: .*too little cpu`,
			`Pod +picky +waiting +\w+ +` + r.remoteNamespace + `/picky +Unschedulable: `,
			`TFJob +runs +running +\w+ +` + r.remoteNamespace + `/runs +-`,
		} {
			if !regexp.MustCompile(row).MatchString(printed) || strings.Contains(printed, "local") {
				return fmt.Errorf("no row is like %s:\n%s", row, printed)
			}
		}
		return nil
	})
	var report struct {
		Clusters []struct {
			Name    string
			Waiting int
		}
		Workloads []struct {
			Name, State string
			Copy        struct{ UID string }
		}
	}
	r.must(json.Unmarshal([]byte(sh.do("status", r.node, "-o", "json")), &report))
	r.equal("the JSON", fmt.Sprint(report.Clusters, report.Workloads[2]),
		fmt.Sprintf("[{%s 3}] {picky waiting {%s}}", r.node, r.awaitCopy("picky").UID))

	r.link.Refuse()
	r.awaitCondition("RemoteReachable", corev1.ConditionFalse)
	if all := sh.do("status"); !regexp.MustCompile(r.node + ` +True +False +- .*connection refused`).MatchString(all) {
		t.Errorf("the table does not show the outage:\n%s", all)
	}
	sh.checkRefuses(`did you mean "`+r.node+`"`, "status", r.node+"x")
}
