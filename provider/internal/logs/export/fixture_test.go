package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/sirupsen/logrus"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/logs"
	"github.com/farnode/farnode/provider/internal/metrics"
)

type (
	message = collectorpb.ExportLogsServiceRequest
	partial = collectorpb.ExportLogsPartialSuccess
)

var errDown = errors.New("connection refused")

// memoryHost holds what the host would.
type memoryHost struct {
	mu      sync.Mutex
	secrets map[string]map[string][]byte
	stored  []byte
	writes  int
	// readErr and writeErr are for the positions.
	readErr, writeErr error
}

func (h *memoryHost) with(f func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f()
}

func (h *memoryHost) Secret(_ context.Context, name string) (data map[string][]byte, err error) {
	h.with(func() { data = h.secrets[name] })
	if data == nil {
		err = errors.New("it is missing")
	}
	return data, err
}

func (h *memoryHost) Positions(context.Context) (data []byte, err error) {
	h.with(func() { data, err = h.stored, h.readErr })
	return data, err
}

func (h *memoryHost) StorePositions(_ context.Context, data []byte) (err error) {
	h.with(func() {
		if err = h.writeErr; err == nil {
			h.stored = data
			h.writes++
		}
	})
	return err
}

// received is a record with the attributes of its resource and its own.
type received struct {
	text       string
	time       uint64
	attributes map[string]string
}

func flatten(m *message) (all []received) {
	for _, resource := range m.ResourceLogs {
		for _, r := range resource.ScopeLogs[0].LogRecords {
			attributes := map[string]string{}
			for _, a := range slices.Concat(resource.Resource.Attributes, r.Attributes) {
				attributes[a.Key] = a.Value.GetStringValue()
				if number, isNumber := a.Value.Value.(*commonpb.AnyValue_IntValue); isNumber {
					attributes[a.Key] = fmt.Sprint(number.IntValue)
				}
			}
			all = append(all, received{r.Body.GetStringValue(), r.TimeUnixNano, attributes})
		}
	}
	return all
}

// store is a receiver that keeps what answer does not fail.
type store struct {
	mu       sync.Mutex
	answer   func(*message) (*partial, error)
	records  []received
	requests int
}

func (s *store) close() {}

func (s *store) answerWith(answer func(*message) (*partial, error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answer = answer
}

func (s *store) failWith(err error) {
	s.answerWith(func(*message) (*partial, error) { return nil, err })
}

func (s *store) export(_ context.Context, m *message) (p *partial, err error) {
	s.mu.Lock()
	answer := s.answer
	s.requests++
	s.mu.Unlock()
	if answer != nil {
		if p, err = answer(m); err != nil {
			return nil, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records = append(s.records, flatten(m)...)
	return p, nil
}

func (s *store) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

// texts returns the lines of a pod, and the marks of any.
func (s *store) texts(pod string) (lines []string, marks []received) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.records {
		if r.attributes[gapAttribute] != "" {
			marks = append(marks, r)
		} else if r.attributes["k8s.pod.name"] == pod {
			lines = append(lines, r.text)
		}
	}
	return lines, marks
}

func testOptions(host Host) Options {
	log := logrus.New()
	log.SetOutput(io.Discard)
	return Options{Node: "east", Host: host, Log: log, Metrics: metrics.New("east", nil).LogExport}
}

// rig is an Exporter on the clock of synctest.
type rig struct {
	*testing.T
	*Exporter
	host  *memoryHost
	store *store
	stop  func()
}

func inBubble(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, host: &memoryHost{}, store: &store{}}
		r.start()
		defer func() { r.stop() }()
		test(r)
	})
}

func (r *rig) start() {
	e := New(testOptions(r.host))
	e.sender.receiver = r.store
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() { e.Run(ctx) })
	r.Exporter, r.stop = e, func() { cancel(); running.Wait() }
	synctest.Wait()
}

func runOf(pod string) logs.Run { return logs.Run{Pod: types.UID(pod + "-uid"), Container: "main"} }

var lineTime = time.Unix(1700000000, 5)

// batchAfter gives all lines one timestamp.
func batchAfter(at logs.Position, pod string, texts ...string) logs.Batch {
	batch := logs.Batch{Run: runOf(pod), Host: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: pod, Labels: map[string]string{"app": "a"}}}}
	for _, text := range texts {
		line := logs.Line{Time: lineTime, Text: []byte(text + "\n")}
		batch.Lines, at = append(batch.Lines, line), at.Next(line)
	}
	batch.Position = at
	return batch
}

func (r *rig) batch(pod string, texts ...string) logs.Batch {
	return batchAfter(r.Progress(runOf(pod)).Position, pod, texts...)
}

func (r *rig) write(batch logs.Batch) {
	r.Helper()
	if err := r.Write(r.Context(), batch); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) checkLines(pod string, want ...string) {
	r.Helper()
	if got, _ := r.store.texts(pod); !slices.Equal(got, want) {
		r.Errorf("the receiver has %d lines of %s, want %d: %.20q", len(got), pod, len(want), got[:min(len(got), 10)])
	}
}

func numbered(count int) (lines []string) {
	for i := range count {
		lines = append(lines, fmt.Sprint("line ", i))
	}
	return lines
}

func valueOf(counter prometheus.Counter) int {
	var m dto.Metric
	_ = counter.Write(&m)
	return int(m.Counter.GetValue())
}
