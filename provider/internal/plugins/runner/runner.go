// Package runner calls the plugins that are code: compiled, WebAssembly or a sidecar.
//
// All three get JSON and return JSON, so none can touch what farnode holds, and each failure is
// that of one call.
package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/plugins/catalog"
	"github.com/farnode/farnode/provider/internal/plugins/protocol"
	"github.com/farnode/farnode/provider/plugin"
)

// describeEvery is how soon farnode notices that a sidecar was replaced by one that wants other calls.
const describeEvery = 30 * time.Second

var errTooLarge = fmt.Errorf("its answer is larger than %d MiB", protocol.MaxSize>>20)

// A transport takes a request to a plugin.
type transport interface {
	exchange(ctx context.Context, request []byte) ([]byte, error)
	close()
}

// Extension is one plugin, ready for concurrent calls.
type Extension struct {
	name      string
	timeout   time.Duration
	transport transport
	// changes says that the plugin may be replaced while farnode runs.
	changes bool

	described atomic.Pointer[description]
	// stuck holds the calls that are out of time and still run.
	stuck sync.Map
}

type description struct {
	protocol.Description
	at time.Time
}

// Chain is the enabled plugins, in the order in which they are called.
type Chain []*Extension

// Open readies the enabled plugins. A sidecar need not be up yet.
func Open(ctx context.Context, c *catalog.Catalog, enabled []string) (Chain, error) {
	var chain Chain
	for _, entry := range c.Entries(enabled) {
		if entry.Form == catalog.Kind {
			continue
		}
		e, err := OpenEntry(ctx, entry)
		if err != nil {
			chain.Close()
			return nil, err
		}
		chain = append(chain, e)
	}
	return chain, nil
}

// OpenEntry readies one plugin that is not a kind.
func OpenEntry(ctx context.Context, entry catalog.Entry) (_ *Extension, err error) {
	e := &Extension{name: entry.Name, timeout: catalog.DefaultTimeout, changes: entry.Form == catalog.Sidecar}
	if entry.Runtime != nil {
		e.timeout = entry.Runtime.Timeout
	}
	switch entry.Form {
	case catalog.Wasm:
		e.transport, err = openModule(ctx, entry.Runtime)
	case catalog.Sidecar:
		e.transport, err = openSidecar(entry.Runtime.GRPC)
	default:
		e.transport = compiled{entry.Compiled}
	}
	if err != nil {
		return nil, fmt.Errorf("plugin %q (%s): %w", entry.Name, entry.Source, err)
	}
	return e, nil
}

// Close frees what the plugins hold.
func (c Chain) Close() {
	for _, e := range c {
		e.transport.close()
	}
}

// Name returns the plugin's name.
func (e *Extension) Name() string { return e.name }

// Copy returns the copy as the plugin wants it. For a kind that the plugin skips, that is copied itself.
func (e *Extension) Copy(ctx context.Context, cluster string, host, copied map[string]any) (map[string]any, error) {
	return e.pass(ctx, protocol.Request{Call: protocol.Copy, Cluster: cluster, Host: host, Object: copied})
}

// Status returns the status as the plugin wants it. Where the plugin has no use for it, nothing is called.
func (e *Extension) Status(ctx context.Context, cluster string, host, status map[string]any) (map[string]any, error) {
	return e.pass(ctx, protocol.Request{Call: protocol.Status, Cluster: cluster, Host: host, Object: status})
}

func (e *Extension) pass(ctx context.Context, request protocol.Request) (map[string]any, error) {
	wants, err := e.Describe(ctx)
	if err != nil {
		return nil, err
	}
	gvk := (&unstructured.Unstructured{Object: request.Host}).GroupVersionKind()
	if request.Call == protocol.Status && !wants.Status ||
		len(wants.Kinds) > 0 && !slices.Contains(wants.Kinds, plugin.Kind{Group: gvk.Group, Kind: gvk.Kind}) {
		return request.Object, nil
	}
	if request.Object == nil {
		request.Object = map[string]any{}
	}
	answer, err := e.call(ctx, request)
	switch {
	case err != nil:
		return nil, e.failed(err)
	case answer.Refusal != "" && request.Call == protocol.Copy:
		return nil, fault.Refuse("plugin %q refused it: %s", e.name, answer.Refusal)
	case answer.Refusal != "":
		return nil, e.failed(errors.New(answer.Refusal))
	case answer.Object == nil:
		return nil, e.failed(fmt.Errorf("it returned no %s", request.Call))
	}
	return answer.Object, nil
}

// Describe returns which calls the plugin wants. Until it has said so once, no workload can pass it.
func (e *Extension) Describe(ctx context.Context) (protocol.Description, error) {
	known := e.described.Load()
	// Of several callers that find it old, one asks again and the others go on.
	if known != nil && (!e.changes || time.Since(known.at) < describeEvery ||
		!e.described.CompareAndSwap(known, &description{known.Description, time.Now()})) {
		return known.Description, nil
	}
	answer, err := e.call(ctx, protocol.Request{Call: protocol.Describe})
	if err == nil && answer.Description == nil {
		err = errors.New("it returned no description")
	}
	switch {
	case err == nil:
		e.described.Store(&description{*answer.Description, time.Now()})
		return *answer.Description, nil
	case known != nil:
		return known.Description, nil
	default:
		return protocol.Description{}, e.failed(err)
	}
}

func (e *Extension) failed(err error) error {
	return fault.Wait(fault.PluginFailed, "plugin %q failed: %v", e.name, err)
}

func (e *Extension) call(ctx context.Context, request protocol.Request) (protocol.Answer, error) {
	request.Version = protocol.Version
	data, err := json.Marshal(request)
	if err == nil {
		data, err = e.exchangeInTime(ctx, request, data)
	}
	if err != nil {
		return protocol.Answer{}, err
	}
	if len(data) > protocol.MaxSize {
		return protocol.Answer{}, errTooLarge
	}
	answer, err := protocol.ReadAnswer(data)
	switch {
	case err != nil:
		return protocol.Answer{}, fmt.Errorf("its answer cannot be read: %w", err)
	case answer.Version != protocol.Version:
		return protocol.Answer{}, fmt.Errorf("its answer has version %q, not %s", answer.Version, protocol.Version)
	case answer.Error != "":
		return protocol.Answer{}, errors.New(answer.Error)
	}
	return answer, nil
}
