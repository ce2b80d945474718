package bridge

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/internal/cluster/guard"
	logstore "github.com/farnode/farnode/provider/internal/logs/keep"
	"github.com/farnode/farnode/provider/internal/metrics"
)

// openLogStore returns an error if no log can be kept. farnode runs all the same.
func (b *bridge) openLogStore() (store *logstore.Store, err error) {
	c := b.config.Logs.Keep
	if c.Dir == "" {
		if c.Dir, err = logstore.ScratchDir(); err != nil {
			return nil, err
		}
	}
	return logstore.New(logstore.Options{Dir: c.Dir, Node: b.config.NodeName, PerContainer: c.PerContainer.Value(), Total: c.Total.Value()})
}

// leadLogStore lets this replica use the store until ctx ends, and tells of its trouble on the Node.
func (b *bridge) leadLogStore(ctx context.Context, lease guard.Lease) {
	var otherFormats []string
	if b.logStore != nil {
		go b.logStore.Lead(ctx, lease.Check)
		otherFormats = b.logStore.OtherFormats()
	}
	told := ""
	wait.UntilWithContext(ctx, func(context.Context) {
		if t := b.term.Load(); t == nil || t.node.Object() == nil {
			return
		}
		if len(otherFormats) > 0 {
			b.warnOnNode("LogsNotKept", "another release of farnode kept logs in a format that this one cannot read; they are left alone in "+
				strings.Join(otherFormats, ", "))
			otherFormats = nil
		}
		problem := b.logStoreProblem()
		if problem != "" && problem != told {
			b.warnOnNode("LogsNotKept", problem)
		}
		told = problem
	}, retryInterval)
}

func (b *bridge) logStoreProblem() string {
	if b.logStore == nil {
		return "logs go with their copies, since farnode cannot keep them: " + b.logStoreErr.Error() +
			"; give its pod a volume to write on, as farnode join and the chart do"
	}
	if err := b.logStore.Problem(); err != nil {
		return "kept logs lack lines until this passes: " + err.Error()
	}
	return ""
}

func (b *bridge) logStoreMetrics() *metrics.LogStore {
	if b.logStore == nil {
		return &metrics.LogStore{}
	}
	return new(b.logStore.Metrics())
}
