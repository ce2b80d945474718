//go:build collector

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// collected is all that a Collector has had.
type collected struct {
	*sandbox.Collector
	mu      sync.Mutex
	records []sandbox.LogRecord
}

// await returns the records of a pod once its last line is among them.
func (c *collected) await(r *rig, pod, lastLine string) (found []sandbox.LogRecord) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.Read(func(record sandbox.LogRecord) { c.records = append(c.records, record) })
		found = slices.DeleteFunc(slices.Clone(c.records), func(record sandbox.LogRecord) bool { return record.Resource["k8s.pod.name"] != pod })
		isLast := func(record sandbox.LogRecord) bool { return record.Body == lastLine }
		return wantThat(slices.ContainsFunc(found, isLast), "none of the %d records of %s is %q; the last are %.40v",
			len(found), pod, lastLine, found[max(len(found)-2, 0):])
	})
	return found
}

func TestWithTheCollectorRecordsArriveWithTLSAndHeaders(t *testing.T) {
	box.NeedNodes(t)
	for _, protocol := range []string{"grpc", "http/protobuf"} {
		t.Run(strings.TrimSuffix(protocol, "/protobuf"), func(t *testing.T) {
			t.Parallel()
			c := &collected{Collector: box.StartCollector(t, "right-token")}
			endpoint := map[string]string{"grpc": c.GRPC, "http/protobuf": c.HTTP}[protocol]
			r := playedRig(t, exportingLogs(fmt.Sprintf("endpoint: %q, protocol: %s, headersSecret: headers, tlsSecret: tls", endpoint, protocol)))
			r.runSteps(
				step{"a wrong token shows on the Node, and a rotated one is used", c.checkCredentials},
				step{"what a record says", func(r *rig) {
					r.run("of a pod", c.checkPod)
					r.run("of a shadow", c.checkShadow)
					r.run("of odd lines", c.checkOddLines)
				}},
				step{"a rotation while farnode is down is marked and counted", c.checkGap})
		})
	}
}

func (c *collected) checkCredentials(r *rig) {
	tls := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "tls"}, Data: c.TLS}
	_, err := r.host.Client.CoreV1().Secrets(r.namespace).Create(r.Context(), tls, metav1.CreateOptions{})
	r.must(err)
	const headers = `{apiVersion: v1, kind: Secret, metadata: {name: headers}, stringData: {Authorization: "Bearer %s\n"}}`
	r.apply(fmt.Sprintf(headers, "wrong-token"))
	r.awaitExportProblem("check logs.export.headersSecret")
	r.apply(fmt.Sprintf(headers, "right-token"))
	r.awaitCondition("LogExportReady", corev1.ConditionTrue)
	r.equal("a token is in farnode's log", regexp.MustCompile(`(wrong|right)-token`).MatchString(r.farnode.Log()), false)
}

// checkPod has an init container, and a container that is restarted once. It then runs on, or the kubelet would remove its first log.
func (c *collected) checkPod(r *rig) {
	const script = "if [ ! -e /state/ran ]; then echo first; touch /state/ran; exit 1; fi; echo second; " + untilStopped
	pod := r.create("task", script, func(p *corev1.Pod) {
		p.Labels, p.Spec.RestartPolicy = map[string]string{"app.kubernetes.io/name": "train"}, corev1.RestartPolicyOnFailure
		p.Spec.InitContainers = []corev1.Container{{Name: "init", Image: sandbox.BusyboxImage, Command: []string{"echo", "ready"}}}
		p.Spec.Volumes, p.Spec.Containers[0].VolumeMounts = []corev1.Volume{{Name: "state"}}, []corev1.VolumeMount{{Name: "state", MountPath: "/state"}}
	})
	r.awaitPositions(pod.UID, 2)
	want := map[string][2]string{"ready": {"init", "0"}, "first": {"main", "0"}, "second": {"main", "1"}}
	records := c.await(r, "task", "second")
	r.equal("records", len(records), len(want))
	for _, record := range records {
		r.equal("the attributes of "+record.Body, fmt.Sprint(record.Resource), fmt.Sprint(map[string]string{
			"farnode.cluster": r.node, "k8s.node.name": r.node, "k8s.namespace.name": r.namespace, "k8s.pod.name": "task", "k8s.pod.uid": string(pod.UID),
			"k8s.container.name": want[record.Body][0], "k8s.container.restart_count": want[record.Body][1], "k8s.pod.label.app.kubernetes.io/name": "train",
		}))
		if record.Body == "second" {
			stamp, _, _ := strings.Cut(r.kubectl("logs", "task", "-c", "main", "--timestamps"), " ")
			written, err := time.Parse(time.RFC3339Nano, stamp)
			r.must(err)
			r.equal("the line's time", record.Time.UnixNano(), written.UnixNano())
		}
	}
	checkFlyteLink(r, "Logs", records[0], "podName", "task")
}

