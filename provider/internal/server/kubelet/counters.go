package kubelet

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
)

// metrics-server takes a zero for a missing value, and drops the whole pod or
// node. What is idle therefore reports these.
const (
	minCPUSeconds = 1e-6
	minBytes      = 1
)

// freshContainerAge is metrics-server's default resolution. It takes a younger container's rate from one reading,
// so that counter begins at the container's start. Any other begins at its first reading: after a restart of
// farnode, Prometheus would take an estimate of the whole past for CPU time used since the last scrape.
const freshContainerAge = time.Minute

// usage is a load, and the CPU time that has gone before it.
type usage struct {
	load
	cpuSeconds float64
}

type containerUsage struct {
	usage
	container
}

type podUsage struct {
	usage
	pod        *cluster.PodEntry
	containers []containerUsage
}

// sample is the node's usage at one moment.
type sample struct {
	at   time.Time
	node *usage // It is nil if the load is unknown.
	pods []podUsage
	// complete says that every remote namespace in use gave its load.
	complete bool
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

	result := sample{at: now, complete: true}
	var total load
	for _, pair := range pairs {
		inNamespace, listed := loads[pair.Remote.Namespace]
		result.complete = result.complete && listed
		pod := c.recordPod(now, pair.Host, inNamespace[pair.Remote.Name], previous)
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

func (c *cpuCounters) recordPod(now time.Time, pod *cluster.PodEntry, loads map[string]load, previous map[containerRun]counter) podUsage {
	result := podUsage{pod: pod}
	for _, running := range runningContainers(pod.Object()) {
		run := containerRun{pod: pod.UID, name: running.name, started: running.started.Unix()}
		count := previous[run]
		if current, measured := loads[running.name]; measured {
			if count.at.IsZero() && now.Sub(running.started) < freshContainerAge {
				count.at = running.started
			}
			count = count.advance(now, current.cores)
			current.bytes = max(current.bytes, minBytes)
			result.add(containerUsage{usage: usage{load: current, cpuSeconds: count.seconds}, container: running})
		}
		c.containers[run] = count
	}
	return result
}

func (p *podUsage) add(c containerUsage) {
	p.containers = append(p.containers, c)
	p.load = p.plus(c.load)
	p.cpuSeconds += c.cpuSeconds
}

func (l load) plus(other load) load {
	return load{l.cores + other.cores, l.bytes + other.bytes}
}
