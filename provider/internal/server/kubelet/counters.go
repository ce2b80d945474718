package kubelet

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// metrics-server takes a zero for a missing value, and drops the whole pod or
// node. What is idle therefore reports these.
const (
	minCPUSeconds = 1e-6
	minBytes      = 1
)

// usage is a load, and the CPU time that has gone before it.
type usage struct {
	load
	cpuSeconds float64
}

type containerUsage struct {
	usage
	name    string
	started time.Time
}

type podUsage struct {
	usage
	pod        *corev1.Pod
	containers []containerUsage
}

// sample is the node's usage at one moment.
type sample struct {
	at   time.Time
	node *usage // It is nil if the load is unknown.
	pods []podUsage
}

// cpuCounters turns the rates that the metrics API gives into the counters that a
// kubelet gives. Each sample adds the current rate times the time since the
// last one, all by this machine's clock, so that whoever divides two samples
// gets the remote's rate back.
type cpuCounters struct {
	node       counter
	containers map[containerRun]counter
}

// containerRun identifies a counter. A restart begins a new one.
type containerRun struct {
	pod     types.UID
	name    string
	started int64
}

type counter struct {
	at      time.Time
	seconds float64
}

func (c counter) advance(now time.Time, cores float64) counter {
	if !c.at.IsZero() && now.After(c.at) {
		c.seconds += cores * now.Sub(c.at).Seconds()
	}
	return counter{at: now, seconds: max(c.seconds, minCPUSeconds)}
}

// record makes a sample from the loads, which are by remote namespace.
func (c *cpuCounters) record(now time.Time, pairs []Pair, loads map[string]namespaceLoad) sample {
	// Only the counters of containers that still run are carried over.
	previous := c.containers
	c.containers = map[containerRun]counter{}

	result := sample{at: now}
	var total load
	for _, pair := range pairs {
		pod := c.recordPod(now, pair.Host, loads[pair.Remote.Namespace][pair.Remote.Name], previous)
		if len(pod.containers) > 0 {
			result.pods = append(result.pods, pod)
			total = total.plus(pod.load)
		}
	}

	nodeLoadKnown := len(pairs) == 0 || len(loads) > 0
	if nodeLoadKnown {
		c.node = c.node.advance(now, total.cores)
		total.bytes = max(total.bytes, minBytes)
		result.node = &usage{load: total, cpuSeconds: c.node.seconds}
	}
	return result
}

// recordPod counts the containers that the host shows as running. A sidecar that only
// the remote knows would count against the requests of the others in an autoscaler.
func (c *cpuCounters) recordPod(now time.Time, pod *corev1.Pod, loads map[string]load, previous map[containerRun]counter) podUsage {
	result := podUsage{pod: pod}
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses)
	for _, status := range statuses {
		if status.State.Running == nil {
			continue
		}
		started := status.State.Running.StartedAt.Time
		run := containerRun{pod: pod.UID, name: status.Name, started: started.Unix()}
		count, known := previous[run]
		if !known {
			count = counter{at: started}
		}
		if current, measured := loads[status.Name]; measured {
			count = count.advance(now, current.cores)
			current.bytes = max(current.bytes, minBytes)
			result.add(containerUsage{usage: usage{load: current, cpuSeconds: count.seconds}, name: status.Name, started: started})
		}
		c.containers[run] = count
	}
	return result
}

func (p *podUsage) add(container containerUsage) {
	p.containers = append(p.containers, container)
	p.load = p.plus(container.load)
	p.cpuSeconds += container.cpuSeconds
}

func (l load) plus(other load) load {
	return load{l.cores + other.cores, l.bytes + other.bytes}
}
