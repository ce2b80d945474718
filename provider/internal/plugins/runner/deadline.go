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

// exchangeInTime gives up on a call at the plugin's timeout. Nothing can stop a compiled plugin
// that ignores its context, so the same call is not made again while it still runs.
func (e *Extension) exchangeInTime(parent context.Context, request protocol.Request, encoded []byte) ([]byte, error) {
	late := fmt.Errorf("it gave no answer within %s", e.timeout)
	key := callKey(request)
	if _, stuck := e.stuck.Load(key); stuck {
		return nil, late
	}
	ctx, cancel := context.WithTimeoutCause(parent, e.timeout, late)
	defer cancel()

	var answer []byte
	err := errors.New("it ended without an answer") // stays after runtime.Goexit
	done := make(chan struct{})
	go func() {
		defer close(done)
		answer, err = e.transport.exchange(ctx, encoded)
	}()
	select {
	case <-done:
		if errors.Is(err, context.DeadlineExceeded) && parent.Err() == nil {
			return nil, late
		}
		if ctx.Err() == nil {
			return answer, err
		}
	case <-ctx.Done():
		if parent.Err() == nil {
			e.stuck.Store(key, nil)
			go func() {
				<-done
				e.stuck.Delete(key)
			}()
		}
	}
	return nil, context.Cause(ctx)
}

// callKey leaves out most of the host's object, which changes when farnode reports the failure on it.
func callKey(r protocol.Request) [sha256.Size]byte {
	data, _ := json.Marshal([]any{r.Call, plugin.Object(r.Host).Text("metadata", "uid"), r.Object}) // the whole request has been encoded
	return sha256.Sum256(data)
}
