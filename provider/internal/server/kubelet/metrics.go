package kubelet

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	dto "github.com/prometheus/client_model/go"
)

// This file has the series of each path under /metrics. They have a kubelet's names and labels, so that the
// usual rules and dashboards find them. What farnode cannot measure is left out, and never served as zero.

// untimed leaves it to the scraper to give a value its time.
var untimed time.Time

// kubeletMetrics returns the source of /metrics, which does not depend on the remote.
//
// It has no kubelet_certificate_manager_server_ttl_seconds. The usual alert on that fires a week before
// the end, which is always for a short kubeletAPI.certificateLifetime. farnode has an alert of its own.
func kubeletMetrics(node string, pods Pods) func(context.Context) ([]*dto.MetricFamily, error) {
	process := prometheus.NewRegistry()
	process.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return func(context.Context) ([]*dto.MetricFamily, error) {
		var (
			name           = newFamily(dto.MetricType_GAUGE, "kubelet_node_name", "The node's name. The value is always 1.")
			podTotal       = newFamily(dto.MetricType_GAUGE, "kubelet_running_pods", "Pods that have a running container on the remote.")
			containerTotal = newFamily(dto.MetricType_GAUGE, "kubelet_running_containers", "Containers that run on the remote.")
		)
		podCount, containerCount := 0, 0
		for _, pair := range pods.Running() {
			if running := runningContainers(pair.Host.Object()); len(running) > 0 {
				podCount++
				containerCount += len(running)
			}
		}
		addMetric(name, untimed, 1, []*dto.LabelPair{label("node", node)})
		addMetric(podTotal, untimed, float64(podCount), nil)
		addMetric(containerTotal, untimed, float64(containerCount), []*dto.LabelPair{label("container_state", "running")})
		families, err := process.Gather()
		return append(families, name, containerTotal, podTotal), err
	}
}

// cadvisorMetrics returns the body of /metrics/cadvisor.
func (s *statsCollector) cadvisorMetrics(ctx context.Context) ([]*dto.MetricFamily, error) {
	latest := s.read(ctx)
	cpu, memory, start := containerFamilies()
	for _, p := range latest.pods {
		for _, c := range p.containers {
			labels := cadvisorLabels(p.pod.Key.Namespace, p.pod.Key.Name, c.container)
			addMetric(cpu, latest.at, c.cpuSeconds, append([]*dto.LabelPair{label("cpu", "total")}, labels...))
			addMetric(memory, latest.at, c.bytes, labels)
		}
	}
	// The host pod has these, even where the remote gives no usage.
	for _, pair := range s.pods.Running() {
		for _, c := range runningContainers(pair.Host.Object()) {
			addMetric(start, untimed, c.startSeconds(), cadvisorLabels(pair.Host.Key.Namespace, pair.Host.Key.Name, c))
		}
	}
	failed := newFamily(dto.MetricType_GAUGE, "container_scrape_error", "1 if the usage in some remote namespace could not be read.")
	if latest.complete {
		addMetric(failed, untimed, 0, nil)
	} else {
		addMetric(failed, untimed, 1, nil)
	}
	return withSamples(cpu, memory, failed, start), nil
}

// cadvisorLabels lacks cAdvisor's id, which is a cgroup's path. Queries tell a container from its pod's cgroup by image!="".
func cadvisorLabels(namespace, pod string, c container) []*dto.LabelPair {
	return []*dto.LabelPair{
		label("container", c.name), label("image", c.image), label("name", c.runtimeID), label("namespace", namespace), label("pod", pod),
	}
}

// resourceMetrics returns the body of /metrics/resource.
func (s *statsCollector) resourceMetrics(ctx context.Context) ([]*dto.MetricFamily, error) {
	latest := s.read(ctx)
	var (
		nodeCPU    = newFamily(dto.MetricType_COUNTER, "node_cpu_usage_seconds_total", "CPU time used by the node's pods.")
		nodeMemory = newFamily(dto.MetricType_GAUGE, "node_memory_working_set_bytes", "Working set of the node's pods.")
		podCPU     = newFamily(dto.MetricType_COUNTER, "pod_cpu_usage_seconds_total", "CPU time used by the pod.")
		podMemory  = newFamily(dto.MetricType_GAUGE, "pod_memory_working_set_bytes", "Working set of the pod.")
	)
	containerCPU, containerMemory, containerStart := containerFamilies()
	if latest.node != nil {
		addMetric(nodeCPU, latest.at, latest.node.cpuSeconds, nil)
		addMetric(nodeMemory, latest.at, latest.node.bytes, nil)
	}
	for _, p := range latest.pods {
		podLabels := []*dto.LabelPair{label("namespace", p.pod.Key.Namespace), label("pod", p.pod.Key.Name)}
		addMetric(podCPU, latest.at, p.cpuSeconds, podLabels)
		addMetric(podMemory, latest.at, p.bytes, podLabels)
		for _, c := range p.containers {
			labels := append([]*dto.LabelPair{label("container", c.name)}, podLabels...)
			addMetric(containerCPU, latest.at, c.cpuSeconds, labels)
			addMetric(containerMemory, latest.at, c.bytes, labels)
			addMetric(containerStart, latest.at, c.startSeconds(), labels)
		}
	}
	return withSamples(containerCPU, containerMemory, containerStart, nodeCPU, nodeMemory, podCPU, podMemory), nil
}

func containerFamilies() (cpu, memory, start *dto.MetricFamily) {
	return newFamily(dto.MetricType_COUNTER, "container_cpu_usage_seconds_total", "CPU time used by the container."),
		newFamily(dto.MetricType_GAUGE, "container_memory_working_set_bytes", "Working set of the container."),
		newFamily(dto.MetricType_GAUGE, "container_start_time_seconds", "When the container started, in Unix time.")
}

// probeMetrics returns the body of /metrics/probes, as on a kubelet that has run no probe.
// The remote's kubelets run them, and only a right on the remote's nodes could read their counts.
func (s *statsCollector) probeMetrics(context.Context) ([]*dto.MetricFamily, error) {
	start := newFamily(dto.MetricType_GAUGE, "process_start_time_seconds", "When farnode started, in Unix time.")
	addMetric(start, untimed, float64(s.started.Unix()), nil)
	return withSamples(start), nil
}

// sliMetrics returns the body of /metrics/slis, which has the checks behind /healthz. The only one is that farnode answers.
func sliMetrics(context.Context) ([]*dto.MetricFamily, error) {
	check := newFamily(dto.MetricType_GAUGE, "kubernetes_healthcheck", "1 if the health check passes.")
	addMetric(check, untimed, 1, []*dto.LabelPair{label("name", "ping"), label("type", "healthz")})
	return withSamples(check), nil
}
