package protocol

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/farnode/farnode/provider/plugin"
)

// Serve has a plugin answer one request. Whatever goes wrong, even a panic, is in the answer.
func Serve(ctx context.Context, p plugin.Plugin, request []byte) (encoded []byte) {
	defer func() {
		if cause := recover(); cause != nil {
			encoded = encode(Answer{Error: fmt.Sprintf("panic: %v", cause)})
		}
	}()
	answer, err := dispatch(ctx, p, request)
	if refusal, ok := errors.AsType[*plugin.Refusal](err); ok {
		answer = Answer{Refusal: cmp.Or(refusal.Message, "no reason given")}
	} else if err != nil {
		answer = Answer{Error: cmp.Or(err.Error(), "no reason given")}
	}
	return encode(answer)
}

func encode(answer Answer) []byte {
	answer.Version = Version
	data, err := json.Marshal(answer)
	if err != nil {
		return encode(Answer{Error: "its result is not JSON: " + err.Error()})
	}
	return data
}

func dispatch(ctx context.Context, p plugin.Plugin, data []byte) (Answer, error) {
	var r Request
	if err := decode(data, &r); err != nil {
		return Answer{}, fmt.Errorf("reading the request: %w", err)
	}
	if r.Version != Version {
		return Answer{}, fmt.Errorf("the plugin speaks %s, not %q", Version, r.Version)
	}
	restoreNumbers(r.Host)
	restoreNumbers(r.Object)
	if r.Object == nil {
		r.Object = map[string]any{}
	}
	adjuster, adjusts := p.(plugin.StatusAdjuster)
	switch r.Call {
	case Describe:
		description := &Description{Status: adjusts}
		if limiter, ok := p.(plugin.KindLimiter); ok {
			description.Kinds = limiter.Kinds()
		}
		return Answer{Description: description}, nil
	case Copy:
		request := &plugin.CopyRequest{Cluster: r.Cluster, Host: r.Host, Copy: r.Object}
		err := p.Copy(ctx, request)
		return Answer{Object: request.Copy}, err
	case Status:
		if !adjusts {
			return Answer{Object: r.Object}, nil
		}
		request := &plugin.StatusRequest{Cluster: r.Cluster, Host: r.Host, Status: r.Object}
		err := adjuster.Status(ctx, request)
		return Answer{Object: request.Status}, err
	default:
		return Answer{}, fmt.Errorf("unknown call %q", r.Call)
	}
}
