package kubelet

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	sampleTTL = 5 * time.Second
	// readTimeout is within the 10 seconds that metrics-server gives a kubelet.
	readTimeout = 8 * time.Second
	// refusalBackoff keeps a remote's audit log from filling with 403s.
	refusalBackoff = 10 * time.Minute
	parallelLists  = 8
)

// statsCollector reads the remote's metrics API when somebody asks for stats.
type statsCollector struct {
	node     string
	remote   Remote
	pods     Pods
	capacity func() corev1.ResourceList
	log      logrus.FieldLogger
	now      func() time.Time
	started  time.Time

	// mu guards what follows. It is held while the remote is asked, so that callers share one sample.
	mu          sync.Mutex
	counters    cpuCounters
	latest      sample
	pausedUntil map[string]time.Time // by remote namespace
}

func newStatsCollector(o Options) *statsCollector {
	return &statsCollector{
		node: o.NodeName, remote: o.Remote, pods: o.Pods, capacity: o.Capacity, log: o.Log,
		now: time.Now, started: time.Now(), pausedUntil: map[string]time.Time{},
	}
}

// read returns a recent sample, which the caller must not change. Pods whose
// usage cannot be had are left out of it, and all of them are if ctx ends first.
func (s *statsCollector) read(ctx context.Context) sample {
	result := make(chan sample, 1)
	// Other callers get this sample too, so it must not be cancelled when this caller goes away.
	go func() { result <- s.refresh(context.WithoutCancel(ctx)) }()
	select {
	case latest := <-result:
		return latest
	case <-ctx.Done():
		return sample{}
	}
}

// refresh asks the remote, unless the latest sample is recent.
func (s *statsCollector) refresh(ctx context.Context) sample {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.now().Sub(s.latest.at) < sampleTTL {
		return s.latest
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	pairs := s.pods.Running()
	loads := s.list(ctx, pairs)
	s.latest = s.counters.record(s.now(), pairs, loads)
	return s.latest
}

// list returns the load in each of the pairs' remote namespaces that gives it.
func (s *statsCollector) list(ctx context.Context, pairs []Pair) map[string]namespaceLoad {
	now := s.now()
	maps.DeleteFunc(s.pausedUntil, func(_ string, until time.Time) bool { return !now.Before(until) })
	wanted := sets.New[string]()
	for _, pair := range pairs {
		if _, paused := s.pausedUntil[pair.Remote.Namespace]; !paused {
			wanted.Insert(pair.Remote.Namespace)
		}
	}

	namespaces := wanted.UnsortedList()
	results := make([]namespaceLoad, len(namespaces))
	errs := make([]error, len(namespaces))
	var group errgroup.Group
	group.SetLimit(parallelLists)
	for i, namespace := range namespaces {
		group.Go(func() error {
			results[i], errs[i] = listPodMetrics(ctx, s.remote, namespace)
			return nil
		})
	}
	_ = group.Wait() // The errors are in errs, so that one namespace's does not hide the others' loads.

	loads := map[string]namespaceLoad{}
	for i, namespace := range namespaces {
		log := s.log.WithError(errs[i]).WithField("remoteNamespace", namespace)
		switch err := errs[i]; {
		case err == nil:
			loads[namespace] = results[i]
		case errors.Is(err, statusError(http.StatusForbidden)), errors.Is(err, statusError(http.StatusNotFound)):
			s.pausedUntil[namespace] = now.Add(refusalBackoff)
			log.Infof("No usage for kubectl top or Prometheus: cannot list pods.metrics.k8s.io on the remote; next try in %s", refusalBackoff)
		default:
			log.Debug("Cannot list pods.metrics.k8s.io on the remote")
		}
	}
	return loads
}
