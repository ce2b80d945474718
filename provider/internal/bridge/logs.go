package bridge

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/config"
	logscontroller "github.com/farnode/farnode/provider/internal/controller/logs"
	"github.com/farnode/farnode/provider/internal/controller/shadow"
	"github.com/farnode/farnode/provider/internal/logs/follow"
)

// startLogReaders runs the readers of one leadership. They read nothing until a term's controller tells them to.
// stop returns once they write to no sink any more.
func (b *bridge) startLogReaders(ctx context.Context) (readers *follow.Readers, stop func()) {
	options := follow.Options{Remote: b.logClient, KeptBytes: b.config.Logs.Keep.PerContainer.Value(), Metrics: b.metrics.Logs, Log: b.log}
	if b.logStore != nil {
		options.Keep = b.logStore
	}
	if exporter := b.exporter.Load(); exporter != nil {
		options.Export = exporter
	}
	readers = follow.New(options)
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { readers.Run(ctx) })
	return readers, func() {
		cancel()
		running.Wait()
	}
}

// wireLogs has the term tell the readers what to read.
func (b *bridge) wireLogs(ctx context.Context, t *term, c *config.Config, l leadership) {
	var jobs []logscontroller.Jobs
	for _, hosts := range t.hostResources {
		jobs = append(jobs, logscontroller.Jobs{Definition: hosts.Definition, Cache: hosts.Cache})
	}
	t.logs = logscontroller.New(ctx, logscontroller.Options{
		Config: c.Logs, Readers: l.logReaders, Health: t.health, Index: b.index, HostPods: t.hostPods, Jobs: jobs,
		ShadowsOf: func(job types.UID) []*corev1.Pod { return t.hostPods.Indexed(shadow.JobKey(job)) },
	})
	t.add("Log", t.logs)
}
