package bridge

import (
	"context"
	"sync"

	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/logs/export"
)

// startExporter runs the exporter of one leadership, if the config asks for one. stop returns once its positions are stored,
// so it must be called before the lease is handed on.
func (b *bridge) startExporter(ctx context.Context, lease guard.Lease) (stop func()) {
	c := b.config
	if c.Logs.Export.Endpoint == "" {
		return func() {}
	}
	exporter := export.New(export.Options{
		Config: c.Logs.Export, Node: c.NodeName, Host: export.InNamespace(b.host, b.ownNamespace(), c.NodeName, lease),
		Metrics: b.metrics.LogExport, Log: b.log,
	})
	b.exporter.Store(exporter)
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { exporter.Run(ctx) })
	return func() {
		cancel()
		running.Wait()
		b.exporter.Store(nil)
	}
}

func (b *bridge) exportProblem() string {
	if exporter := b.exporter.Load(); exporter != nil {
		return exporter.Problem()
	}
	return ""
}
