package runner

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/farnode/farnode/provider/internal/plugins/protocol"
	"github.com/farnode/farnode/provider/plugin"
)

// exchangeWithTimeout gives up on a call at the plugin's timeout. Nothing can stop a compiled plugin
// that ignores its context, so the same call is not made again while it still runs.
func (r *Runner) exchangeWithTimeout(parent context.Context, request protocol.Request, encoded []byte) ([]byte, error) {
	timedOut := fmt.Errorf("it gave no answer within %s", r.timeout)
	key := callKey(request)
	if _, stuck := r.stuck.Load(key); stuck {
		return nil, timedOut
	}
	ctx, cancel := context.WithTimeoutCause(parent, r.timeout, timedOut)
	defer cancel()

	var answer []byte
	err := errors.New("it ended without an answer") // This stays after runtime.Goexit.
	done := make(chan struct{})
	go func() {
		defer close(done)
		answer, err = r.transport.exchange(ctx, encoded)
	}()
	select {
	case <-done:
		if errors.Is(err, context.DeadlineExceeded) && parent.Err() == nil {
			return nil, timedOut
		}
		if ctx.Err() == nil {
			return answer, err
		}
	case <-ctx.Done():
		if parent.Err() == nil {
			r.stuck.Store(key, nil)
			go func() {
				<-done
				r.stuck.Delete(key)
			}()
		}
	}
	return nil, context.Cause(ctx)
}

// callKey leaves out most of the host's object, which changes when farnode reports the failure on it.
func callKey(request protocol.Request) [sha256.Size]byte {
	// The whole request has been encoded once already, so this cannot fail.
	data, _ := json.Marshal([]any{request.Call, plugin.Object(request.Host).Text("metadata", "uid"), request.Object})
	return sha256.Sum256(data)
}
