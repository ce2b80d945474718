package e2e

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/farnode/farnode/test/sandbox"
)

func sandboxRunPod(t *testing.T, c *sandbox.Cluster, namespace, script string, want corev1.PodPhase) *corev1.Pod {
	t.Helper()
	name := sandbox.UniqueName(t)
	c.Apply(t, namespace, fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %s}
spec:
  restartPolicy: Never
  containers:
  - {name: main, image: %s, command: [sh, -c, %q], resources: {limits: {memory: 32Mi}}}
`, name, sandbox.BusyboxImage, script))
	var pod *corev1.Pod
	sandbox.Eventually(t, func() (err error) {
		pod, err = c.Client.CoreV1().Pods(namespace).Get(t.Context(), name, metav1.GetOptions{})
		if err == nil && pod.Status.Phase != want {
			return fmt.Errorf("the pod's status is %v", &pod.Status)
		}
		return err
	})
	return pod
}

func sandboxProbe(client kubernetes.Interface, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return client.CoreV1().RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(ctx).Error()
}

func TestSandboxNodeRunsPods(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	east := box.Cluster(t, "east")
	namespace := sandbox.Namespace(t, east)

	pod := sandboxRunPod(t, east, namespace, "until nslookup kubernetes.default.svc.cluster.local; do sleep 1; done", corev1.PodSucceeded)
	apiService := east.Kubectl(t, "get", "service/kubernetes", "--output=jsonpath={.spec.clusterIP}")
	if logs := east.Kubectl(t, "logs", "-n", namespace, pod.Name); !strings.Contains(logs, apiService) {
		t.Errorf("the pod did not resolve the API server:\n%s", logs)
	}
	pod = sandboxRunPod(t, east, namespace, "sleep 1; exec tail /dev/zero", corev1.PodFailed)
	if state := pod.Status.ContainerStatuses[0].State.Terminated; state.ExitCode != 137 {
		t.Errorf("a pod over its memory limit ended with %v", state)
	}
}

func TestSandboxLinkCarriesStreams(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	east := box.Cluster(t, "east")
	namespace := sandbox.Namespace(t, east)
	pod := sandboxRunPod(t, east, namespace, "sleep 600", corev1.PodRunning)
	user := east.Link(t).As(east.Admin(t))

	for _, websockets := range []string{"true", "false"} {
		cmd := east.KubectlCommand(t.Context(), "--kubeconfig", user.Kubeconfig, "exec",
			"-i", "-n", namespace, pod.Name, "--", "sh", "-c", "cat; exit 7")
		cmd.Env = append(cmd.Env, "KUBECTL_REMOTE_COMMAND_WEBSOCKETS="+websockets)
		cmd.Stdin = strings.NewReader("echoed")
		if out, err := cmd.Output(); string(out) != "echoed" || cmd.ProcessState.ExitCode() != 7 {
			t.Errorf("exec with websockets=%s printed %q and ended with %v", websockets, out, err)
		}
	}
}

func TestSandboxLinkFailsOnRequest(t *testing.T) {
	parallel(t)
	east := box.Cluster(t, "east")
	link := east.Link(t)
	client := link.As(east.Admin(t)).Client
	timedOut := func(err error) bool { return errors.Is(err, context.DeadlineExceeded) }

	for _, fault := range []struct {
		name     string
		apply    func()
		expected func(error) bool
	}{
		{"Cut", link.Cut, timedOut},
		{"Refuse", link.Refuse, func(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }},
		{"Delay", func() { link.Delay(time.Minute) }, timedOut},
		{"Answer", func() { link.Answer(http.StatusTooManyRequests) }, apierrors.IsTooManyRequests},
	} {
		fault.apply()
		sandbox.Eventually(t, func() error {
			err := sandboxProbe(client, time.Second)
			if err == nil {
				t.Fatalf("a request passed after %s", fault.name)
			}
			if fault.expected(err) {
				return nil
			}
			return fmt.Errorf("after %s: %w", fault.name, err)
		})
		link.Mend()
		sandbox.Eventually(t, func() error { return sandboxProbe(client, 10*time.Second) })
	}
}

func TestSandboxCutLinkSilencesAWatchUntilMended(t *testing.T) {
	parallel(t)
	east := box.Cluster(t, "east")
	namespace, link := sandbox.Namespace(t, east), east.Link(t)
	watch, err := link.As(east.Admin(t)).Client.CoreV1().Secrets(namespace).Watch(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		t.Fatal(err)
	}
	defer watch.Stop()

	link.Cut()
	east.Apply(t, namespace, "{apiVersion: v1, kind: Secret, metadata: {name: late}}")
	select {
	case event := <-watch.ResultChan():
		t.Fatalf("a cut link delivered %v", event)
	case <-time.After(time.Second):
	}
	link.Mend()
	if event := <-watch.ResultChan(); event.Type != "ADDED" {
		t.Fatalf("the mended link delivered %v", event)
	}
}

func TestSandboxAuditShowsAWriteWhoseReplyWasDropped(t *testing.T) {
	parallel(t)
	east := box.Cluster(t, "east")
	namespace, link := sandbox.Namespace(t, east), east.Link(t)
	user := link.As(east.ServiceAccount(t, namespace, "writer", sandbox.Rule("", "secrets", "create")))
	link.Hook(func(e *sandbox.Exchange) {
		if e.IsWrite() && e.Forward() == http.StatusCreated {
			e.Drop()
		}
	})

	secrets := user.Client.CoreV1().Secrets(namespace)
	if _, err := secrets.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s"}}, metav1.CreateOptions{}); err == nil {
		t.Error("the reply arrived")
	}
	if _, err := secrets.Get(t.Context(), "s", metav1.GetOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("a read outside the Role gave %v", err)
	}

	var got []string
	for _, e := range east.Audit(t, sandbox.By(user)) {
		got = append(got, fmt.Sprint(e.Verb, " ", e.Object.Resource, "/", e.Object.Name, " ", e.Code))
	}
	if want := []string{"create secrets/s 201", "get secrets/s 403"}; !slices.Equal(got, want) {
		t.Errorf("the audit log has %q, want %q", got, want)
	}
}

func TestSandboxCutClusterDropsPacketsUntilMended(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	c := box.ControlPlane(t, "island")
	c.Cut(t)
	if err := sandboxProbe(c.Client, time.Second); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a request to a cut cluster gave %v", err)
	}
	c.Mend(t)
	sandbox.Eventually(t, func() error { return sandboxProbe(c.Client, 10*time.Second) })
}

// sandboxVictim is set in a second run of this binary, which fills a sandbox and waits to be ended.
const sandboxVictim = "FARNODE_SANDBOX_VICTIM"

func TestSandboxLeavesNothingBehind(t *testing.T) {
	if os.Getenv(sandboxVictim) != "" {
		if os.Getenv(sandboxVictim) == "cluster" {
			sandboxRunPod(t, box.Cluster(t, "doomed"), "default", "sleep 600", corev1.PodRunning)
		}
		if err := exec.Command("sh", "-c", "sleep 600 >/dev/null 2>&1 &").Run(); err != nil {
			t.Fatal(err)
		}
		fmt.Println("filled", box.Dir())
		time.Sleep(10 * time.Minute)
	}
	parallel(t)
	for name, run := range map[string]struct {
		signal  syscall.Signal
		content string
	}{
		"a pod after SIGINT":      {syscall.SIGINT, "cluster"},
		"a process after SIGKILL": {syscall.SIGKILL, "process"},
	} {
		t.Run(name, func(t *testing.T) {
			if run.content == "cluster" {
				box.NeedNodes(t)
			}
			victim, dir := sandboxStartVictim(t, run.content)
			if err := sandboxTraces(dir); err == nil || !strings.Contains(err.Error(), "/proc/") {
				t.Fatalf("the processes of a running sandbox were not found: %v", err)
			}
			if err := victim.Process.Signal(run.signal); err != nil {
				t.Fatal(err)
			}
			sandbox.Eventually(t, func() error { return sandboxTraces(dir) })
		})
	}
}

func sandboxStartVictim(t *testing.T, content string) (victim *exec.Cmd, dir string) {
	t.Helper()
	victim = exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^TestSandboxLeavesNothingBehind$")
	// The directory of this test's own sandbox keeps the paths of the victim's sockets short enough.
	victim.Env = append(os.Environ(), sandboxVictim+"="+content, sandbox.ReuseVariable+"=", "TMPDIR="+box.Dir())
	out, err := victim.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	victim.Stderr = victim.Stdout
	if err := victim.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = victim.Wait() })
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if dir, filled := strings.CutPrefix(lines.Text(), "filled "); filled {
			return victim, dir
		}
		t.Log(lines.Text())
	}
	t.Fatal("the second sandbox ended early")
	return nil, ""
}

// sandboxTraces lists what remains of the sandbox in dir: files, cgroups, processes and mounts.
func sandboxTraces(dir string) error {
	name := filepath.Base(dir)
	var traces []string
	for _, pattern := range []string{dir, "/sys/fs/cgroup/" + name, "/sys/fs/cgroup/*/" + name} {
		found, _ := filepath.Glob(pattern)
		traces = append(traces, found...)
	}
	for _, file := range []string{"environ", "cgroup", "mountinfo"} {
		paths, _ := filepath.Glob("/proc/[0-9]*/" + file)
		for _, path := range paths {
			if content, _ := os.ReadFile(path); strings.Contains(string(content), name) {
				traces = append(traces, path)
			}
		}
	}
	if len(traces) > 0 {
		return fmt.Errorf("still there: %q", traces)
	}
	return nil
}
