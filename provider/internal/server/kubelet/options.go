package kubelet

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/logs/keep"
)

// Target names a pod on the remote.
type Target struct{ Namespace, Name string }

// Pair is a host pod and the remote pod behind it.
type Pair struct {
	Host   *cluster.PodEntry
	Remote Target
}

// Pods relates the node's host pods to pods on the remote.
type Pods interface {
	// HostPod returns the pod that has this name on the node now. Its errors, and
	// those of Locate, are API status errors, and the user sees their message.
	HostPod(ctx context.Context, namespace, name string) (*corev1.Pod, error)
	// Locate finds the remote pod behind a host pod.
	Locate(ctx context.Context, host *corev1.Pod) (Target, error)
	// Running lists the host pods that have a pod on the remote.
	Running() []Pair
}

// Remote is the way to the remote's API server. It is asked anew for every
// request, so its address and credentials may change.
type Remote interface {
	// URL is the API server's address, which may have a path prefix.
	URL() *url.URL
	// Transport is authenticated, and speaks HTTP/2 if it can.
	Transport() http.RoundTripper
	// UpgradeTransport is authenticated, and speaks only HTTP/1.1. It carries all streams.
	UpgradeTransport() http.RoundTripper
}

// Options configure a [Server].
type Options struct {
	NodeName string
	// Address is the IP that the node advertises and the certificate names.
	Address string
	// Port 0 picks a free port; see [Server.Port].
	Port   int
	Host   kubernetes.Interface
	Remote Remote
	Pods   Pods
	// ConfigMaps are the host's. One holds the client CA, unless ClientCAFile is set.
	ConfigMaps cluster.Source
	// HostClock judges the serving certificate, as the host does. RemoteClock is that of the lines of a log.
	HostClock, RemoteClock *cluster.Clock
	// KeptLogs answers for a log that the remote does not. It may be nil.
	KeptLogs *keep.Store

	// CertFile and KeyFile hold the serving certificate, and are reloaded when
	// they change. With neither them nor SelfSigned, it comes from a
	// CertificateSigningRequest.
	CertFile, KeyFile string
	SelfSigned        bool
	// SignerName defaults to kubernetes.io/kubelet-serving.
	SignerName string
	// CertificateLifetime is asked of the signer; 0 leaves it to the signer.
	CertificateLifetime time.Duration
	// ClientCAFile verifies client certificates. The default is the client CA
	// that the host's API server publishes. Either is followed for changes.
	ClientCAFile string

	// Capacity returns the node's capacity, for stats.
	Capacity func() corev1.ResourceList
	// Notice is told why the port cannot serve, or will stop serving unless
	// somebody acts, and "" when nothing is wrong. It is called once at the
	// start and then on each change, never concurrently.
	Notice func(problem string)
	// Streams counts the open streams, by the name of their subresource. It may be nil.
	Streams *prometheus.GaugeVec
	Log     logrus.FieldLogger
}

// The range of a CertificateSigningRequest's expirationSeconds.
const (
	minLifetime = 10 * time.Minute
	maxLifetime = math.MaxInt32 * time.Second
)

func (o *Options) validate() error {
	incomplete := o.NodeName == "" || o.Host == nil || o.Remote == nil || o.Pods == nil
	lifetimeInRange := o.CertificateLifetime >= minLifetime && o.CertificateLifetime <= maxLifetime
	switch {
	case incomplete:
		return errors.New("the node name, host, remote and pods are all required")
	case (o.CertFile == "") != (o.KeyFile == ""):
		return errors.New("give both a certificate file and a key file, or neither")
	case o.CertFile != "" && o.SelfSigned:
		return errors.New("the certificate cannot both come from files and be self-signed")
	case o.CertificateLifetime != 0 && !lifetimeInRange:
		return fmt.Errorf("certificate lifetime %s is not between 10 minutes and 68 years", o.CertificateLifetime)
	}
	return nil
}

func (o *Options) setDefaults() {
	if o.SignerName == "" {
		o.SignerName = certificatesv1.KubeletServingSignerName
	}
	if o.Capacity == nil {
		o.Capacity = func() corev1.ResourceList { return nil }
	}
	if o.Notice == nil {
		o.Notice = func(string) {}
	}
	if o.Log == nil {
		o.Log = logrus.StandardLogger()
	}
}
