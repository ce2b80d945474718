package kubelet

import (
	"context"
	"math"
	"slices"
	"time"

	dto "github.com/prometheus/client_model/go"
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
		pod := stats.PodStats{PodRef: stats.PodReference{Namespace: p.pod.Namespace, Name: p.pod.Name, UID: string(p.pod.UID)}}
		if started := p.pod.Status.StartTime; started != nil {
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

// resourceMetrics returns the body of /metrics/resource.
func (s *statsCollector) resourceMetrics(ctx context.Context) ([]*dto.MetricFamily, error) {
	latest := s.read(ctx)
	var (
		nodeCPU         = newFamily(dto.MetricType_COUNTER, "node_cpu_usage_seconds_total", "CPU time used by the node's pods.")
		nodeMemory      = newFamily(dto.MetricType_GAUGE, "node_memory_working_set_bytes", "Working set of the node's pods.")
		podCPU          = newFamily(dto.MetricType_COUNTER, "pod_cpu_usage_seconds_total", "CPU time used by the pod.")
		podMemory       = newFamily(dto.MetricType_GAUGE, "pod_memory_working_set_bytes", "Working set of the pod.")
		containerCPU    = newFamily(dto.MetricType_COUNTER, "container_cpu_usage_seconds_total", "CPU time used by the container.")
		containerMemory = newFamily(dto.MetricType_GAUGE, "container_memory_working_set_bytes", "Working set of the container.")
		containerStart  = newFamily(dto.MetricType_GAUGE, "container_start_time_seconds", "When the container started, in Unix time.")
	)
	if latest.node != nil {
		addMetric(nodeCPU, latest.at, latest.node.cpuSeconds, nil)
		addMetric(nodeMemory, latest.at, latest.node.bytes, nil)
	}
	for _, p := range latest.pods {
		podLabels := []*dto.LabelPair{label("namespace", p.pod.Namespace), label("pod", p.pod.Name)}
		addMetric(podCPU, latest.at, p.cpuSeconds, podLabels)
		addMetric(podMemory, latest.at, p.bytes, podLabels)
		for _, c := range p.containers {
			labels := append([]*dto.LabelPair{label("container", c.name)}, podLabels...)
			addMetric(containerCPU, latest.at, c.cpuSeconds, labels)
			addMetric(containerMemory, latest.at, c.bytes, labels)
			addMetric(containerStart, latest.at, float64(max(c.started.Unix(), 0)), labels)
		}
	}
	families := []*dto.MetricFamily{containerCPU, containerMemory, containerStart, nodeCPU, nodeMemory, podCPU, podMemory}
	// The text format has no way to write a family without samples.
	return slices.DeleteFunc(families, func(f *dto.MetricFamily) bool { return len(f.Metric) == 0 }), nil
}

func newFamily(kind dto.MetricType, name, help string) *dto.MetricFamily {
	return &dto.MetricFamily{Type: &kind, Name: &name, Help: &help}
}

func label(name, value string) *dto.LabelPair {
	return &dto.LabelPair{Name: &name, Value: &value}
}

func addMetric(family *dto.MetricFamily, at time.Time, value float64, labels []*dto.LabelPair) {
	sample := &dto.Metric{Label: labels, TimestampMs: new(at.UnixMilli())}
	if family.GetType() == dto.MetricType_COUNTER {
		sample.Counter = &dto.Counter{Value: &value}
	} else {
		sample.Gauge = &dto.Gauge{Value: &value}
	}
	family.Metric = append(family.Metric, sample)
}
