package e2e

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/farnode/farnode/test/sandbox"
)

// newDoctorRig returns a shell, and the flags that tell doctor about a farnode that runs outside the host.
func newDoctorRig(t *testing.T, s setup) (shell, []string) {
	t.Helper()
	s.otherRights = true
	r := newRig(t, s)
	return r.shell(), []string{
		"--remote-namespace", r.remoteNamespace, "--enabled-plugins", s.plugins, "--remote-kubeconfig", r.link.As(r.remoteUser).Kubeconfig,
	}
}

func TestDoctorNamesFaultsOfTheNodeAndOfTheWayToTheRemote(t *testing.T) {
	parallel(t)
	sh, flags := newDoctorRig(t, setup{})
	healthy := sh.do(append([]string{"doctor", sh.node}, flags...)...)
	for _, check := range []string{"node", "reach", "credentials", "host rights", "remote rights", "dry run", "certificate"} {
		sh.checkHas("doctor", healthy, "ok    "+check)
	}
	with := func(kubeconfig string) []string {
		return append(slices.Clone(flags), "--remote-kubeconfig", kubeconfig)
	}

	sh.kubectl("cordon", sh.node)
	sh.awaitFinding("node", "FAIL", "cordoned", flags...)
	sh.kubectl("uncordon", sh.node)

	sh.awaitFinding("credentials", "FAIL", "expired on", with(sh.certificateUntil(time.Now().Add(-time.Minute)))...)
	sh.awaitFinding("credentials", "warn", "expire on", with(sh.certificateUntil(time.Now().Add(time.Hour)))...)

	narrow := sh.remote.ServiceAccount(t, sh.remoteNamespace, "narrow",
		slices.DeleteFunc(box.RemoteRules(t), func(rule rbacv1.PolicyRule) bool {
			return slices.Contains(rule.Resources, "pods/log")
		})...)
	missing := sh.awaitFinding("remote rights", "FAIL", "may not get pods/log", with(narrow.Kubeconfig)...)
	sh.remote.Apply(t, "", missing.YAML)
	sh.awaitFinding("remote rights", "ok", "", with(narrow.Kubeconfig)...)

	sh.remote.Kubectl(t, "delete", "serviceaccount", "narrow", "--namespace", sh.remoteNamespace)
	sh.awaitFinding("credentials", "FAIL", "does not accept them", with(narrow.Kubeconfig)...)

	sh.link.Refuse()
	sh.awaitCondition("RemoteReachable", corev1.ConditionFalse)
	sh.awaitFinding("reach", "FAIL", "connection refused", flags...)
}

// certificateUntil returns a kubeconfig for the remote whose client certificate ends then.
func (r *rig) certificateUntil(end time.Time) string {
	r.Helper()
	user := r.remote.User(r, "brief")
	ca, err := r.remote.CA.TLS()
	r.must(err)
	template := *user.Certificate.Leaf
	template.NotBefore, template.NotAfter = end.Add(-24*time.Hour), end
	der, err := x509.CreateCertificate(rand.Reader, &template, ca.Leaf, template.PublicKey, ca.PrivateKey)
	r.must(err)
	file, err := clientcmd.LoadFromFile(user.Kubeconfig)
	r.must(err)
	file.AuthInfos[r.remote.Name].ClientCertificateData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	r.must(clientcmd.WriteToFile(*file, user.Kubeconfig))
	return user.Kubeconfig
}

func TestDoctorNamesAServingCertificateThatTheHostRejectsOrNeverSigns(t *testing.T) {
	parallel(t)
	sh, flags := newDoctorRig(t, setup{flags: []string{"--tls-self-signed"}})
	sh.checkHas("the fix", sh.awaitFinding("certificate", "FAIL", "x509", flags...).Fix, "selfSigned")
	sh, flags = newDoctorRig(t, setup{noWait: true, config: "kubeletAPI: {signerName: example.com/absent}\n"})
	sh.awaitFinding("certificate", "FAIL", "kubectl certificate approve", flags...)
}

