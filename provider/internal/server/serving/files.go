package serving

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
)

const filesInterval = 2 * time.Second

// Files is a [Source] for a certificate that something else renews on disk.
type Files struct {
	name              string
	certFile, keyFile string
	// content is refreshed by RunOnce on a timer. Its own Run depends on inotify,
	// which not every file system has, and does not return its errors.
	content *dynamiccertificates.DynamicCertKeyPairContent
	now     func() time.Time
	log     logrus.FieldLogger
	warned  string
}

// NewFiles fails unless the files hold a certificate and its key. name is that of the server, for the log.
// now is the clock of its clients.
func NewFiles(name, certFile, keyFile string, now func() time.Time, log logrus.FieldLogger) (*Files, error) {
	f := &Files{name: name, certFile: certFile, keyFile: keyFile, now: now, log: log}
	content, err := dynamiccertificates.NewDynamicServingContentFromFiles("serving-cert", certFile, keyFile)
	if err != nil {
		return nil, f.loadError(err)
	}
	f.content = content
	return f, nil
}

// Next implements [Source].
func (f *Files) Next(ctx context.Context, current *tls.Certificate, report func(string)) (*tls.Certificate, error) {
	if current == nil {
		return f.load(ctx)
	}
	var next *tls.Certificate
	err := wait.PollUntilContextCancel(ctx, filesInterval, true, func(ctx context.Context) (bool, error) {
		loaded, err := f.load(ctx)
		if err == nil && !slices.EqualFunc(loaded.Certificate, current.Certificate, bytes.Equal) {
			next = loaded
			return true, nil
		}
		f.reportUnchanged(current, err, report)
		return false, nil
	})
	return next, err
}

func (f *Files) load(ctx context.Context) (*tls.Certificate, error) {
	if err := f.content.RunOnce(ctx); err != nil {
		return nil, f.loadError(err)
	}
	certificate, err := tls.X509KeyPair(f.content.CurrentCertKeyContent())
	return &certificate, err
}

func (f *Files) loadError(err error) error {
	return fmt.Errorf("loading certificate %q and key %q: %w", f.certFile, f.keyFile, err)
}

// reportUnchanged says what is wrong, if anything, with going on serving current.
func (f *Files) reportUnchanged(current *tls.Certificate, loadErr error, report func(string)) {
	expired := f.now().After(current.Leaf.NotAfter)
	switch {
	case expired && loadErr != nil:
		report("it has expired, and " + loadErr.Error())
	case expired:
		report(fmt.Sprintf("it has expired; replace %q", f.certFile))
	case loadErr != nil && loadErr.Error() != f.warned:
		// The two files are seldom replaced in the same instant, so this is usually brief and needs nobody.
		f.warned = loadErr.Error()
		f.log.WithError(loadErr).Warnf("The %s keeps its previous certificate", f.name)
	}
}
