// Command demo starts a host and a remote cluster, and runs a pod and a Ray job through farnode.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/test/sandbox"
)

const (
	namespace = metav1.NamespaceDefault
	selector  = "farnode.dev/cluster: east"
)

const pod = `apiVersion: v1
kind: Pod
metadata:
  name: hello
spec:
  nodeSelector: {` + selector + `}
  restartPolicy: Never
  containers:
  - name: main
    image: ` + sandbox.BusyboxImage + `
    command: [sh, -c, 'echo "Hello from $(hostname -i), on the remote cluster"']
`

const rayProgram = `python -c 'import ray; square = ray.remote(lambda n: n * n); print(ray.get([square.remote(n) for n in range(5)]))'`

type demo struct {
	narrator
	box        *sandbox.Sandbox
	host, east *sandbox.Cluster
}

func main() {
	keep := flag.Bool("keep", false, "stay up afterwards, until Ctrl-C")
	flag.Parse()
	if os.Geteuid() != 0 {
		fmt.Fprintln(os.Stderr, `demo: a real kubelet needs root; try: sudo env "PATH=$PATH" make demo`)
		os.Exit(1)
	}
	sandbox.Main(func(box *sandbox.Sandbox) int {
		d := &demo{box: box}
		d.connect()
		d.runPod()
		d.runRayJob()
		if *keep {
			box.Hold(os.Stdout, "host", "east")
		}
		d.step("Done. To try kubectl yourself, run: make demo KEEP=1")
		return 0
	})
}

func (d *demo) connect() {
	d.step("Starting two clusters: host, and the remote, east")
	if err := d.box.Start("host", "east"); err != nil {
		d.Fatalf("%v", err)
	}
	d.host, d.east = d.box.Cluster(d, "host"), d.box.Cluster(d, "east")

	d.step("Starting farnode, which makes east a node of host")
	d.box.StartFarnode(d, sandbox.FarnodeOptions{
		NodeName:         "east",
		HostKubeconfig:   d.host.Admin(d).Kubeconfig,
		RemoteKubeconfig: d.east.Admin(d).Kubeconfig,
		Flags:            []string{"--remote-namespace", "default", "--enabled-plugins", "ray"},
	})
	d.await("wait", "--for=condition=Ready", "--timeout=5s", "node/east")
	d.kubectl(d.host, "get", "nodes")
}

func (d *demo) runPod() {
	d.step("Running a pod that selects that node")
	d.apply(d.host, pod)
	d.await("wait", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=5s", "pod/hello")
	// Logs also need farnode's serving certificate, which may not be signed yet.
	d.await("logs", "hello")
	d.kubectl(d.host, "get", "pods", "-o", "wide")
	d.kubectl(d.east, "get", "pods", "-o", "wide")
	d.kubectl(d.host, "logs", "hello")
}

func (d *demo) runRayJob() {
	d.step("Starting KubeRay on east. The host gets only the RayJob CRD")
	d.host.InstallCRDs(d, sandbox.RayJob)
	d.east.NeedKubeRay(d)

	d.step("Running a Ray job that selects the node. Ray takes about a minute")
	d.apply(d.host, sandbox.RayJobManifest("squares", rayProgram, selector))
	fmt.Println()
	d.followRayJob("squares")
	d.kubectl(d.host, "get", "rayjobs")
	d.kubectl(d.east, "get", "pods")
	d.kubectl(d.east, "logs", "job/squares", "--tail=5")
}

func (d *demo) followRayJob(name string) {
	jobs, start, shown := d.host.Dynamic.Resource(sandbox.RayJob.Resource).Namespace(namespace), time.Now(), ""
	sandbox.Within(d, 5*time.Minute, func() error {
		job, err := jobs.Get(d.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		state, _, _ := unstructured.NestedString(job.Object, "status", "jobDeploymentStatus")
		if state != shown {
			shown = state
			fmt.Printf("%4.0fs  the host says: %s\n", time.Since(start).Seconds(), state)
		}
		switch state {
		case "Complete":
			return nil
		case "Failed", "ValidationFailed":
			d.Fatalf("the Ray job failed: %v", job.Object["status"])
		}
		return fmt.Errorf("the Ray job's status is %v", job.Object["status"])
	})
}

// await repeats a kubectl command on the host until it succeeds.
func (d *demo) await(args ...string) {
	sandbox.Eventually(d, func() error {
		if result := d.host.TryKubectl(d, "", args...); result.ExitCode != 0 {
			return errors.New(result.Stderr)
		}
		return nil
	})
}
