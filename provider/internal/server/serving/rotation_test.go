package serving

import (
	"crypto/x509"
	"testing"
	"time"

	certutil "k8s.io/client-go/util/cert"
)

func TestACAIsPublishedBeforeItsCertificateIsServed(t *testing.T) {
	c := must(NewRotation("farnode.ops.svc"))
	start := time.Now()
	first := must(c.Get(nil)).Leaf
	for month := range 12 {
		published := must(certutil.NewPoolFromBytes(c.CABundle()))
		check(t, c.Renew(start.Add(time.Duration(month)*rotationLifetime/12)))
		if _, err := must(c.Get(nil)).Leaf.Verify(x509.VerifyOptions{Roots: published, DNSName: "farnode.ops.svc"}); err != nil {
			t.Fatalf("month %d: %v", month, err)
		}
	}
	if must(c.Get(nil)).Leaf.Equal(first) {
		t.Error("the certificate was never renewed")
	}
}
