package webhook

import (
	"crypto/x509"
	"testing"
	"time"

	certutil "k8s.io/client-go/util/cert"
)

func TestACAIsPublishedBeforeItsCertificateIsServed(t *testing.T) {
	c, start := &certificates{serverName: "farnode.ops.svc"}, time.Now()
	check(t, c.renew(start))
	first := must(c.get(nil)).Leaf
	for month := range 12 {
		published := must(certutil.NewPoolFromBytes(c.bundle()))
		check(t, c.renew(start.Add(time.Duration(month)*lifetime/12)))
		if _, err := must(c.get(nil)).Leaf.Verify(x509.VerifyOptions{Roots: published, DNSName: "farnode.ops.svc"}); err != nil {
			t.Fatalf("month %d: %v", month, err)
		}
	}
	if must(c.get(nil)).Leaf.Equal(first) {
		t.Error("the certificate was never renewed")
	}
}
