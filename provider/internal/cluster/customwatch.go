package cluster

import (
	"context"
	"errors"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	kjson "sigs.k8s.io/json"
)

// maxEvent is client-go's own bound on one event of a watch.
const maxEvent = 16 << 20

// watchCustom is the dynamic client's Watch, but decodes each event once and not five times over.
// Every node of a host sees every custom resource there, so that cost is paid once for each node.
func (c *Clients) watchCustom(
	ctx context.Context, gvr schema.GroupVersionResource, namespace string, options metav1.ListOptions,
) (watch.Interface, error) {
	options.Watch = true
	root := "/apis"
	if gvr.Group == "" {
		root = "/api"
	}
	// No watch waits for the rate limit.
	body, err := c.Unthrottled.CoreV1().RESTClient().Get().AbsPath(root, gvr.Group, gvr.Version).
		NamespaceIfScoped(namespace, namespace != metav1.NamespaceAll).Resource(gvr.Resource).
		VersionedParams(&options, scheme.ParameterCodec).SetHeader("Accept", runtime.ContentTypeJSON).Stream(ctx)
	if utilnet.IsProbableEOF(err) || utilnet.IsTimeout(err) {
		// As in client-go, this counts as a watch that has ended.
		return watch.NewEmptyWatch(), nil
	}
	if err != nil {
		return nil, err
	}
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	return watch.NewStreamWatcher(newEventDecoder(body), reporter), nil
}

// eventDecoder reads the events of a watch from JSON.
type eventDecoder struct {
	body    io.Closer
	bounded *io.LimitedReader
	json    kjson.Decoder
}

func newEventDecoder(body io.ReadCloser) *eventDecoder {
	bounded := &io.LimitedReader{R: body}
	return &eventDecoder{body: body, bounded: bounded, json: kjson.NewDecoderCaseSensitivePreserveInts(bounded)}
}

func (d *eventDecoder) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object map[string]any  `json:"object"`
	}
	d.bounded.N = maxEvent
	switch err := d.json.Decode(&event); {
	case err != nil && d.bounded.N == 0:
		return "", nil, errors.New("an event is too large")
	case err != nil:
		return "", nil, err
	case event.Type == "" || event.Object == nil:
		return "", nil, errors.New("the stream holds something other than events")
	}
	return event.Type, &unstructured.Unstructured{Object: event.Object}, nil
}

func (d *eventDecoder) Close() { _ = d.body.Close() }
