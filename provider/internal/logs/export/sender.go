package export

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// maxRequest is far below the Collector's limits, 4 MiB for gRPC and 20 for HTTP, and meets that of nginx. A longer line goes alone.
	maxRequest = 1 << 20
	// minRequest bounds what is learned from a receiver with a lower limit. No shorter line is split.
	minRequest = 4 << 10
	// maxSearches bounds how often one request is halved in search of the lines that the receiver refuses.
	maxSearches = 64

	firstRetry    = 100 * time.Millisecond
	lastRetry     = 10 * time.Second
	maxRetryAfter = 5 * time.Minute
	// failuresToShow keeps a hiccup off the Node.
	failuresToShow = 3
	// failuresToSuspect is how many times in a row an internal error may be chance, and not the fault of a line.
	failuresToSuspect = 6
)

// receiver is the other end.
type receiver interface {
	export(context.Context, *collectorpb.ExportLogsServiceRequest) (*collectorpb.ExportLogsPartialSuccess, error)
	close()
}

// sender has one request under way at a time, which keeps each log in order. Only run uses its fields, but for problem.
type sender struct {
	queue    *queue
	receiver receiver
	problem  *problem
	node     string
	log      logrus.FieldLogger

	sent, refused, errors prometheus.Counter
	warnings              rate.Sometimes
	// limit is the size of a request, and failures counts those in a row.
	limit, failures int
}

func newSender(q *queue, r receiver, p *problem, options Options) *sender {
	m := options.Metrics
	return &sender{
		queue: q, receiver: r, problem: p, node: options.Node, log: options.Log, limit: maxRequest, warnings: rate.Sometimes{Interval: time.Minute},
		sent: m.Records.WithLabelValues("sent"), refused: m.Records.WithLabelValues("refused"), errors: m.Errors.WithLabelValues(),
	}
}

// run sends until ctx ends, and for up to stopTimeout after that while no request fails.
func (s *sender) run(ctx context.Context) {
	defer s.receiver.close()
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { sleep(sending, stopTimeout); cancel() })()

	s.probe(ctx)
	for s.queue.await(ctx, s.limit/2) {
		next, turns := s.queue.next(s.limit)
		d := delivery{left: []request{next.withoutEmptyParts()}}
		for len(d.left) > 0 {
			if err := s.step(sending, &d); err != nil && !s.backOff(ctx, err) {
				return
			}
		}
		s.queue.acknowledge(turns)
	}
}

// probe sends empty requests until one is answered or there are lines, so that a mistake in the config shows before the first pod.
func (s *sender) probe(ctx context.Context) {
	for runs := 0; runs == 0; runs, _ = s.queue.backlog() {
		err := s.send(ctx, nil)
		// Some receivers take no empty request, and say so in OTLP.
		f := failureOf(err)
		if isAnswer := f.cause == refusedContent && f.speaksOTLP; err == nil || isAnswer {
			s.succeed()
			return
		}
		if !s.backOff(ctx, err) {
			return
		}
	}
}

// delivery is a request on its way. What has been acknowledged of it is not sent again.
type delivery struct {
	left     []request
	searches int
}

// step delivers, splits or gives up the first of what is left. After an error it must be tried again.
func (s *sender) step(ctx context.Context, d *delivery) error {
	r := d.left[0]
	replace := func(with ...request) error {
		d.left = slices.Replace(d.left, 0, 1, with...)
		return nil
	}
	records, size := r.records(), r.size()
	if records == 0 {
		return replace()
	}
	if records > 1 && size > s.limit {
		return replace(r.halves()...)
	}
	err := s.send(ctx, r)
	if err == nil {
		return replace()
	}
	canShrink := records > 1 || len(r[0].records[0].text) > minRequest
	switch cause := failureOf(err).cause; {
	case cause == transient, cause == internalError && s.failures < failuresToSuspect:
		return err
	case cause == tooLarge && canShrink:
		s.limit = max(min(s.limit, size/2), minRequest)
		return replace(r.halves()...)
	case len(r) > 1, records > 1 && d.searches < maxSearches:
		d.searches++
		return replace(r.halves()...)
	}
	// Only a receiver that takes the mark has shown that the lines are at fault. One that refuses everything is as good as down.
	if !s.markRefusal(ctx, r[0].source, records, err.Error()) {
		return err
	}
	s.countRefusal(records, err.Error())
	return replace()
}

// send returns nil if the receiver has acknowledged the request, even if it kept only a part. OTLP forbids sending that again.
func (s *sender) send(ctx context.Context, r request) error {
	partial, err := s.receiver.export(ctx, r.encode(s.node, time.Now()))
	if err != nil {
		s.errors.Inc()
		return err
	}
	s.succeed()
	rejected := int(min(max(partial.GetRejectedLogRecords(), 0), int64(r.records())))
	s.sent.Add(float64(r.records() - rejected))
	if rejected == 0 {
		return nil
	}
	// The receiver does not say which lines it has rejected.
	var whose source
	if len(r) == 1 {
		whose = r[0].source
	}
	s.markRefusal(ctx, whose, rejected, partial.GetErrorMessage())
	s.countRefusal(rejected, partial.GetErrorMessage())
	return nil
}

// markRefusal reports whether the receiver has taken a mark. That has the present time and ever fewer attributes,
// since any of those may be what it refuses.
func (s *sender) markRefusal(ctx context.Context, whose source, lines int, why string) bool {
	text := fmt.Sprintf("farnode: the receiver refused %d lines: %s", lines, why)
	sources := []source{{}}
	if whose.name != "" {
		text = fmt.Sprintf("farnode: the receiver refused %d lines of %s/%s: %s", lines, whose.namespace, whose.name, why)
		whose.labels = nil
		sources = []source{whose, {}}
	}
	return slices.ContainsFunc(sources, func(from source) bool {
		now := time.Now()
		mark := request{{from, []record{{text, now.UnixNano(), gapAtReceiver}}}}
		_, err := s.receiver.export(ctx, mark.encode(s.node, now))
		return err == nil
	})
}

func (s *sender) countRefusal(lines int, why string) {
	s.succeed()
	s.refused.Add(float64(lines))
	s.warnings.Do(func() {
		s.log.WithFields(logrus.Fields{"lines": lines, "cause": why}).Warn("the receiver of logs has refused lines, which are not sent again")
	})
}

func (s *sender) succeed() {
	s.failures = 0
	s.queue.setFailing(false)
	s.problem.set(nil)
}

// backOff waits after a failure, and reports whether to go on.
func (s *sender) backOff(ctx context.Context, err error) bool {
	if ctx.Err() != nil {
		return false
	}
	s.failures++
	s.queue.setFailing(true)
	if s.failures >= failuresToShow {
		s.problem.set(err)
	}
	return sleep(ctx, retryDelay(s.failures, failureOf(err).retryAfter))
}

func retryDelay(failures int, asked time.Duration) time.Duration {
	own := min(firstRetry<<min(failures-1, 10), lastRetry)
	return max(wait.Jitter(own, 0.2), min(asked, maxRetryAfter))
}
