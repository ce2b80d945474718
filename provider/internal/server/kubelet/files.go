package kubelet

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
)

// certificateFiles is a certificate that something else renews. The files are
// read on a timer, which works for any way of replacing them on any file system.
type certificateFiles struct {
	certFile, keyFile string
	interval          time.Duration
	log               logrus.FieldLogger
	warned            string
}

func newCertificateFiles(o Options) (*certificateFiles, error) {
	f := &certificateFiles{certFile: o.CertFile, keyFile: o.KeyFile, log: o.Log, interval: 2 * time.Second}
	_, err := f.load()
	return f, err
}

func (f *certificateFiles) load() (*tls.Certificate, error) {
	certificate, err := tls.LoadX509KeyPair(f.certFile, f.keyFile)
	if err != nil {
		return nil, fmt.Errorf("loading certificate %q and key %q: %w", f.certFile, f.keyFile, err)
	}
	return &certificate, nil
}

func (f *certificateFiles) next(ctx context.Context, current *tls.Certificate, report func(string)) (*tls.Certificate, error) {
	for {
		loaded, err := f.load()
		switch {
		case err == nil && (current == nil || !slices.EqualFunc(loaded.Certificate, current.Certificate, bytes.Equal)):
			return loaded, nil
		case current == nil:
			return nil, err
		case time.Now().After(current.Leaf.NotAfter) && err != nil:
			report("it has expired, and " + err.Error())
		case time.Now().After(current.Leaf.NotAfter):
			report(fmt.Sprintf("it has expired; replace %q", f.certFile))
		case err != nil:
			// The old pair goes on serving. The two files are seldom replaced
			// in the same instant, so this tends to pass.
			f.warn(err)
		}
		if err := sleep(ctx, f.interval); err != nil {
			return nil, err
		}
	}
}

func (f *certificateFiles) warn(err error) {
	if err.Error() != f.warned {
		f.warned = err.Error()
		f.log.WithError(err).Warn("The kubelet API keeps its previous certificate")
	}
}
