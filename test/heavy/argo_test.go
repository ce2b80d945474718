//go:build heavy

package heavy

import (
	"encoding/base64"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// largeScript is more than the 128 KiB that Argo puts in a variable.
const largeScript = 140_000

func TestRealArgoRunsWorkflowsAcrossTheHostAndTwoRemotes(t *testing.T) {
	account, hello := argoGuide(t)
	a := startArgo(t, account)
	workflows, err := os.ReadFile("testdata/argo.yaml")
	a.must(err)
	a.host.Apply(t, a.namespace, strings.NewReplacer(
		"$EAST", a.east.node, "$WEST", a.west.node, "$BUSYBOX", sandbox.BusyboxImage,
		"$REPORT", a.runs.command, "$LARGE", strings.Repeat("x", largeScript),
	).Replace(string(workflows)))
	a.host.Apply(t, a.namespace, strings.NewReplacer("cluster: east", "cluster: "+a.east.node, "busybox:1.37", sandbox.BusyboxImage).Replace(hello))

	a.part("the guide's example prints its answer", checkArgoGuide)
	a.part("a running step's files and the remotes hold no host token", checkRunningStepHasNoHostToken)
	a.part("a stop ends a step and runs the exit handler", checkArgoStop)
	a.part("a DAG passes parameters and an artifact, with a retry and a timeout", checkArgoDAG)
	a.part("a resource template acts on the host, a large template arrives, and an unlisted account cannot report", checkOtherSteps)
	a.part("the agent's pod is refused", checkArgoAgent)
	a.part("the remotes hold no host token at the end", checkRemotesHaveNoHostToken)
}

// argoGuide returns the first two files of the guide.
func argoGuide(t *testing.T) (account, workflow string) {
	t.Helper()
	page, err := os.ReadFile("../../docs/tasks/argo.md")
	blocks := regexp.MustCompile("(?ms)^```yaml\n(.*?)^```$").FindAllStringSubmatch(string(page), 2)
	if len(blocks) < 2 {
		t.Fatalf("the guide lacks its example: %v", err)
	}
	return blocks[0][1], blocks[1][1]
}

func checkArgoGuide(a argo) {
	hello := a.awaitWorkflow("hello", "Succeeded")
	a.checkStep(hello["multiply"], "Succeeded", a.east, "")
	a.checkStep(hello["print"], "Succeeded", a.local, "")
	a.await("the answer is 42", "logs", "--selector=workflows.argoproj.io/workflow=hello")
}

func checkArgoDAG(a argo) {
	const sum = "1000 squares make 332833500"
	squares := a.awaitWorkflow("squares", "Succeeded")
	a.checkStep(squares["choose"], "Succeeded", a.local, "")
	a.checkStep(squares["list"], "Succeeded", a.west, "listed up to 999")
	a.checkStep(squares["add(0)"], "Failed", a.east, "the first attempt fails")
	a.checkStep(squares["add(1)"], "Succeeded", a.east, sum)
	a.checkStep(squares["slow"], "Failed", a.west, "")
	a.checkStep(squares["tell"], "Succeeded", a.local, sum)
	a.checkRuns("choose", a.local)
	a.checkRuns("list", a.west)
	a.checkRuns("add", a.east, a.east)
	a.checkRuns("slow", a.west)
	a.checkRuns("tell", a.local)
	a.checkMessage(squares["add(0)"], "exit code 3")
	a.checkMessage(squares["slow"], "longer than the specified deadline")

	stored := a.host.ReadS3(a, "s3://"+sandbox.S3Bucket+"/"+squares["list"].Outputs.Artifacts[0].S3.Key)
	if numbers := strings.Fields(stored); len(numbers) != 1000 || numbers[999] != "999" {
		a.Errorf("the host's store has the artifact %.100q", stored)
	}
}

func checkArgoStop(a argo) {
	a.awaitEndlessStep()
	// This is what "argo stop" writes.
	a.kubectl("patch", "workflow/stopped", "--type=merge", `--patch={"spec":{"shutdown":"Stop"}}`)

	stopped := a.awaitWorkflow("stopped", "Failed")
	a.checkStep(stopped["endless"], "Failed", a.east, "working")
	a.checkMessage(stopped["endless"], "Stop")
	a.checkStep(stopped["stopped.onExit"], "Succeeded", a.west, "tidying after Failed")
	a.checkRuns("endless", a.east)
	a.checkRuns("never")
	a.checkRuns("tidy", a.west)
}

// awaitEndlessStep returns the name of that step's pod, once its command runs and its executor has made its first report.
func (a argo) awaitEndlessStep() string {
	a.Helper()
	const selector = "--selector=workflows.argoproj.io/workflow=stopped"
	a.await(`^Running$`, "get", "pods", selector, "--output=jsonpath={.items[*].status.phase}")
	a.await("workflowtaskresult", "get", "workflowtaskresults", selector, "--output=name")
	sandbox.Eventually(a, func() error {
		if len(a.runs.of("endless")) == 0 {
			return fmt.Errorf("the step has not begun: %s", a.kubectl("logs", selector))
		}
		return nil
	})
	return a.kubectl("get", "pods", selector, "--output=jsonpath={.items[0].metadata.name}")
}

func checkOtherSteps(a argo) {
	others := a.awaitWorkflow("others", "Failed")
	a.checkStep(others["make"], "Succeeded", a.east, "")
	uid := a.kubectl("get", "configmap/made", "--output=jsonpath={.metadata.uid}")
	if got := others["make"].Outputs.Parameters; len(got) != 1 || got[0].Value != uid {
		a.Errorf("the step made %v, but the host's ConfigMap is %s", got, uid)
	}

	a.checkStep(others["large"], "Succeeded", a.east, fmt.Sprint(largeScript, " letters"))
	a.kubectl("get", "configmap", a.podOf(others["large"]).Name)

	if phase := others["unlisted"].Phase; phase != "Error" {
		a.Errorf("the step of the unlisted account is %q", phase)
	}
	a.checkMessage(others["unlisted"], "workflowtaskresults")
}

func checkArgoAgent(a argo) {
	a.checkMessage(a.awaitWorkflow("agent", "Error")["agent"], "holds a service account token of the host")
}

// checkStep checks how a step ended, that the host's scheduler or farnode put its pod on this node, and that the host serves its log.
// Whatever ended the step, its executor must have reported to the host's API server, and exited with no error.
func (a argo) checkStep(s step, phase string, where place, log string) {
	a.Helper()
	if s.Phase != phase || s.HostNodeName != where.node {
		a.Errorf("want %s on %s, but the step is %+v", phase, where.node, s)
		return
	}
	pod := a.podOf(s)
	a.await(regexp.QuoteMeta(log), "logs", pod.Name)
	executorFailed := func(c corev1.ContainerStatus) bool {
		return c.Name == "wait" && (c.State.Terminated == nil || c.State.Terminated.ExitCode != 0)
	}
	if slices.ContainsFunc(pod.Status.ContainerStatuses, executorFailed) {
		a.Errorf("the executor of %s did not end well: %s", pod.Name, a.kubectl("logs", pod.Name, "--container=wait"))
	}
	reports := a.host.Audit(a, func(e sandbox.AuditEvent) bool {
		byAccount := e.User == "system:serviceaccount:"+a.namespace+":"+pod.Spec.ServiceAccountName
		return byAccount && e.Object.Resource == "workflowtaskresults" && e.Object.Name == s.ID && e.Code < 300
	})
	if len(reports) == 0 {
		a.Errorf("the host's audit log has no report of %s by its account", pod.Name)
	}
}

func (a argo) checkMessage(s step, want string) {
	a.Helper()
	if !strings.Contains(s.Message, want) {
		a.Errorf("the message of the step %q is %q, which lacks %q", s.DisplayName, s.Message, want)
	}
}

// checkRuns checks where a step's command really ran, each time that it did.
func (a argo) checkRuns(name string, places ...place) {
	a.Helper()
	var want []string
	for _, p := range places {
		want = append(want, p.Address)
	}
	if got := a.runs.of(name); !slices.Equal(got, want) {
		a.Errorf("the step %q ran at %v, want %v", name, got, want)
	}
}

func checkRunningStepHasNoHostToken(a argo) {
	pod := a.awaitEndlessStep()
	for _, container := range []string{"wait", "main"} {
		// Every JWT starts with these letters. The executor's copy of itself is left out for its size.
		found := a.kubectl("exec", pod, "--container", container, "--", "sh", "-c",
			`find /var /etc /tmp /argo /proc/1/environ -type f ! -name argoexec | xargs cat | tr '\0' '\n' | grep eyJ`)
		if strings.Contains(found, a.local.tokenHeader) || !strings.Contains(found, a.east.tokenHeader) {
			a.Errorf("the container %q must have the remote's token, and none of the host's", container)
		}
	}
	// The step archives its log, so the store's key is on the remote now. That shows that the search reads Secrets.
	key, err := base64.StdEncoding.DecodeString(a.kubectl("get", "secret/artifacts", "--output=jsonpath={.data.secretKey}"))
	a.must(err)
	if objects := a.objectsOf(a.east); !strings.Contains(objects, pod) || !strings.Contains(objects, string(key)) {
		a.Error("the search misses the step's copy or its Secret")
	}
	checkRemotesHaveNoHostToken(a)
}

func checkRemotesHaveNoHostToken(a argo) {
	for _, remote := range []place{a.east, a.west} {
		if strings.Contains(a.objectsOf(remote), a.local.tokenHeader) {
			a.Errorf("an object of cluster %q holds a token of the host", remote.Name)
		}
	}
}

// objectsOf returns every object of a cluster as text, with the values of its Secrets decoded.
func (a argo) objectsOf(p place) string {
	a.Helper()
	resources := strings.Fields(p.Kubectl(a, "api-resources", "--verbs=list", "--output=name"))
	var text strings.Builder
	text.WriteString(p.Kubectl(a, "get", strings.Join(resources, ","), "--all-namespaces", "--output=json"))
	secrets, err := p.Client.CoreV1().Secrets("").List(a.Context(), metav1.ListOptions{})
	a.must(err)
	for _, secret := range secrets.Items {
		for _, value := range secret.Data {
			text.Write(value)
		}
	}
	return text.String()
}
