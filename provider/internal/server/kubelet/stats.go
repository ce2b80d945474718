package kubelet

import (
	"context"
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	stats "k8s.io/kubelet/pkg/apis/stats/v1alpha1"
)

// summary returns the body of /stats/summary.
func (s *statsCollector) summary(ctx context.Context) (*stats.Summary, error) {
	latest := s.read(ctx)
	summary := &stats.Summary{
		Node: stats.NodeStats{NodeName: s.node, StartTime: metav1.NewTime(s.started)},
		Pods: []stats.PodStats{},
	}
	if latest.node != nil {
		summary.Node.CPU, summary.Node.Memory = latest.node.stats(latest.at)
		if capacity := s.capacity(); !capacity.Memory().IsZero() {
			summary.Node.Memory.AvailableBytes = toUint64(capacity.Memory().AsApproximateFloat64() - latest.node.bytes)
		}
	}
	for _, p := range latest.pods {
		pod := stats.PodStats{PodRef: stats.PodReference{Namespace: p.pod.Key.Namespace, Name: p.pod.Key.Name, UID: string(p.pod.UID)}}
		if started := p.pod.Object().Status.StartTime; started != nil {
			pod.StartTime = *started
		}
		pod.CPU, pod.Memory = p.stats(latest.at)
		for _, c := range p.containers {
			container := stats.ContainerStats{Name: c.name, StartTime: metav1.NewTime(c.started)}
			container.CPU, container.Memory = c.stats(latest.at)
			pod.Containers = append(pod.Containers, container)
		}
		summary.Pods = append(summary.Pods, pod)
	}
	return summary, nil
}

func (u usage) stats(at time.Time) (*stats.CPUStats, *stats.MemoryStats) {
	cpu := &stats.CPUStats{
		Time:                 metav1.NewTime(at),
		UsageNanoCores:       toUint64(u.cores * 1e9),
		UsageCoreNanoSeconds: toUint64(u.cpuSeconds * 1e9),
	}
	return cpu, &stats.MemoryStats{Time: metav1.NewTime(at), WorkingSetBytes: toUint64(u.bytes)}
}

func toUint64(value float64) *uint64 {
	return new(uint64(math.Round(min(max(value, 0), math.MaxInt64))))
}
