package e2e

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

const streamsContainers = `restartPolicy: Never, containers: [
  {name: main, image: "$BUSYBOX", command: [sh, -c, "hostname | tee /tmp/index.html; httpd -p 8080 -h /tmp; ` + untilStopped + `"],
   readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}},
  {name: reader, image: "$BUSYBOX", stdin: true, stdinOnce: true, command: [sh, -c, "while read line; do echo got $line; done; exit 3"]}]`

func TestStreamsAndStatsOfAPodAndOfAShadow(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	var options sandbox.FarnodeOptions
	r := playedRig(t, setup{before: func(r *rig, o *sandbox.FarnodeOptions) {
		withRightsOnTFJobsOnly(r, o)
		options = *o
	}})
	// The name is taken, so whatever went by name would reach the wrong pod.
	r.remote.Apply(t, r.remoteNamespace, routingPod("pod", ""))
	r.apply("{apiVersion: v1, kind: Pod, metadata: {name: pod}, spec: {nodeSelector: {farnode.dev/cluster: $NODE}, " +
		streamsContainers + "}}")
	r.playOperatorPod("shadow", "{"+streamsContainers+"}")
	r.awaitPod("pod", isPodReady)
	r.awaitPod("shadow", isPodReady)

	r.runNow("streams that end leave nothing behind", checkStreamsLeaveNothing)
	r.runNow("kubectl", func(r *rig) {
		r.run("stats", checkStats)
		for _, pod := range []string{"pod", "shadow"} {
			for name, check := range map[string]func(*rig, string){
				"exec": checkExec, "exec -it": checkExecOnATerminal, "attach": checkAttach,
				"cp": checkCopyingFiles, "debug -it --target": checkDebug,
				"port-forward": func(r *rig, pod string) { r.forwardPort(pod, 1) },
			} {
				r.run(name+" "+pod, func(r *rig) { check(r, pod) })
			}
		}
	})
	r.runNow("a stream ends with farnode, and logs work at its new address", func(r *rig) {
		follow := r.startConsole("logs", "--follow", "pod", "-c", "main")
		follow.expect("pod\n")
		r.equal("farnode's exit code", r.farnode.Stop(), 0)
		follow.exitCode()

		// The sandbox's API servers verify a kubelet's certificate.
		address := box.SecondAddress(r)
		options.Flags = append(options.Flags, "--address", address)
		box.StartFarnode(r, options)
		sandbox.Eventually(r, func() error {
			logs := r.host.TryKubectl(r, "", "logs", "-n", r.namespace, "pod", "-c", "main")
			return wantThat(logs.Stdout == "pod\n", "kubectl logs: %s", logs.Stderr)
		})
		node, err := r.hostNode()
		r.must(err)
		r.equal("the node's addresses", node.Status.Addresses, []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}})
	})
}

func checkExec(r *rig, pod string) {
	for _, websockets := range []string{"true", "false"} {
		var stdout, stderr strings.Builder
		cmd := r.host.KubectlCommand(r.Context(), "exec", "-i", "-n", r.namespace, pod,
			"-c", "main", "--", "sh", "-c", `hostname; cat; echo "$0" >&2; exit 7`, "a b&c=d")
		cmd.Env = append(cmd.Env, "KUBECTL_REMOTE_COMMAND_WEBSOCKETS="+websockets)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader("typed"), &stdout, &stderr
		r.equal("the end, with websockets="+websockets, cmd.Run(), "exit status 7")
		r.equal("stdout", stdout.String(), pod+"\ntyped")
		r.equal("stderr", stderr.String(), "a b&c=d\ncommand terminated with exit code 7\n")
	}
	missing := r.host.TryKubectl(r, "", "exec", "-n", r.namespace, pod, "-c", "main", "--", "nonesuch")
	if missing.ExitCode == 0 || !strings.Contains(missing.Stderr, "executable file not found") {
		r.Errorf("a command that does not exist gives %+v", missing)
	}
}

// awaitSize has the shell wait, since a size travels apart from what is typed.
func (c *console) awaitSize(rows, columns int) {
	c.r.Helper()
	c.send(fmt.Sprintf("until [ \"$(stty size)\" = '%d %d' ]; do sleep 0.1; done; echo cells=$((%[1]d * %[2]d))\n", rows, columns))
	c.expect(fmt.Sprint("cells=", rows*columns))
}

func checkExecOnATerminal(r *rig, pod string) {
	shell := r.startTerminal("exec", "-it", pod, "-c", "main", "--", "sh")
	shell.awaitSize(24, 80)
	shell.resize(40, 100)
	shell.awaitSize(40, 100)
	shell.send(`sh -c 'trap "echo interrupted=\$((1 + 1)); exit" INT; echo waiting=$((1 + 1)); while :; do sleep 0.1; done'; exit 5` + "\n")
	shell.expect("waiting=2")
	shell.send("\x03")
	shell.expect("interrupted=2")
	r.equal("exit code", shell.exitCode(), 5)
}

func checkAttach(r *rig, pod string) {
	attached := r.startConsole("attach", "-i", pod, "-c", "reader")
	for _, line := range []string{"one\n", "two\n"} {
		attached.send(line)
		attached.expect("got " + line)
	}
	r.must(attached.input.Close())
	r.equal("kubectl's exit code", attached.exitCode(), 0)
	r.awaitContainerExit(pod, "reader", 3)
}

func checkCopyingFiles(r *rig, pod string) {
	sent, there, back := make([]byte, 1<<20), filepath.Join(r.TempDir(), "there"), filepath.Join(r.TempDir(), "back")
	_, _ = rand.Read(sent)
	r.must(os.WriteFile(there, sent, 0o600))
	r.kubectl("cp", "-c", "main", there, pod+":/tmp/file")
	r.kubectl("cp", "-c", "main", pod+":/tmp/file", back)
	received, err := os.ReadFile(back)
	r.must(err)
	r.equal("the file is the same", bytes.Equal(received, sent), true)
}

func checkDebug(r *rig, pod string) {
	shell := r.startTerminal("debug", "-it", pod, "--target=main", "--container=debugger",
		"--profile=baseline", "--image="+sandbox.BusyboxImage, "--", "sh")
	shell.send("echo target=$(grep -c httpd /proc/1/cmdline)\n")
	shell.expect("target=1")
	shell.awaitSize(24, 80)
	shell.send("exit 4\n")
	r.equal("kubectl's exit code", shell.exitCode(), 0)
	r.awaitContainerExit(pod, "debugger", 4)
}

func (r *rig) awaitContainerExit(pod, container string, code int32) {
	r.Helper()
	r.awaitPod(pod, func(p *corev1.Pod) bool {
		for _, status := range append(p.Status.ContainerStatuses, p.Status.EphemeralContainerStatuses...) {
			if status.Name == container {
				return status.State.Terminated != nil && status.State.Terminated.ExitCode == code
			}
		}
		return false
	})
}

// forwardPort starts kubectl port-forward, and makes requests through it, each on a new connection.
func (r *rig) forwardPort(pod string, requests int) *console {
	r.Helper()
	forward := r.startConsole("port-forward", "--address=127.0.0.1", pod, ":8080")
	address := forward.expect(`Forwarding from (\S+) -> 8080`)[1]
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: sandbox.Timeout}
	for range requests {
		_, page := r.fetch(client, "http://"+address, "")
		r.equal("the page", page, pod+"\n")
	}
	return forward
}