// ovenCRD is a kind of the test's own, so that it can differ between clusters that others share.
func ovenCRD(group, version, fields string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: ovens.%[1]s},
  spec: {group: %[1]s, scope: Namespaced, names: {kind: Oven, plural: ovens},
    versions: [{name: %s, served: true, storage: true, subresources: {status: {}},
    schema: {openAPIV3Schema: {type: object, properties: {status: {type: object, x-kubernetes-preserve-unknown-fields: true},
      spec: {type: object, properties: {%s}}}}}}]}}`, group, version, fields)
}

func ovenPlugin(t *testing.T, group string) string {
	return mountedDir(t, "oven.yaml", `{apiVersion: farnode.dev/v1alpha1, kind: KindDefinition, plugin: oven,
  resource: {group: `+group+`, version: v1, kind: Oven, plural: ovens}, pods: [{template: spec.template}], succeeded: "false",
    failed: "status.failed",
  statuses: {waiting: {note: "${message}"}, failed: {failed: true}}}`)
}

func TestDoctorNamesFaultsOfCRDsAndAHostOperator(t *testing.T) {
	parallel(t)
	group := sandbox.UniqueName(t) + ".example.com"
	sh, flags := newDoctorRig(t, setup{})
	flags = append(flags, "--plugin-dir", ovenPlugin(t, group), "--enabled-plugins", "oven")
	sh.remote.GrantClusterWide(t, sh.remoteUser, sandbox.Rule("apiextensions.k8s.io", "customresourcedefinitions", "get"))

	sh.awaitFinding("crd oven", "FAIL", "the host lacks the CRD ovens."+group, flags...)
	sh.host.Apply(t, "", ovenCRD(group, "v1", "heat: {type: integer}, fan: {type: boolean}"))
	sh.awaitFinding("crd oven", "FAIL", "the remote lacks the CRD", flags...)
	sh.remote.Apply(t, "", ovenCRD(group, "v2", "heat: {type: integer}"))
	sh.awaitFinding("crd oven", "FAIL", "the remote serves only [v2]", flags...)
	sh.remote.Kubectl(t, "delete", "crd", "ovens."+group)
	sh.remote.Apply(t, "", ovenCRD(group, "v1", "heat: {type: integer}"))
	sh.awaitFinding("crd oven", "warn", "the remote's CRD is older, and a job that sets these is refused: spec.fan", flags...)
	sh.awaitFinding("remote rights", "FAIL", "ovens."+group, flags...)

	sh.apply(`{apiVersion: ` + group + `/v1, kind: Oven, metadata: {name: bread, labels: {farnode.dev/cluster: $NODE}}}`)
	sh.kubectl("patch", "ovens."+group, "bread", "--subresource=status", "--type=merge",
		"--field-manager=oven-operator", "-p", `{"status":{"hot":true}}`)
	sh.awaitFinding("host operators", "FAIL", "a second time, for ovens."+group, flags...)
	sh.awaitFinding("host operators", "FAIL", "(oven-operator) acts on Oven "+sh.namespace+"/bread", flags...)
	for _, c := range []*sandbox.Cluster{sh.host, sh.remote} {
		c.Kubectl(t, "delete", "crd", "ovens."+group, "--wait=false")
	}
}

func TestDoctorsProbeRunsAPodAndSaysWhatItReaches(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	sh, flags := newDoctorRig(t, setup{})
	open, err := net.Listen("tcp", box.Address()+":0")
	sh.must(err)
	defer open.Close()
	closed := fmt.Sprintf("%s:%d", box.Address(), sandbox.FreePort())
	flags = append(flags, "--probe-namespace", sh.namespace, "--probe-image", sandbox.BusyboxImage)

	result := sh.try(append([]string{"doctor", sh.node, "--reach", "http://" + open.Addr().String() + "/path", "--reach", closed},
		flags...)...)
	sh.equal("the exit code", result.ExitCode, 1)
	sh.checkHas("doctor", result.Stdout, "ok    probe pod", "ok    probe logs",
		"the pod reaches "+open.Addr().String(), "the pod does not reach "+closed)

	sh.remote.Apply(t, sh.remoteNamespace, `{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {pods: "0"}}}`)
	sh.awaitFinding("probe pod", "FAIL", "quota", append(flags, "--probe", "--timeout=10s")...)
	sandbox.Eventually(t, func() error {
		left := sh.kubectl("get", "pods", "-o", "name")
		return wantThat(left == "", "doctor has left %s", left)
	})
}

// checkFaultsOfAnInstallation plants what only a farnode in the host can suffer, and mends each as doctor says.
func (r kindsRig) checkFaultsOfAnInstallation(sh shell) {
	r.host.Kubectl(r, "delete", "role", "--namespace=kube-node-lease", "farnode-"+r.node)
	missing := sh.awaitFinding("host rights", "FAIL", "leases.coordination.k8s.io")
	r.host.Apply(r, "", missing.YAML)
	sh.awaitFinding("host rights", "ok", "")

	sh.awaitFinding("host operators", "ok", "rayjobs.ray.io")

	sh.checkRefuses("farnode leave joined first", "join", r.node, "--remote-account", "another")
	sh.do("join", r.node, "--image", sandbox.FarnodeImage+":absent", "--timeout=0")
	sh.awaitFinding("deployment", "FAIL", "cannot pull the image "+sandbox.FarnodeImage+":absent")
	r.awaitServedBy(nextRelease)

	// A stored kubeconfig is not the user's, so its programs are not run.
	mark := filepath.Join(r.TempDir(), "ran")
	stored := r.host.Kubectl(r, "get", "secret", "--namespace=farnode", "farnode-"+r.node,
		"-o", "go-template={{.data.kubeconfig | base64decode}}")
	before, _, _ := strings.Cut(stored, "    token:")
	r.host.Kubectl(r, "patch", "secret", "--namespace=farnode", "farnode-"+r.node, "-p", fmt.Sprintf(`{"stringData":{"kubeconfig":%q}}`,
		before+"    exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: touch, args: ["+mark+"]}\n"))
	sh.awaitFinding("credentials", "skip", "runs a program")
	_, err := os.Stat(mark)
	r.equal("the stored kubeconfig's program was not run", os.IsNotExist(err), true)
}
