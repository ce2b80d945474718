package kubelet

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
)

// Where an API server publishes the CA of its clients.
const (
	clientCAConfigMap = "extension-apiserver-authentication"
	clientCAKey       = "client-ca-file"
)

// clientCA is the CA that client certificates must come from.
type clientCA struct {
	bundle interface {
		dynamiccertificates.CAContentProvider
		Run(ctx context.Context, workers int)
	}
	changed signal
	// timeout is how long the first read may take before it is a problem.
	timeout time.Duration
	log     logrus.FieldLogger
}

func newClientCA(o Options) (*clientCA, error) {
	ca := &clientCA{changed: make(signal, 1), timeout: 10 * time.Second, log: o.Log}
	var err error
	if o.ClientCAFile != "" {
		ca.bundle, err = dynamiccertificates.NewDynamicCAContentFromFile("client-ca", o.ClientCAFile)
	} else {
		ca.bundle = newPublishedCA(o.ConfigMaps, o.Log)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the client CA %q: %w", o.ClientCAFile, err)
	}
	ca.bundle.AddListener(ca.changed)
	return ca, nil
}

// run keeps the CA current until ctx ends, and reports while there is none.
func (ca *clientCA) run(ctx context.Context, report func(problem string)) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { ca.bundle.Run(ctx, 1) })

	overdue := time.After(ca.timeout)
	for len(ca.bundle.CurrentCABundleContent()) == 0 {
		select {
		case <-ctx.Done():
			return
		case <-ca.changed:
		case <-overdue:
			problem := fmt.Sprintf("client certificates are refused: cannot read %s in the host's ConfigMap %s/%s; "+
				"let farnode list and watch it, or set --client-ca-file", clientCAKey, metav1.NamespaceSystem, clientCAConfigMap)
			ca.log.Warn("Kubelet API: " + problem)
			report(problem)
		}
	}
	report("")
}

// signal turns a dynamiccertificates.Listener's calls into a channel.
type signal chan struct{}

// Enqueue implements dynamiccertificates.Listener.
func (s signal) Enqueue() {
	select {
	case s <- struct{}{}:
	default:
	}
}
