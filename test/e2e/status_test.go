package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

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
		printed := sh.do("--context", "host", "status", r.node, "-n", r.namespace)
		for _, row := range []string{
			r.node + ` +True +True +[\d.]+ms +0/2.5 +0Gi/\? +example.com/gpu=0/2 +cpu=1500m,pods=2 +1 +3 +-`,
			`Pod +keyless +waiting +\w+ +- +MissingReference: .*"absent"`, `Pod +large +waiting +\w+ +- +NoRoom: .*too little cpu`,
			`Pod +picky +waiting +\w+ +` + r.remoteNamespace + `/picky +Unschedulable: `,
			`TFJob +runs +running +\w+ +` + r.remoteNamespace + `/runs +-`,
			`in order:\nPLACE .*\n1 +\S+ +Pod +large +0 +\w+ +cpu=5,pods=1 +NoRoom: .*\n$`,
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
	r.must(json.Unmarshal([]byte(sh.do("status", r.node, "-n", r.namespace, "-o", "json")), &report))
	r.equal("the JSON", fmt.Sprint(report.Clusters, report.Workloads[2]),
		fmt.Sprintf("[{%s 3}] {picky waiting {%s}}", r.node, r.awaitCopy("picky").UID))

	jobs := routingKind{r, sandbox.TFJob}
	jobs.change("runs", "/spec/runPolicy", `{"suspend": true}`)
	jobs.await(jobs.copyOf, "runs", "spec.runPolicy.suspend", "true")
	r.playJob("runs", "Suspended")
	r.awaitJob("runs", "Suspended")
	r.cordon()
	jobs.change("runs", "/spec/runPolicy", `{"suspend": false}`)
	heldBack := regexp.MustCompile(`(?s)TFJob +runs +waiting .*in order:.*TFJob +runs [^\n]*it stays suspended`)
	sandbox.Eventually(t, func() error {
		if printed := sh.do("status", r.node); !heldBack.MatchString(printed) {
			return fmt.Errorf("the resumed job is not in line:\n%s", printed)
		}
		return nil
	})

	r.link.Refuse()
	r.awaitCondition("RemoteReachable", corev1.ConditionFalse)
	if all := sh.do("status"); !regexp.MustCompile(r.node + ` +True +False +- .*connection refused`).MatchString(all) {
		t.Errorf("the table does not show the outage:\n%s", all)
	}
	sh.checkRefuses(`did you mean "`+r.node+`"`, "status", r.node+"x")
}

func TestStatusShowsAPoolsMembersAndWhatWaitsInOrder(t *testing.T) {
	parallel(t)
	class := sandbox.UniqueName(t)
	members := newPool(t,
		setup{plugins: "tensorflow", config: "capacity: {nvidia.com/gpu: 3}\npreference: 5\nmappings: {priorityClasses: [{name: " + class + `, remote: ""}]}`},
		setup{plugins: "tensorflow", config: "capacity: {nvidia.com/gpu: 1}\n"})
	r, small := members[0], members[1]
	pool, selector := r.namespace, "farnode.dev/pool: "+r.namespace
	gpus := func(count string) parityPod {
		return parityPod{spec: parityIdle, main: "resources: {limits: {" + gpuResource + ": " + count + "}}"}
	}
	r.apply(gpuJob("holds", selector, 3, ""))
	r.playJob("holds", "Running")
	r.awaitJob("holds", "Running")
	gpus("1").create(r, "claimed", r.inPool)
	small.awaitCopy("claimed")
	r.host.Kubectl(r, "create", "priorityclass", class, "--value=7")
	t.Cleanup(func() {
		_ = r.host.Client.SchedulingV1().PriorityClasses().Delete(context.Background(), class, metav1.DeleteOptions{})
	})
	r.apply(gpuJob("early", selector, 2, ""))
	gpus("9").create(r, "huge", r.inPool)
	r.apply(strings.Replace(gpuJob("urgent", selector, 3, ""), "nodeSelector:", "priorityClassName: "+class+", nodeSelector:", 1))

	sh := r.shell()
	var printed string
	sandbox.Eventually(t, func() error {
		printed = sh.do("status", pool, "-n", r.namespace)
		for _, row := range []string{
			r.node + ` +True +True .* nvidia.com/gpu=3/0 +- +1 +3 `,
			r.node + ` +5 .* nvidia.com/gpu=3/0 +- +1 +takes work`, small.node + ` +0 .* nvidia.com/gpu=0/0 +nvidia.com/gpu=1,pods=1 +0 +takes work`,
			`in order:\nPLACE .*\n` +
				`1 +\S+ +TFJob +urgent +7 +\w+ +nvidia.com/gpu=3,pods=3 +NoRoom: .*\n` +
				`2 +\S+ +TFJob +early +0 +\w+ +nvidia.com/gpu=2,pods=2 +NoRoom: .*too little is free on ` + r.node + `.*\n` +
				`3 +\S+ +Pod +huge +0 +\w+ +nvidia.com/gpu=9,pods=1 +NoMember: .*\n\n`,
			`not started:\nNAMESPACE .*\n\S+ +Pod +claimed +` + small.node + ` +0 .*\n$`,
		} {
			if !regexp.MustCompile(row).MatchString(printed) {
				return fmt.Errorf("no row is like %s:\n%s", row, printed)
			}
		}
		return nil
	})
	t.Log("\n" + printed)
	r.equal("the other member shows the claim", strings.Contains(sh.do("status", r.node, "-n", r.namespace), "claimed"), false)
	r.checkHas("the overview", sh.do("status"), "Pool "+pool+":", "Waiting in pool "+pool)
	var report struct {
		Pools []struct {
			Members []struct{ Name string }
			Waiting []struct{ Name string }
			Claimed []struct{ Name, Member string }
		}
	}
	r.must(yaml.Unmarshal([]byte(sh.do("status", "--pool", pool, "-o", "yaml")), &report))
	shown := report.Pools[0]
	r.equal("the YAML", fmt.Sprint(len(report.Pools), len(shown.Members), shown.Waiting, shown.Claimed),
		"1 2 [{urgent} {early} {huge}] [{claimed "+small.node+"}]")
}
