package sandbox

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/farnode/farnode/test/sandbox/internal/image"
	"github.com/farnode/farnode/test/sandbox/internal/programs"
)

const (
	kubectlDeliveryImage = "sandbox.local/kubectl-delivery:1"
	pytorchInitImage     = "sandbox.local/pytorch-init:1"
)

// A PyTorch worker waits with sh -c "... nslookup MASTER ...". Debian's busybox fails that if any search
// domain misses, and its shell prefers its own applets to PATH, so this stands in for the shell.
const pytorchInitShell = `#!/bin/sh
nslookup() { busybox nslookup "$1" | grep ^Name:; }
eval "$2"
`

// deliverKubectl is the init container of an MPI launcher, which reaches its workers with kubectl exec.
const deliverKubectl = `set -e
cp /bin/kubectl "$TARGET_DIR/kubectl"
for worker in $(cut -d' ' -f1 /etc/mpi/hostfile); do
  until [ "$(kubectl get pod "$worker" -o 'jsonpath={.status.phase}')" = Running ]; do sleep 1; done
done
`

// The operator waits for its webhook's certificate at a fixed path in /tmp, so it gets a /tmp of its own.
// That may hide its binary, which is why the binary is opened first.
const withPrivateTmp = `exec 3<"$0" && mount -t tmpfs tmp /tmp && mkdir /tmp/k8s-webhook-server &&
cp -r serving-certs /tmp/k8s-webhook-server && exec /proc/self/fd/3 "$@"`

// The operator also waits until it has filled this Secret. Its webhook only validates, and is not registered.
const webhookSecret = "{apiVersion: v1, kind: Secret, metadata: {name: training-operator-webhook-cert}}"

var trainingOperator = operator{
	tool:       programs.TrainingOperator,
	kinds:      []Kind{PyTorchJob, TFJob, MPIJob, XGBoostJob, JAXJob, PaddleJob},
	loadImages: func(c *Cluster) error { return together(c.loadKubectlDelivery, c.loadPyTorchInit) },
	command:    (*Cluster).trainingOperatorCommand,
}

// NeedTrainingOperator makes sure that Kubeflow's real training operator runs on the cluster, for all
// namespaces and all tests. It runs jobs made of BusyboxImage, and needs root.
// Its user in the audit log is "training-operator".
func (c *Cluster) NeedTrainingOperator(t T) {
	t.Helper()
	c.sandbox.NeedNodes(t)
	c.needOperator(t, trainingOperator)
}

// StartTrainingOperator runs that operator until the test ends, for one namespace, or for all if that is empty.
func (c *Cluster) StartTrainingOperator(t T, namespace string) {
	t.Helper()
	c.sandbox.NeedNodes(t)
	c.startOperator(t, trainingOperator, namespace)
}

func (c *Cluster) loadKubectlDelivery() error {
	return c.loadOnce(kubectlDeliveryImage, []string{"sh", "-c", deliverKubectl}, func() (image.Layer, error) {
		kubectl, err := os.ReadFile(c.program("kubectl"))
		if err != nil {
			return image.Layer{}, err
		}
		return image.NewLayer(c.path("kubectl-delivery.tar"), func(b *image.Builder) { b.File("/bin/kubectl", 0o755, kubectl) })
	})
}

func (c *Cluster) loadPyTorchInit() error {
	return c.loadOnce(pytorchInitImage, []string{"sh"}, func() (image.Layer, error) {
		return image.NewLayer(c.path("pytorch-init.tar"), func(b *image.Builder) {
			b.File("/usr/local/bin/sh", 0o755, []byte(pytorchInitShell))
		})
	})
}

func (c *Cluster) trainingOperatorCommand(l launch) (*exec.Cmd, error) {
	const home = "kube-system"
	certs := filepath.Join(l.dir, "serving-certs")
	pair, pairErr := c.CA.Server("127.0.0.1")
	_, secretErr := c.TryApply(c.alive, home, webhookSecret)
	if err := errors.Join(pairErr, secretErr, os.MkdirAll(certs, 0o700), pair.Write(filepath.Join(certs, "tls"))); err != nil {
		return nil, err
	}
	cmd := exec.Command("sh", "-c", withPrivateTmp, l.binary, "--kubeconfig=/proc/self/cwd/kubeconfig", "--namespace="+l.namespace,
		"--enable-scheme=pytorchjob", "--enable-scheme=tfjob", "--enable-scheme=mpijob",
		"--enable-scheme=xgboostjob", "--enable-scheme=jaxjob", "--enable-scheme=paddlejob",
		"--pytorch-init-container-image="+pytorchInitImage, "--mpi-kubectl-delivery-image="+kubectlDeliveryImage,
		"--metrics-bind-address=0", "--webhook-server-port="+strconv.Itoa(FreePort()),
		"--kube-api-qps=500", "--kube-api-burst=1000", "--zap-devel=false")
	cmd.Env = []string{"TMPDIR=/tmp", "MY_POD_NAMESPACE=" + home}
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS}
	return cmd, nil
}
