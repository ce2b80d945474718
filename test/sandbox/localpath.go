package sandbox

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/farnode/farnode/test/sandbox/internal/programs"
)

var localPath = programs.Tool{Name: "local-path-provisioner", Module: "github.com/rancher/local-path-provisioner"}

// localPathConfig puts the volumes under /var/lib, which each node has for itself, in memory.
const localPathConfig = `{apiVersion: v1, kind: ConfigMap, metadata: {name: local-path-config}, data: {
  config.json: '{"nodePathMap": [{"node": "DEFAULT_PATH_FOR_NON_LISTED_NODES", "paths": ["/var/lib/local-path"]}]}',
  setup: 'mkdir -p "$VOL_DIR"', teardown: 'rm -r "$VOL_DIR"',
  helperPod.yaml: '{apiVersion: v1, kind: Pod, metadata: {name: helper}, spec: {containers: [{name: helper, image: "%s"}]}}'}}`

// StartLocalPath runs Rancher's real local-path-provisioner until the test ends. It serves only the StorageClasses
// that name the provisioner which this returns. The cluster needs a node.
func (c *Cluster) StartLocalPath(t T) (provisioner string) {
	t.Helper()
	binary, err := c.sandbox.store.Build(localPath)
	check(t, err)
	namespace, dir, port := Namespace(t, c), c.sandbox.tempDir(t), FreePort()
	provisioner = "sandbox.local/" + namespace
	c.Apply(t, namespace, fmt.Sprintf(localPathConfig, BusyboxImage))
	kubeconfig := filepath.Join(dir, "kubeconfig")
	_, err = c.certificateUser(kubeconfig, localPath.Name, "system:masters")
	check(t, err)
	p, err := startProcess(exec.Command(binary, "start", "--kubeconfig="+kubeconfig, "--provisioner-name="+provisioner,
		"--namespace="+namespace, "--service-account-name=default", "--helper-image="+BusyboxImage, "--health-port="+strconv.Itoa(port)),
		filepath.Join(dir, "provisioner.log"))
	check(t, err)
	t.Cleanup(p.kill)
	showOnFailure(t, p.logPath)
	check(t, p.awaitReady("http://"+hostPort("127.0.0.1", port)+"/health"))
	return provisioner
}