func (c *collected) checkShadow(r *rig) {
	shadow := r.playOperatorPod("worker", `{containers: [{name: main, image: "$BUSYBOX", command: [sh, -c, "echo training; `+untilStopped+`"]}]}`)
	job, err := r.hostJob("worker")
	r.must(err)
	record := c.await(r, "worker", "training")[0]
	for key, want := range map[string]string{
		"k8s.namespace.name": r.namespace, "k8s.pod.uid": string(shadow.UID), "k8s.pod.label.farnode.dev/shadow": r.node,
		"farnode.job.kind": "TFJob", "farnode.job.name": "worker", "farnode.job.uid": string(job.GetUID()),
	} {
		r.equal(key, record.Resource[key], want)
	}
	checkFlyteLink(r, "Logs of the job", record, "generatedName", job.GetName())
}

// checkFlyteLink fills in a link of the guide as Flyte would, and holds its query against a record as Loki would.
func checkFlyteLink(r *rig, title string, record sandbox.LogRecord, variable, value string) {
	guide, err := os.ReadFile("../../docs/tasks/flyte.md")
	r.must(err)
	template := regexp.MustCompile(`displayName: ` + title + `\n\s*templateUris:\n\s*- '(.*)'`).FindSubmatch(guide)
	if template == nil {
		r.Fatalf("the guide has no link %q", title)
	}
	fill := strings.NewReplacer("{{.namespace}}", r.namespace, "{{."+variable+"}}", value, "{{.podUnixStartTime}}", "1")
	link, err := url.Parse(fill.Replace(string(template[1])))
	r.must(err)
	var panes map[string]struct{ Queries []struct{ Expr string } }
	r.must(json.Unmarshal([]byte(link.Query().Get("panes")), &panes))
	labels := map[string]string{}
	for key, value := range record.Resource {
		labels[strings.ReplaceAll(key, ".", "_")] = value
	}
	matchers := regexp.MustCompile("(\\w+)=`([^`]*)`").FindAllStringSubmatch(panes["a"].Queries[0].Expr, -1)
	r.equal("matchers in the link", len(matchers), 2)
	for _, matcher := range matchers {
		r.equal(matcher[1], labels[matcher[1]], matcher[2])
	}
}

func (c *collected) checkOddLines(r *rig) {
	const mib = "head -c 1048576 /dev/zero | tr '\\0' "
	r.create("odd", mib+"x; echo; "+mib+`'\377'; echo; printf 'a\377b \342\202\254\n\n'; yes same | head -n 5000; printf 'no newline'; `+untilGo)
	r.awaitPhase("odd", corev1.PodRunning)
	// When a container exits, containerd before 1.6.22 drops the output that it has yet to read.
	sandbox.Eventually(r, func() error {
		logged := strings.Count(r.remoteKubectl("logs", "odd", "--tail=5000"), "same")
		return wantThat(logged == 5000, "the remote has logged %d lines of 5000", logged)
	})
	r.letCopyGo("odd")
	r.awaitPhase("odd", corev1.PodSucceeded)
	if last := r.remoteKubectl("logs", "odd", "--tail=1"); last != "no newline" {
		r.Fatalf("the remote's own log ends in %q", last)
	}
	var bodies []string
	for _, record := range c.await(r, "odd", "no newline") {
		bodies = append(bodies, record.Body)
	}
	// Once escaped, the second line is too long for gRPC, and goes in pieces.
	tail := slices.Concat([]string{`a\xffb €`, ""}, slices.Repeat([]string{"same"}, 5000), []string{"no newline"})
	end := max(len(bodies)-len(tail), 1)
	r.equal("the line of 1 MiB is whole", bodies[0] == strings.Repeat("x", 1<<20), true)
	r.equal("1 MiB that is not UTF-8 is all there", strings.Join(bodies[1:end], "") == strings.Repeat(`\xff`, 1<<20), true)
	r.equal("the other lines are there once", slices.Equal(bodies[end:], tail), true)
}

func (c *collected) checkGap(r *rig) {
	const await = "until [ -e /%s ]; do sleep 0.2; done; "
	r.create("rotated", fmt.Sprintf("echo before; "+await+`yes $(printf %%01023d 0) | head -n 11000; `+await+"echo after; ", "flood", "go")+untilStopped)
	c.await(r, "rotated", "before")
	r.farnode.Stop()
	r.remoteKubectl("exec", "rotated", "--", "touch", "/flood")
	sandbox.Eventually(r, func() error {
		return wantThat(!strings.HasPrefix(r.remoteKubectl("logs", "rotated", "--limit-bytes=6"), "before"), "the log is not rotated yet")
	})
	r.remoteKubectl("exec", "rotated", "--", "touch", "/go")
	r.farnode.Restart()
	records := c.await(r, "rotated", "after")
	r.equal("the record after the last one that was read", records[1].Attributes["farnode.gap"], "remote")
	parityAwait(r, "the metrics", `.*\nfarnode_log_gaps_total\{[^}]*sink="export"\} 1\n.*`, func() (any, error) {
		_, body := r.fetch(http.DefaultClient, "http://"+r.farnode.MetricsAddress+"/metrics", "")
		return body, nil
	})
}
