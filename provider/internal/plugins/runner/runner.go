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

// Runner calls one plugin. It is safe for concurrent use.
type Runner struct {
	name      string
	timeout   time.Duration
	transport transport
	// replaceable says that the plugin may be replaced while farnode runs.
	replaceable bool

	described atomic.Pointer[description]
	// stuck holds the calls that are out of time and still run.
	stuck sync.Map
}

type description struct {
	protocol.Description
	at time.Time
}

// Chain is the enabled plugins, in the order in which they are called.
type Chain []*Runner

// Open readies the enabled plugins. A sidecar need not be up yet.
func Open(ctx context.Context, c *catalog.Catalog, enabled []string) (Chain, error) {
	var chain Chain
	for _, entry := range c.Entries(enabled) {
		if entry.Form == catalog.Kind {
			continue
		}
		r, err := OpenEntry(ctx, entry)
		if err != nil {
			chain.Close()
			return nil, err
		}
		chain = append(chain, r)
	}
	return chain, nil
}

// OpenEntry readies one plugin that is not a kind.
func OpenEntry(ctx context.Context, entry catalog.Entry) (_ *Runner, err error) {
	r := &Runner{name: entry.Name, timeout: catalog.DefaultTimeout, replaceable: entry.Form == catalog.Sidecar}
	if entry.Runtime != nil {
		r.timeout = entry.Runtime.Timeout
	}
	switch entry.Form {
	case catalog.Wasm:
		r.transport, err = openModule(ctx, entry.Runtime)
	case catalog.Sidecar:
		r.transport, err = openSidecar(entry.Runtime.GRPC)
	default:
		r.transport = compiled{entry.Compiled}
	}
	if err != nil {
		return nil, fmt.Errorf("plugin %q (%s): %w", entry.Name, entry.Source, err)
	}
	return r, nil
}

// Close frees what the plugins hold.
func (c Chain) Close() {
	for _, r := range c {
		r.transport.close()
	}
}

// Name returns the plugin's name.
func (r *Runner) Name() string { return r.name }

// Copy returns the copy as the plugin wants it. For a kind that the plugin skips, that is copied itself.
func (r *Runner) Copy(ctx context.Context, cluster string, host, copied map[string]any) (map[string]any, error) {
	return r.transform(ctx, protocol.Request{Call: protocol.Copy, Cluster: cluster, Host: host, Object: copied})
}

// Status returns the status as the plugin wants it. Where the plugin has no use for it, nothing is called.
func (r *Runner) Status(ctx context.Context, cluster string, host, status map[string]any) (map[string]any, error) {
	return r.transform(ctx, protocol.Request{Call: protocol.Status, Cluster: cluster, Host: host, Object: status})
}

// transform returns the request's object as the plugin wants it.
func (r *Runner) transform(ctx context.Context, request protocol.Request) (map[string]any, error) {
	wants, err := r.Describe(ctx)
	if err != nil {
		return nil, err
	}
	if !wantsCall(wants, request) {
		return request.Object, nil
	}
	if request.Object == nil {
		request.Object = map[string]any{}
	}
	answer, err := r.call(ctx, request)
	switch {
	case err != nil:
		return nil, r.failed(err)
	case answer.Refusal != "" && request.Call == protocol.Copy:
		return nil, fault.Refuse("plugin %q refused it: %s", r.name, answer.Refusal)
	case answer.Refusal != "":
		return nil, r.failed(errors.New(answer.Refusal))
	case answer.Object == nil:
		return nil, r.failed(fmt.Errorf("it returned no %s", request.Call))
	}
	return answer.Object, nil
}

func wantsCall(wants protocol.Description, request protocol.Request) bool {
	if request.Call == protocol.Status && !wants.Status {
		return false
	}
	gvk := (&unstructured.Unstructured{Object: request.Host}).GroupVersionKind()
	return len(wants.Kinds) == 0 || slices.Contains(wants.Kinds, plugin.Kind{Group: gvk.Group, Kind: gvk.Kind})
}

// Describe returns which calls the plugin wants. Until it has said so once, every workload waits.
func (r *Runner) Describe(ctx context.Context) (protocol.Description, error) {
	known := r.described.Load()
	if known != nil && !r.takeRefresh(known) {
		return known.Description, nil
	}
	answer, err := r.call(ctx, protocol.Request{Call: protocol.Describe})
	if err == nil && answer.Description == nil {
		err = errors.New("it returned no description")
	}
	switch {
	case err == nil:
		r.described.Store(&description{*answer.Description, time.Now()})
		return *answer.Description, nil
	case known != nil:
		return known.Description, nil
	default:
		return protocol.Description{}, r.failed(err)
	}
}

// takeRefresh reports whether this caller is to ask the plugin again. Of several that find the description old, one does.
func (r *Runner) takeRefresh(known *description) bool {
	if !r.replaceable || time.Since(known.at) < describeEvery {
		return false
	}
	return r.described.CompareAndSwap(known, &description{known.Description, time.Now()})
}

func (r *Runner) failed(err error) error {
	return fault.Wait(fault.PluginFailed, "plugin %q failed: %v", r.name, err)
}

func (r *Runner) call(ctx context.Context, request protocol.Request) (protocol.Answer, error) {
	request.Version = protocol.Version
	data, err := json.Marshal(request)
	if err == nil {
		data, err = r.exchangeWithTimeout(ctx, request, data)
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
