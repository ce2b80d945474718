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
	leastCPUSeconds = 1e-6
	leastBytes      = 1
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

// reading is the node's usage at one moment.
type reading struct {
	at   time.Time
	node *usage // nil if unknown
	pods []podUsage
}

// ledger turns the rates that the metrics API gives into the counters that a
// kubelet gives. Each reading adds the current rate times the time since the
// last one, all by this machine's clock, so that whoever divides two readings
// gets the remote's rate back.
type ledger struct {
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
	return counter{at: now, seconds: max(c.seconds, leastCPUSeconds)}
}

// record makes a reading from the loads, which are by remote namespace. It has
// the containers that the host shows as running: a sidecar that only the remote
// knows would count against the requests of the others in an autoscaler.
func (l *ledger) record(now time.Time, pairs []Pair, loads map[string]namespaceLoad) reading {
	result := reading{at: now}
	counters := map[containerRun]counter{}
	var total load
	for _, pair := range pairs {
		pod, status := podUsage{pod: pair.Host}, pair.Host.Status
		for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses, status.EphemeralContainerStatuses) {
			if c.State.Running == nil {
				continue
			}
			started := c.State.Running.StartedAt.Time
			run := containerRun{pair.Host.UID, c.Name, started.Unix()}
			count, known := l.containers[run]
			if !known {
				count = counter{at: started}
			}
			current, measured := loads[pair.Remote.Namespace][pair.Remote.Name][c.Name]
			if measured {
				count = count.advance(now, current.cores)
				current.bytes = max(current.bytes, leastBytes)
				pod.containers = append(pod.containers, containerUsage{usage{current, count.seconds}, c.Name, started})
				pod.usage = usage{pod.plus(current), pod.cpuSeconds + count.seconds}
			}
			counters[run] = count
		}
		if len(pod.containers) > 0 {
			result.pods = append(result.pods, pod)
			total = total.plus(pod.load)
		}
	}
	l.containers = counters

	if len(pairs) == 0 || len(loads) > 0 {
		l.node = l.node.advance(now, total.cores)
		result.node = &usage{load{total.cores, max(total.bytes, leastBytes)}, l.node.seconds}
	}
	return result
}

func (l load) plus(other load) load {
	return load{l.cores + other.cores, l.bytes + other.bytes}
}
