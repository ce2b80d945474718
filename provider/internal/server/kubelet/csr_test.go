package kubelet

import (
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// signer is the host's side of CertificateSigningRequests.
type signer struct {
	mu         sync.Mutex
	requests   map[string]*csr
	made       int
	approved   []string
	mayApprove bool
	life       time.Duration // 0 signs nothing
	onCreate   func(stored *csr)
}

func (s *signer) start(t *testing.T) *fixture {
	f := newFixture(t, nil)
	f.options.CertFile, f.options.KeyFile, f.options.CertificateLifetime = "", "", time.Hour
	s.requests = map[string]*csr{}
	handle := func(method, suffix string, handler http.HandlerFunc) {
		pattern := method + " /apis/certificates.k8s.io/v1/certificatesigningrequests" + suffix
		f.host.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.with(func() { handler(w, r) })
		})
	}
	handle("POST", "", func(w http.ResponseWriter, r *http.Request) {
		request := decode[csr](t, r)
		s.made++
		request.Name, request.UID = request.GenerateName+strconv.Itoa(s.made), types.UID(strconv.Itoa(s.made))
		s.requests[request.Name] = request
		reply(w, request)
		if s.onCreate != nil {
			s.onCreate(request)
		}
	})
	handle("GET", "/{name}", func(w http.ResponseWriter, r *http.Request) {
		request := s.requests[r.PathValue("name")]
		if request == nil {
			http.NotFound(w, r)
			return
		}
		if s.life != 0 && condition(request, certificatesv1.CertificateApproved) != nil {
			block, _ := pem.Decode(request.Spec.Request)
			request.Status.Certificate = f.ca.sign(must(x509.ParseCertificateRequest(block.Bytes)), s.life)
		}
		reply(w, request)
	})
	handle("PUT", "/{name}/approval", func(w http.ResponseWriter, r *http.Request) {
		if !s.mayApprove {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		request := decode[csr](t, r)
		s.requests[request.Name] = request
		s.approved = append(s.approved, request.Name)
		reply(w, request)
	})
	f.start(func(server *Server) { server.certificate.Source.(*csrSource).signerTimeout = 0 })
	return f
}

func (s *signer) with(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *signer) decide(name string, verdict certificatesv1.RequestConditionType) {
	s.with(func() {
		s.requests[name].Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{Type: verdict, Status: corev1.ConditionTrue}}
	})
}

func TestARequestIsApprovedAndRenewed(t *testing.T) {
	s := &signer{mayApprove: true, life: 5 * time.Second}
	f := s.start(t)
	f.awaitNotice("")
	first := f.served()
	if subject := first.Subject.String(); subject != "CN=system:node:east,O=system:nodes" {
		t.Errorf("subject %s", subject)
	}
	s.with(func() {
		if spec := s.requests["farnode-east-1"].Spec; *spec.ExpirationSeconds != 3600 || spec.SignerName != "kubernetes.io/kubelet-serving" {
			t.Errorf("asked %s for %d s", spec.SignerName, *spec.ExpirationSeconds)
		}
		s.life = time.Hour
	})
	eventually(t, "renewal", func() bool { return !must(f.server.certificate.Get(nil)).Leaf.Equal(first) })
	f.served()
}

func TestWithoutThePermissionAPersonIsToldHowToApprove(t *testing.T) {
	s := &signer{life: time.Hour}
	f := s.start(t)
	f.awaitNotice("kubectl certificate approve farnode-east-1")
	s.decide("farnode-east-1", certificatesv1.CertificateDenied)
	f.awaitNotice("kubectl delete csr farnode-east-1")
	s.with(func() { delete(s.requests, "farnode-east-1") })
	f.awaitNotice("kubectl certificate approve farnode-east-2")
	s.decide("farnode-east-2", certificatesv1.CertificateApproved)
	f.awaitNotice("")
	f.served()
}

func TestAnotherRequestUnderOurNameIsNotApproved(t *testing.T) {
	s := &signer{mayApprove: true, life: time.Hour, onCreate: func(stored *csr) {
		if stored.Name == "farnode-east-1" {
			stored.UID = "another"
		}
	}}
	s.start(t).awaitNotice("")
	s.with(func() {
		if len(s.approved) != 1 || s.approved[0] != "farnode-east-2" {
			t.Errorf("approved %v", s.approved)
		}
	})
}

func TestASignerThatNeverSignsIsNoticed(t *testing.T) {
	(&signer{mayApprove: true}).start(t).awaitNotice("kubeletAPI.signerName")
}

func TestTheStateOfARequest(t *testing.T) {
	const approved, denied, failed = certificatesv1.CertificateApproved, certificatesv1.CertificateDenied, certificatesv1.CertificateFailed
	with := func(certificate string, kinds ...certificatesv1.RequestConditionType) *csr {
		request := &csr{Status: certificatesv1.CertificateSigningRequestStatus{Certificate: []byte(certificate)}}
		for _, kind := range kinds {
			holds := certificatesv1.CertificateSigningRequestCondition{Type: kind, Status: corev1.ConditionTrue}
			request.Status.Conditions = append(request.Status.Conditions, holds)
		}
		return request
	}
	for name, c := range map[string]struct {
		seen *csr
		want csrState
	}{
		"new":                   {with(""), csrPending},
		"approved":              {with("", approved), csrApproved},
		"signed":                {with("pem", approved), csrIssued},
		"denied":                {with("", denied), csrRefused},
		"failed after approval": {with("pem", approved, failed), csrRefused},
		"deleted":               {nil, csrGone},
		"for another signer":    {&csr{Spec: certificatesv1.CertificateSigningRequestSpec{SignerName: "other"}}, csrGone},
		"for another key":       {&csr{Spec: certificatesv1.CertificateSigningRequestSpec{Request: []byte("other")}}, csrGone},
	} {
		if got := stateOf(c.seen, &csr{}); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
