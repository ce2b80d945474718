package kubelet

import (
	"net"
	"os"
	"strings"
	"testing"
	"time"
)

func TestBadOptionsGiveOneLine(t *testing.T) {
	taken := must(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { _ = taken.Close() }()
	for want, spoil := range map[string]func(*Options){
		`address "east"`:    func(o *Options) { o.Address = "east" },
		`address "0.0.0.0"`: func(o *Options) { o.Address = "0.0.0.0" },
		"port 70000":        func(o *Options) { o.Port = 70000 },
		"already in use":    func(o *Options) { o.Port = taken.Addr().(*net.TCPAddr).Port },
		"or neither":        func(o *Options) { o.KeyFile = "" },
		"self-signed":       func(o *Options) { o.SelfSigned = true },
		"lifetime 1m0s":     func(o *Options) { o.CertificateLifetime = time.Minute },
		"no such file":      func(o *Options) { o.CertFile += ".missing" },
		"client CA":         func(o *Options) { o.ClientCAFile = o.KeyFile },
	} {
		o := newFixture(t, nil).options
		spoil(&o)
		if _, err := New(o); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v, want one line with %q", err, want)
		}
	}
}

func TestCertificateFilesAreReloaded(t *testing.T) {
	f := newFixture(t, nil)
	f.writeCertificate("stale", -time.Hour)
	f.start(nil)
	f.awaitNotice("has expired; replace")

	check(t, os.WriteFile(f.options.CertFile, []byte("half written"), 0o600))
	f.awaitNotice("loading certificate")

	f.writeCertificate("second", time.Hour)
	f.awaitNotice("")
	if name := f.served().Subject.CommonName; name != "second" {
		t.Errorf("serving %q", name)
	}
}

func TestASelfSignedCertificateNamesTheAddress(t *testing.T) {
	f := newFixture(t, nil)
	f.options.CertFile, f.options.KeyFile, f.options.SelfSigned = "", "", true
	f.start(nil)
	f.awaitNotice("")
	check(t, must(f.server.certificate.Get(nil)).Leaf.VerifyHostname("127.0.0.1"))
}
