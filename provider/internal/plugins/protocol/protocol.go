// Package protocol is the JSON that farnode and a plugin exchange, in all three forms, so that
// they behave alike. It is built into WebAssembly modules, and so needs only the standard library.
//
// Released plugins speak it: fields may be added, and none may change.
package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/farnode/farnode/provider/plugin"
)

// Version is the protocol that both sides must name.
const Version = "farnode.dev/plugin/v1"

// MaxSize bounds an answer. It is the API server's limit on a request.
const MaxSize = 3 << 20

// The gRPC service, as plugin.proto has it.
const (
	Service = "farnode.plugin.v1.Plugin"
	Method  = "Call"
)

// Call is what farnode asks for.
type Call string

// The calls.
const (
	Describe Call = "describe"
	Copy     Call = "copy"
	Status   Call = "status"
)

// Request is one call.
type Request struct {
	Version string         `json:"version"`
	Call    Call           `json:"call"`
	Cluster string         `json:"cluster,omitempty"`
	Host    map[string]any `json:"host,omitempty"`
	// Object is the copy or the status.
	Object map[string]any `json:"object,omitzero"`
}

// Answer has Version and one other field.
type Answer struct {
	Version     string         `json:"version"`
	Description *Description   `json:"description,omitempty"`
	Object      map[string]any `json:"object,omitzero"`
	Refusal     string         `json:"refusal,omitempty"`
	Error       string         `json:"error,omitempty"`
}

// Description says which calls a plugin wants.
type Description struct {
	Kinds  []plugin.Kind `json:"kinds,omitempty"`
	Status bool          `json:"status,omitempty"`
}

// ReadAnswer decodes what a plugin returned.
func ReadAnswer(data []byte) (answer Answer, err error) {
	if err := decode(data, &answer); err != nil {
		return Answer{}, err
	}
	restoreNumbers(answer.Object)
	return answer, nil
}

func decode[T any](data []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("text follows the JSON object")
	}
	return nil
}

// restoreNumbers makes whole numbers int64, as Kubernetes' clients do. A float64 would round large ones.
func restoreNumbers(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key, field := range v {
			v[key] = restoreNumbers(field)
		}
	case []any:
		for i, item := range v {
			v[i] = restoreNumbers(item)
		}
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return whole
		}
		fraction, _ := v.Float64()
		if whole := int64(fraction); float64(whole) == fraction {
			return whole
		}
		return fraction
	}
	return value
}
