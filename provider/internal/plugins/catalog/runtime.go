package catalog

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/plugins/protocol"
	"github.com/farnode/farnode/provider/internal/yamlfile"
)

// The limits of one call.
const (
	DefaultTimeout = 5 * time.Second
	maxTimeout     = 20 * time.Second
	defaultMemory  = 64 << 20
	minMemory      = 1 << 20
	maxMemory      = 4 << 30
)

// Runtime is a plugin that is not part of the program. It has either Wasm or GRPC.
type Runtime struct {
	// Wasm is a file, and GRPC an address.
	Wasm, GRPC string
	Timeout    time.Duration
	// Memory is a module's limit, in bytes.
	Memory int64
}

type runtimeFile struct {
	APIVersion string             `json:"apiVersion"`
	Kind       string             `json:"kind"`
	Plugin     string             `json:"plugin"`
	Wasm       string             `json:"wasm"`
	GRPC       string             `json:"grpc"`
	Timeout    metav1.Duration    `json:"timeout"`
	Memory     *resource.Quantity `json:"memory"`
}

func moduleEntry(path string) Entry {
	return Entry{
		Name: strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), Form: Wasm, Source: path,
		Runtime: &Runtime{Wasm: path, Timeout: DefaultTimeout, Memory: defaultMemory},
	}
}

func parseRuntime(path string, document *yaml.Node) (Entry, error) {
	file := runtimeFile{Timeout: metav1.Duration{Duration: DefaultTimeout}}
	if err := yamlfile.DecodeDocument(path, document, &file); err != nil {
		return Entry{}, err
	}
	if file.Wasm != "" && !filepath.IsAbs(file.Wasm) {
		file.Wasm = filepath.Join(filepath.Dir(path), file.Wasm)
	}
	if err := file.check(); err != nil {
		return Entry{}, fmt.Errorf("%s: line %d: %w", path, document.Line, err)
	}
	runtime := &Runtime{Wasm: file.Wasm, GRPC: file.GRPC, Timeout: file.Timeout.Duration, Memory: defaultMemory}
	if file.Memory != nil {
		runtime.Memory = file.Memory.Value()
	}
	form := Wasm
	if file.GRPC != "" {
		form = Sidecar
	}
	return Entry{Name: file.Plugin, Form: form, Source: path, Runtime: runtime}, nil
}

func (f runtimeFile) check() error {
	switch {
	case f.APIVersion != "farnode.dev/v1alpha1":
		return errors.New("want apiVersion: farnode.dev/v1alpha1")
	case f.Plugin == "":
		return errors.New("plugin is missing")
	case (f.Wasm == "") == (f.GRPC == ""):
		return errors.New("give either wasm or grpc")
	case f.Timeout.Duration <= 0 || f.Timeout.Duration > maxTimeout:
		return fmt.Errorf("timeout must be more than 0 and at most %s", maxTimeout)
	case f.Memory != nil && f.GRPC != "":
		return errors.New("memory is for wasm; limit a sidecar in its container")
	case f.Memory != nil && !isMemoryInRange(f.Memory):
		return errors.New("memory must be between 1Mi and 4Gi")
	case f.Wasm != "":
		return checkRegular(f.Wasm)
	}
	_, _, err := protocol.Endpoint(f.GRPC)
	return err
}

func isMemoryInRange(memory *resource.Quantity) bool {
	return memory.CmpInt64(minMemory) >= 0 && memory.CmpInt64(maxMemory) <= 0
}
