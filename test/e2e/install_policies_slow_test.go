//go:build slow

package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/farnode/farnode/test/sandbox"
)

func TestReleasesHaveOneSetOfPoliciesUntilTheLastNodeLeaves(t *testing.T) {
	parallel(t)
	host := box.ControlPlane(t, "host")
	r := &rig{T: t, host: host, remote: host}
	helm := func(namespace string, args ...string) string {
		return r.shell(box.Helm(t)).do(append(args, "--namespace", namespace)...)
	}
	apply := func(namespace, node, chart string, flags ...string) {
		helm(namespace, append([]string{"upgrade", "--install", node, chart, "--create-namespace", "--set=existingSecret=none"}, flags...)...)
	}
	leave := func(namespace, node string) {
		// The host runs no pod, so there is no remote to clean.
		r.shell().do("leave", node, "--namespace", namespace, "--force", "--save-in", t.TempDir())
	}
	const (
		ofAll     = "common-drain common-record common-record-ovens.example.com common-shadows"
		ofFarnode = "common-certificate-farnode common-endpoints-farnode common-fence-farnode"
		ofOps     = "common-certificate-ops common-fence-ops"
	)

	for _, node := range []string{"east", "west"} {
		apply("farnode", node, box.OldRelease(t).Chart())
	}
	stop := r.watchFence("farnode")
	apply("farnode", "east", box.Chart(), "--set=config.network.inbound=true")
	apply("farnode", "west", box.Chart(), "--set=config.enabledPlugins={ray}")
	apply("ops", "north", box.Chart(), `--set-file=plugins.oven\.yaml=`+filepath.Join(ovenPlugin(t, "example.com"), "oven.yaml"))
	stopOps := r.watchFence("ops")
	r.checkPolicies("after the upgrades", ofAll, ofFarnode, ofOps)

	apply("farnode", "east", box.Chart(), "--set=config.network.inbound=false")
	r.checkHas("what Helm 3 needs for a rollback", helm("farnode", "get", "manifest", "east"), "farnode-common-endpoints-")
	helm("farnode", "rollback", "east")
	helm("farnode", "rollback", "east", "1")
	r.checkPolicies("after a rollback to the old chart", ofAll, ofFarnode, ofOps, "fence-east record-east")
	apply("farnode", "east", box.Chart())
	helm("farnode", "uninstall", "east")
	r.checkPolicies("without the release that made them", ofAll, ofFarnode, ofOps)

	rendered := r.writeFile(helm("farnode", "template", "south", box.Chart(), "--set=existingSecret=none"))
	r.host.Kubectl(t, "apply", "-f", rendered)
	leave("farnode", "south")
	r.host.Kubectl(t, "delete", "-f", rendered, "--ignore-not-found", "--wait=false")
	r.checkPolicies("after a rendered node has come and gone", ofAll, ofFarnode, ofOps)
	apply("farnode", "west", box.Chart())

	stop()
	helm("farnode", "uninstall", "west")
	leave("farnode", "west")
	r.checkPolicies("once a namespace has no node", ofAll, ofOps)
	sandbox.Eventually(t, r.fenceProbe("farnode"))
	stopOps()
	leave("ops", "north")
	helm("ops", "uninstall", "north")
	r.checkPolicies("after the last node")
}

// checkPolicies wants the host to have just these policies, each with its binding. The names lack farnode- and the digest.
func (r *rig) checkPolicies(when string, names ...string) {
	r.Helper()
	want := slices.Sorted(strings.FieldsSeq(strings.Join(names, " ")))
	for _, resource := range []string{"validatingadmissionpolicies", "validatingadmissionpolicybindings"} {
		listed := r.host.Kubectl(r, "get", resource, "-o", "jsonpath={range .items[*]} {.metadata.name}{end}")
		listed = regexp.MustCompile(` farnode-|-[0-9a-f]{10}\b`).ReplaceAllString(listed, " ")
		r.equal(resource+" "+when, slices.Sorted(strings.FieldsSeq(listed)), want)
	}
}

// fenceProbe returns a dry run that only the fence refuses: a farnode of the namespace, with every right, creates another's Node.
func (r *rig) fenceProbe(namespace string) func() error {
	config := rest.CopyConfig(r.host.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: "system:serviceaccount:" + namespace + ":farnode-probe", Groups: []string{"system:masters"}}
	nodes := kubernetes.NewForConfigOrDie(config).CoreV1().Nodes()
	return func() error {
		_, err := nodes.Create(r.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "other"}},
			metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
}

// watchFence waits for the fence of a namespace, and fails the test if that lets a write through before stop is called.
func (r *rig) watchFence(namespace string) (stop func()) {
	r.Helper()
	probe := r.fenceProbe(namespace)
	refuses := func() error {
		err := probe()
		return wantThat(strings.Contains(fmt.Sprint(err), "create only its own node"), "a farnode of %q gets the answer %v", namespace, err)
	}
	sandbox.Eventually(r, refuses)
	ctx, cancel := context.WithCancel(r.Context())
	var watching sync.WaitGroup
	watching.Go(func() {
		wait.UntilWithContext(ctx, func(context.Context) {
			if err := refuses(); err != nil && ctx.Err() == nil {
				r.Error(err)
				cancel()
			}
		}, 50*time.Millisecond)
	})
	stop = func() { cancel(); watching.Wait() }
	r.Cleanup(stop)
	return stop
}
