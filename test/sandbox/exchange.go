package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// An Exchange is one request on a Link, as a hook sees it.
type Exchange struct {
	// Request's context ends when the client gives up.
	Request *http.Request
	// Verb is the Kubernetes verb: get, list, watch, create, update, patch, delete or deletecollection.
	Verb string
	// Object has no Name for a create.
	Object Object
	// Body is JSON or protobuf, as the client chose.
	Body []byte

	proxy   http.Handler
	reply   *httptest.ResponseRecorder
	dropped bool
}

func newExchange(proxy http.Handler, r *http.Request) (*Exchange, error) {
	parser := request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	info, err := parser.NewRequestInfo(r)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return &Exchange{Request: r, Verb: info.Verb, Body: body, proxy: proxy, Object: Object{
		Group: info.APIGroup, Resource: info.Resource, Subresource: info.Subresource, Namespace: info.Namespace, Name: info.Name,
	}}, nil
}

// IsWrite reports whether the request tries to change something.
func (e *Exchange) IsWrite() bool { return isWrite(e.Verb, e.Request.URL.RequestURI()) }

// Forward sends the request now, even if its client has gone, and returns the API server's status code.
// The client gets the reply when the hook returns. It is not for watches and streams, which do not end.
func (e *Exchange) Forward() int {
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	e.reply = httptest.NewRecorder()
	e.proxy.ServeHTTP(e.reply, e.Request.WithContext(ctx))
	return e.reply.Code
}

// Drop breaks off the exchange with no reply. After Forward, that loses the reply to a write that happened.
func (e *Exchange) Drop() { e.dropped = true }

// Answer replies with a Kubernetes Status of this code. A 429 comes with Retry-After: 1.
func (e *Exchange) Answer(code int) {
	resource := schema.GroupResource{Group: e.Object.Group, Resource: e.Object.Resource}
	status := apierrors.NewGenericServerResponse(code, e.Request.Method,
		resource, e.Object.Name, "injected by the test's link", 0, false).Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	e.reply = httptest.NewRecorder()
	e.reply.Header().Set("Content-Type", "application/json")
	if code == http.StatusTooManyRequests {
		e.reply.Header().Set("Retry-After", "1")
	}
	e.reply.WriteHeader(code)
	_ = json.NewEncoder(e.reply).Encode(status)
}

// Reply answers with this JSON, in the API server's place.
func (e *Exchange) Reply(body string) {
	e.reply = httptest.NewRecorder()
	e.reply.Header().Set("Content-Type", "application/json")
	_, _ = e.reply.WriteString(body)
}

func (e *Exchange) finish(w http.ResponseWriter) {
	switch {
	case e.dropped:
		panic(http.ErrAbortHandler)
	case e.reply != nil:
		maps.Copy(w.Header(), e.reply.Header())
		w.WriteHeader(e.reply.Code)
		_, _ = e.reply.Body.WriteTo(w)
	default:
		e.proxy.ServeHTTP(w, e.Request)
	}
}
