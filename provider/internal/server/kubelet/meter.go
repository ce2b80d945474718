package kubelet

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	readingTTL = 5 * time.Second
	// readTimeout is within the 10 seconds that metrics-server gives a kubelet.
	readTimeout = 8 * time.Second
	// refusalPause keeps a remote's audit log from filling with 403s.
	refusalPause  = 10 * time.Minute
	parallelLists = 8
)

// meter reads the remote's metrics API when somebody asks for stats.
type meter struct {
	node     string
	remote   Remote
	pods     Pods
	capacity func() corev1.ResourceList
	log      logrus.FieldLogger
	now      func() time.Time
	started  time.Time

	mu          sync.Mutex
	ledger      ledger
	latest      reading
	pausedUntil map[string]time.Time // by remote namespace
}

func newMeter(o Options) *meter {
	return &meter{
		node: o.NodeName, remote: o.Remote, pods: o.Pods, capacity: o.Capacity, log: o.Log,
		now: time.Now, started: time.Now(), pausedUntil: map[string]time.Time{},
	}
}

// read returns a recent reading, which the caller must not change. Pods whose
// usage cannot be had are left out of it.
func (m *meter) read(ctx context.Context) reading {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.now().Sub(m.latest.at) < readingTTL {
		return m.latest
	}
	// Other callers get this reading too, so this one's leaving must not spoil it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
	defer cancel()
	pairs := m.pods.Running()
	loads := m.list(ctx, pairs)
	m.latest = m.ledger.record(m.now(), pairs, loads)
	return m.latest
}

// list returns the load in each of the pairs' remote namespaces that gives it.
func (m *meter) list(ctx context.Context, pairs []Pair) map[string]namespaceLoad {
	now := m.now()
	maps.DeleteFunc(m.pausedUntil, func(_ string, until time.Time) bool { return !now.Before(until) })
	wanted := sets.New[string]()
	for _, pair := range pairs {
		if _, paused := m.pausedUntil[pair.Remote.Namespace]; !paused {
			wanted.Insert(pair.Remote.Namespace)
		}
	}

	namespaces := slices.Collect(maps.Keys(wanted))
	results, errs := make([]namespaceLoad, len(namespaces)), make([]error, len(namespaces))
	var group errgroup.Group
	group.SetLimit(parallelLists)
	for i, namespace := range namespaces {
		group.Go(func() error {
			results[i], errs[i] = listPodMetrics(ctx, m.remote, namespace)
			return nil
		})
	}
	_ = group.Wait() // One namespace's error must not cost the others theirs.

	loads := map[string]namespaceLoad{}
	for i, namespace := range namespaces {
		log := m.log.WithError(errs[i]).WithField("remoteNamespace", namespace)
		switch err := errs[i]; {
		case err == nil:
			loads[namespace] = results[i]
		case errors.Is(err, statusError(http.StatusForbidden)), errors.Is(err, statusError(http.StatusNotFound)):
			m.pausedUntil[namespace] = now.Add(refusalPause)
			log.Infof("No usage for kubectl top: cannot list pods.metrics.k8s.io on the remote; next try in %s", refusalPause)
		default:
			log.Debug("Cannot list pods.metrics.k8s.io on the remote")
		}
	}
	return loads
}
