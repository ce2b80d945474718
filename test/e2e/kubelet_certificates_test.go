package e2e

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// servingCertificate returns what the kubelet port presents, without judging it.
func (r *rig) servingCertificate() *x509.Certificate {
	r.Helper()
	conn, err := tls.Dial("tcp", r.farnode.KubeletAddress, &tls.Config{InsecureSkipVerify: true})
	r.must(err)
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0]
}

func TestWithoutTheRightToApproveFarnodePrintsTheCommand(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{noWait: true, before: func(r *rig, options *sandbox.FarnodeOptions) {
		user := r.host.ServiceAccount(r, r.namespace, "no-approval")
		r.host.GrantClusterWide(r, user, slices.DeleteFunc(box.HostRules(r, r.node, ""), func(rule rbacv1.PolicyRule) bool {
			return slices.Contains(rule.Resources, "signers")
		})...)
		options.HostKubeconfig = user.Kubeconfig
	}})
	var command string
	sandbox.Eventually(t, func() error {
		message := r.awaitCondition("KubeletAPIReady", corev1.ConditionFalse).Message
		command = regexp.MustCompile(`kubectl certificate approve \S+`).FindString(message)
		return wantThat(command != "" && strings.Contains(r.farnode.Log(), command), "the node and the log give no command: %s", message)
	})
	r.kubectl(strings.Fields(command)[1:]...)
	r.awaitCondition("KubeletAPIReady", corev1.ConditionTrue)
	_, err := r.servingCertificate().Verify(x509.VerifyOptions{Roots: r.host.Roots(), DNSName: box.Address()})
	r.must(err)
}

func TestACertificateFromFilesIsReloaded(t *testing.T) {
	parallel(t)
	base := filepath.Join(t.TempDir(), "serving")
	issue := func(r *rig) {
		pair, err := r.host.CA.Server(box.Address())
		r.must(err)
		r.must(os.WriteFile(base+".key", pair.Key, 0o600))
		r.must(os.WriteFile(base+".crt", pair.Cert, 0o600))
	}
	r := newRig(t, setup{
		flags:  []string{"--tls-cert-file", base + ".crt", "--tls-key-file", base + ".key"},
		before: func(r *rig, _ *sandbox.FarnodeOptions) { issue(r) },
	})
	first := r.servingCertificate()
	issue(r)
	sandbox.Eventually(t, func() error {
		return wantThat(!r.servingCertificate().Equal(first), "the old certificate is still served")
	})
}

func TestARequestedCertificateIsRenewed(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{noWait: true, config: "kubeletAPI: {signerName: example.com/brief}\n"})
	signed := 0
	// No built-in signer issues for less than ten minutes, so the test signs.
	sandbox.Eventually(t, func() error {
		signed += r.signRequests("example.com/brief", 6*time.Second)
		return wantThat(signed >= 2, "farnode has asked for %d certificates", signed)
	})
	r.awaitCondition("RemoteReachable", corev1.ConditionTrue)
	sandbox.Eventually(t, func() error {
		r.signRequests("example.com/brief", time.Hour)
		return wantThat(time.Until(r.servingCertificate().NotAfter) > time.Minute, "the renewed certificate is not served")
	})
}

// signRequests approves and signs the node's open requests to a signer, and returns how many there were.
func (r *rig) signRequests(signer string, lifetime time.Duration) (signed int) {
	r.Helper()
	client := r.host.Client.CertificatesV1().CertificateSigningRequests()
	list, err := client.List(r.Context(), metav1.ListOptions{FieldSelector: "spec.signerName=" + signer})
	r.must(err)
	ca, err := r.host.CA.TLS()
	r.must(err)
	for _, open := range list.Items {
		if len(open.Status.Certificate) > 0 || !strings.HasPrefix(open.Name, "farnode-"+r.node) {
			continue
		}
		block, _ := pem.Decode(open.Spec.Request)
		request, err := x509.ParseCertificateRequest(block.Bytes)
		r.must(err)
		open.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{
			{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue},
		}
		approved, err := client.UpdateApproval(r.Context(), open.Name, &open, metav1.UpdateOptions{})
		r.must(err)
		der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
			Subject: request.Subject, IPAddresses: request.IPAddresses, NotBefore: time.Now(), NotAfter: time.Now().Add(lifetime),
		}, ca.Leaf, request.PublicKey, ca.PrivateKey)
		r.must(err)
		approved.Status.Certificate = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
		_, err = client.UpdateStatus(r.Context(), approved, metav1.UpdateOptions{})
		r.must(err)
		signed++
	}
	return signed
}

func TestACertificateIsSelfSignedOnRequest(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{flags: []string{"--tls-self-signed"}})
	r.must(r.servingCertificate().VerifyHostname(box.Address()))
	for _, request := range r.host.Audit(t, sandbox.By(r.hostUser)) {
		if request.Object.Resource == "certificatesigningrequests" {
			t.Errorf("farnode asked the host all the same: %s", request)
		}
	}
}
