// Package export sends logs to an OTLP receiver.
//
// Lines wait in a bounded queue, from which one sender takes them until the receiver has acknowledged them. Only then does
// a log's position advance, and positions are stored on the host. So whatever is lost from memory is read from the remote again.
//
// It uses OpenTelemetry's protocol packages, and not its SDK, whose exporters drop what they cannot deliver in time.
package export

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/logs"
	"github.com/farnode/farnode/provider/internal/metrics"
)

// stopTimeout bounds each of the two last steps, sending and storing. A standby waits for both.
const stopTimeout = 2 * time.Second

// Options configure an Exporter.
type Options struct {
	Config config.LogExport
	// Node is the name of the virtual node, and so of the remote.
	Node    string
	Host    Host
	Metrics metrics.LogExport
	Log     logrus.FieldLogger
}

// Exporter is the sink of one leadership.
type Exporter struct {
	*queue
	sender *sender
	saver  *saver
}

var _ logs.Sink = (*Exporter)(nil)

// New returns an Exporter that is not Ready until it runs.
func New(options Options) *Exporter {
	q := newQueue(options.Metrics.Queued.WithLabelValues())
	sending := &problem{log: options.Log, text: "farnode has yet to reach the receiver"}
	return &Exporter{
		queue:  q,
		sender: newSender(q, &client{config: options.Config, host: options.Host}, sending, options),
		saver:  &saver{queue: q, host: options.Host, problem: &problem{log: options.Log}, log: options.Log},
	}
}

// Run exports until ctx ends. It then delivers what it can in a moment, and stores the positions, so that a clean stop repeats no line.
func (e *Exporter) Run(ctx context.Context) {
	defer e.close()
	if !e.saver.load(ctx) {
		return
	}
	var saving sync.WaitGroup
	saving.Go(func() { e.saver.run(ctx) })
	e.sender.run(ctx)
	saving.Wait()
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	e.saver.save(last)
}

// Problem says why lines are not being delivered, or why a restart would repeat them. It is empty if all is well.
func (e *Exporter) Problem() string { return cmp.Or(e.saver.problem.get(), e.sender.problem.get()) }

// problem is what is wrong with one part of the export. It logs each change.
type problem struct {
	log logrus.FieldLogger

	mu   sync.Mutex
	text string
}

func (p *problem) get() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.text
}

// set takes nil when the trouble is over.
func (p *problem) set(err error) {
	text := ""
	if err != nil {
		text = err.Error()
	}
	p.mu.Lock()
	changed := p.text != text
	p.text = text
	p.mu.Unlock()
	if !changed {
		return
	}
	if err != nil {
		p.log.WithError(err).Warn("the export of logs is in trouble; will try again")
	} else {
		p.log.Info("the export of logs works")
	}
}

// sleep reports whether all of the time has passed.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
