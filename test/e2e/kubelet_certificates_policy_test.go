package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/farnode/farnode/test/sandbox"
)

// awaitApproval has a user ask for a serving certificate, until a dry run of its own approval gets an answer with these words.
func (r *rig) awaitApproval(words string, user *sandbox.User, node string, names []string, addresses ...string) {
	r.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	r.must(err)
	var ips []net.IP
	for _, address := range addresses {
		ips = append(ips, net.ParseIP(address))
	}
	text, err := certutil.MakeCSR(key, &pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}}, names, ips)
	r.must(err)
	client := user.Client.CertificatesV1().CertificateSigningRequests()
	request, err := client.Create(r.Context(), &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: r.node + "-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: text, SignerName: certificatesv1.KubeletServingSignerName,
			Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageServerAuth},
		},
	}, metav1.CreateOptions{})
	r.must(err)
	request.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{
		{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue},
	}
	sandbox.Eventually(r, func() error {
		_, err := client.UpdateApproval(r.Context(), request.Name, request, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
		return wantThat(strings.Contains(fmt.Sprint(err), words), "for %s %v %v: got %v, want %q", node, names, addresses, err, words)
	})
}

func TestFarnodeApprovesACertificateOnlyForItsOwnNameAndAddress(t *testing.T) {
	parallel(t)
	var asPod, outside *sandbox.User
	own := box.Address()
	r := newRig(t, setup{noWait: true, before: func(r *rig, options *sandbox.FarnodeOptions) {
		outside = r.host.ServiceAccount(t, r.namespace, "farnode-"+r.node)
		r.host.GrantClusterWide(t, outside, box.HostRules(r, r.node, "")...)
		asPod = r.host.AsPod(t, r.namespace, "farnode-"+r.node, own)
		options.HostKubeconfig = asPod.Kubeconfig
		r.applyAccountPolicies(r.namespace)
		// These also show that both policies are in force before farnode starts.
		r.awaitApproval("only for its own node's name", asPod, "another", nil, own)
		r.awaitApproval("only with the token of one of its pods", outside, r.node, nil, own)
	}})
	r.awaitCondition("KubeletAPIReady", corev1.ConditionTrue)

	const allowed, otherAddress = "<nil>", "only for its own pod's address"
	r.awaitApproval(allowed, asPod, r.node, nil, own)
	r.awaitApproval("only for its own node's name", asPod, r.node+"2", nil, own)
	r.awaitApproval(otherAddress, asPod, r.node, nil, "192.0.2.1")
	r.awaitApproval(otherAddress, asPod, r.node, nil, own, "192.0.2.1")
	r.awaitApproval(otherAddress, asPod, r.node, []string{"another"}, own)

	r.kubectl("annotate", "pod", "farnode-"+r.node, "farnode.dev/address=2001:db8::a:1")
	r.awaitApproval(allowed, asPod, r.node, nil, "2001:db8::a:1")
	r.awaitApproval(otherAddress, asPod, r.node, nil, "2001:db8::1:a:1")
}
