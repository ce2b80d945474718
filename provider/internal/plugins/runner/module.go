package runner

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/farnode/farnode/provider/internal/plugins/catalog"
	"github.com/farnode/farnode/provider/internal/plugins/protocol"
)

const (
	pageSize = 64 << 10
	// maxPrinted bounds what is kept of a module's standard error.
	maxPrinted = 16 << 10
)

// module is a WASI command that reads a request and writes an answer. Each call gets an instance
// of its own, so no workload can leave anything behind for the next.
type module struct {
	runtime wazero.Runtime
	code    wazero.CompiledModule
	memory  int64
	// Calls share running, and close takes it, since it unmaps their code.
	running sync.RWMutex
}

func openModule(ctx context.Context, limits *catalog.Runtime) (transport, error) {
	binary, err := os.ReadFile(limits.Wasm)
	if err != nil {
		return nil, err
	}
	config := wazero.NewRuntimeConfig().
		WithCloseOnContextDone(true).
		WithDebugInfoEnabled(false).
		WithMemoryLimitPages(uint32(limits.Memory / pageSize))
	m := &module{memory: limits.Memory, runtime: wazero.NewRuntimeWithConfig(ctx, config)}
	if err := m.compile(ctx, binary); err != nil {
		m.close()
		return nil, err
	}
	return m, nil
}

func (m *module) compile(ctx context.Context, binary []byte) (err error) {
	if _, err := wasi_snapshot_preview1.Instantiate(ctx, m.runtime); err != nil {
		return err
	}
	ctx = experimental.WithCompilationWorkers(ctx, runtime.GOMAXPROCS(0))
	if m.code, err = m.runtime.CompileModule(ctx, binary); err != nil {
		return fmt.Errorf("compiling the module: %s", firstLine(err.Error()))
	}
	for _, function := range m.code.ImportedFunctions() {
		if from, name, _ := function.Import(); from != wasi_snapshot_preview1.ModuleName {
			return fmt.Errorf("the module imports %s.%s, which is not WASI; build it with GOOS=wasip1", from, name)
		}
	}
	if m.code.ExportedFunctions()["_start"] == nil {
		return errors.New("the module has no _start; build it as a program, not a library")
	}
	return nil
}

func (m *module) exchange(ctx context.Context, request []byte) ([]byte, error) {
	m.running.RLock()
	defer m.running.RUnlock()
	answer, printed := &limitedBuffer{limit: protocol.MaxSize}, &limitedBuffer{limit: maxPrinted}
	// What is not granted here does not exist for the module: files, sockets, the environment.
	config := wazero.NewModuleConfig().WithName("").
		WithStdin(bytes.NewReader(request)).WithStdout(answer).WithStderr(printed).
		WithRandSource(rand.Reader).WithSysWalltime().WithSysNanotime().
		WithNanosleep(sleepUntilDone(ctx))
	instance, err := m.runtime.InstantiateModule(ctx, m.code, config)
	if err == nil {
		err = instance.Close(ctx)
	}
	switch {
	case answer.overflowed:
		return nil, errTooLarge
	case err == nil:
		return answer.data, nil
	case bytes.Contains(printed.data, []byte("out of memory")):
		return nil, fmt.Errorf("it ran out of memory at %s", resource.NewQuantity(m.memory, resource.BinarySI))
	case len(printed.data) > 0:
		return nil, fmt.Errorf("%s, after printing %q", firstLine(err.Error()), firstLine(string(printed.data)))
	default:
		return nil, errors.New(firstLine(err.Error()))
	}
}

// sleepUntilDone keeps a module from sleeping past its timeout.
func sleepUntilDone(ctx context.Context) func(nanoseconds int64) {
	return func(nanoseconds int64) {
		select {
		case <-time.After(time.Duration(nanoseconds)):
		case <-ctx.Done():
		}
	}
}

func (m *module) close() {
	m.running.Lock()
	defer m.running.Unlock()
	_ = m.runtime.Close(context.Background())
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}

// limitedBuffer keeps the start of what is written to it.
type limitedBuffer struct {
	limit      int
	data       []byte
	overflowed bool
}

func (c *limitedBuffer) Write(p []byte) (int, error) {
	room := c.limit - len(c.data)
	if len(p) > room {
		c.overflowed = true
	}
	c.data = append(c.data, p[:min(len(p), room)]...)
	return len(p), nil
}
