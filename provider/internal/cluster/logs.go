package cluster

import (
	"context"
	"io"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// These bound what the remote may send ahead of a log's reader. Go's defaults are 4 MiB and 1 GiB.
const (
	logStreamWindow     = 1 << 20
	logConnectionWindow = 16 << 20
)

// LogClient reads the remote's logs. Its connections are its own, so a log delays no watch and Reconnect closes none.
// It takes nothing of the clients' rate limit, and repeats no request.
type LogClient struct{ core *corev1client.CoreV1Client }

// NewLogClient returns a client that follows the remote's credentials. instrument wraps each request.
func (r *Remote) NewLogClient(instrument func(next http.RoundTripper, pathPrefix string) http.RoundTripper) (LogClient, error) {
	transport := currentTransport{r.connection, separateTransport}
	config := &rest.Config{Host: r.first.String(), UserAgent: userAgent(), WarningHandler: rest.NoWarnings{}, QPS: -1}
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	core, err := corev1client.NewForConfigAndClient(config, &http.Client{Transport: instrument(transport, r.prefix)})
	return LogClient{core}, err
}

// Log opens a container's log.
func (c LogClient) Log(ctx context.Context, pod types.NamespacedName, options *corev1.PodLogOptions) (io.ReadCloser, error) {
	return c.core.Pods(pod.Namespace).GetLogs(pod.Name, options).MaxRetries(0).Stream(ctx)
}

// Pod returns a pod as the remote has it, or nil.
func (c LogClient) Pod(ctx context.Context, key types.NamespacedName) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	err := c.core.RESTClient().Get().Namespace(key.Namespace).Resource("pods").Name(key.Name).MaxRetries(0).Do(ctx).Into(pod)
	switch {
	case err == nil:
		return pod, nil
	// A proxy that has lost its cluster answers 404 too.
	case apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err):
		return nil, nil
	default:
		return nil, err
	}
}

// logTransport has a dialer of its own, and so shares no connection.
func logTransport(config *rest.Config) (http.RoundTripper, error) {
	config = rest.CopyConfig(config)
	config.Dial = newDialer().DialContext
	transport, err := rest.TransportFor(config)
	for inner := transport; err == nil; {
		switch t := inner.(type) {
		case *http.Transport:
			t.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: logStreamWindow, MaxReceiveBufferPerConnection: logConnectionWindow}
			return transport, nil
		case utilnet.RoundTripperWrapper:
			inner = t.WrappedRoundTripper()
		default:
			return transport, nil
		}
	}
	return nil, err
}
