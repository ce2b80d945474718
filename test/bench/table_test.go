//go:build bench

package bench

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"text/tabwriter"
)

type bound string

const (
	atMost  bound = "at most"
	atLeast bound = "at least"
	under   bound = "under"
	// none is for a row that only puts another in its place.
	none bound = ""
)

// A row with a unit is a ratio of two figures in that unit, and goes by its median. One without is a count, and goes by its worst.
type row struct {
	measure, title, unit string
	bound                bound
	target               float64
}

var rows = []row{
	{"real", "A real pod, create to Succeeded / floor", "ms", atMost, 1.1},
	{"flyte/real", "The same for a Flyte task, with Secrets and the network", "ms", atMost, 1.1},
	{"flyte/far", "That task, 100 ms away, until it may run / round trip", "ms", atMost, 3},
	{"secrets", "A pod with 20 new Secrets, the same", "ms", atMost, 3},
	{"trip/pod/limit", "Round trip, pod / limit", "ms", atMost, 1.3},
	{"trip/RayJob/limit", "Round trip, RayJob / limit", "ms", atMost, 1.3},
	{"trip/RayJob/floor", "Round trip, RayJob / floor", "ms", atMost, 3},
	{"trip/RayJob/unpaused", "The same with no pause between trips", "ms", none, 0},
	{"trip/RayJob/peer", "Round trip, RayJob: peer / farnode", "ms", atLeast, 30},
	{"burst/pod/limit", "Burst of 1,000 pods / limit", "a second", atLeast, 0.75},
	{"burst/RayJob/limit", "Burst of 1,000 RayJobs / limit", "a second", atLeast, 0.75},
	{"burst/RayJob/floor", "Burst of 1,000 RayJobs / floor", "a second", atLeast, 0.33},
	{"burst/RayJob/turns", "Bursts of 300 RayJobs / floor, in turn", "a second", atLeast, 0.33},
	{"burst/RayJob/turns/tidy", "The same until farnode's last write", "a second", none, 0},
	{"burst/RayJob/peer", "Burst of 1,000 RayJobs / peer's of 50", "a second", atLeast, 8},
	{"burst/pod/far", "Burst of pods, 50 ms each way / without", "a second", atLeast, 0.8},
	{"burst/RayJob/far", "Burst of RayJobs, 50 ms each way / without", "a second", atLeast, 0.8},
	{"fair/status", "Status change in a burst's namespace, p99 / burst", "ms", under, 0.1},
	{"fair/status/written", "The same until the host receives farnode's write", "ms", under, 0.1},
	{"fair/other-status", "Status change in another namespace, p99 / burst", "ms", under, 0.1},
	{"fair/other-create", "New pod in another namespace until it runs, p99 / burst", "ms", under, 0.1},
	{"fair/create", "New pod until it is free to run, p99 / burst of 1,000 statuses", "ms", under, 0.1},
	{"writes/life", "Writes for a short pod, less the kubelet's status writes", "", atMost, 5},
	{"writes/attempts", "The same with attempts that were refused", "", atMost, 5},
	{"writes/deletion", "Writes for its deletion", "", atMost, 3},
	{"rest", "At rest with 10,000 pods: other requests in 30 s", "", atMost, 0},
	{"memory/idle", "Memory, idle, MiB", "", atMost, 60},
	{"memory/idle/private", "The same without the program's file, which processes share", "", atMost, 60},
	{"memory/full", "Memory, peak up to 10,000 pods, MiB", "", atMost, 180},
	{"memory/unrelated", "Memory, with unrelated pods and Secrets / without", "MiB", atMost, 1.1},
	{"memory/churn", "Private memory, end of the churn / its start", "MiB", atMost, 1.1},
	{"memory/churn/late", "The same / its middle", "MiB", atMost, 1.02},
	{"restart/writes", "Restart with 10,000 pods: writes to workloads", "", atMost, 0},
	{"restart/time", "Restart with 10,000 pods: ready / listing both sides", "ms", atMost, 1.5},
	{"cpu", "CPU per pod, the 10th thousand / the first", "ms", atMost, 1.2},
	{"stream/exec", "1 GiB through kubectl exec / floor", "MiB/s", atLeast, 0.5},
	{"stream/logs", "64 MiB of kubectl logs / floor", "MiB/s", atLeast, 0.5},
	{"stream/followers", "200 followers, 1 MiB each / floor", "MiB/s", atLeast, 0.5},
	{"stream/exec/memory", "Peak memory, exec / a quarter of the bytes", "MiB", atMost, 1.1},
	{"stream/logs/memory", "Peak memory, logs / a quarter of the bytes", "MiB", atMost, 1.1},
	{"stream/followers/memory", "Peak memory, followers / a quarter of the bytes", "MiB", atMost, 1.1},
	{"logs/many/memory", "1,000 followed containers: more memory, MiB", "", under, 100},
	{"logs/many/trip", "Round trip, pod, beside them / with none followed", "ms", atMost, 1.2},
	{"logs/loud", "Export of one loud container / kubectl logs on the remote", "MiB/s", atLeast, 0.5},
	{"logs/loud/quiet", "Delay of a quiet container's lines beside it, p99 / alone", "ms", atMost, 1.2},
	{"nodes/pod", "Round trip, pod, 20 nodes installed by Helm / one", "ms", atMost, 1.3},
	{"nodes/RayJob", "The same for a RayJob", "ms", atMost, 1.3},
	{"fleet/adoption", "100,000 pods on 50 nodes: writes to workloads as they start", "", atMost, 0},
	{"fleet/rest/requests", "One more node, beside those pods / none: its requests to the host at rest", "in 30 s", atMost, 1.1},
	{"fleet/rest/bytes", "The same for what the host sends it at rest", "KiB", atMost, 1.1},
	{"fleet/changes/bytes", "What the host sends it while the others' pods change", "KiB", atMost, 1.1},
	{"fleet/life/requests", "Its requests for a pod's whole life", "requests", atMost, 1.1},
	{"fleet/life/bytes", "What the host sends it for that", "KiB", atMost, 1.1},
	{"fleet/restart/requests", "Its requests for a restart", "requests", atMost, 1.1},
	{"fleet/restart/bytes", "What the host sends it for that", "KiB", atMost, 1.1},
	{"fleet/restart/scanned", "The pods that the host reads for that", "pods", atMost, 1.1},
	{"fleet/trip", "Its round trip for a pod", "ms", atMost, 1.1},
	{"fleet/floor", "The floor's, meanwhile", "ms", none, 0},
	{"fleet/memory", "Its peak memory", "MiB", atMost, 1.1},
	{"fleet/cpu", "Its CPU for all this", "ms", atMost, 1.1},
	{"fleet/nodes/memory", "The 50 nodes, with their pods / without: private memory in all", "MiB", none, 0},
	{"fleet/nodes/cpu", "The CPU of each at rest", "ms a second", none, 0},
	{"fleet/nodes/requests", "The requests of each to the host at rest", "a second", none, 0},
	{"fleet/host/cpu", "The host's API server: CPU at rest, for each node", "ms a second", none, 0},
	{"fleet/host/heap", "Its heap in use", "MiB", none, 0},
	{"fleet/host/memory", "Its peak memory", "MiB", none, 0},
	{"fleet/host/etcd/memory", "The host's etcd: peak memory", "MiB", none, 0},
	{"fleet/host/etcd/size", "Its database", "MiB", none, 0},
	{"fleet/remote/heap", "The remote's API server: heap in use", "MiB", none, 0},
	{"fleet/remote/memory", "Its peak memory", "MiB", none, 0},
	{"fleet/remote/etcd/memory", "The remote's etcd: peak memory", "MiB", none, 0},
	{"fleet/remote/etcd/size", "Its database", "MiB", none, 0},
	{"pool/finish", "500 pods and jobs, three members / one of the same size", "s", atMost, 1.2},
	{"pool/busy", "The GPUs' time in use meanwhile", "%", none, 0},
	{"pool/hand-backs", "Hand-backs among the three", "", none, 0},
	{"pool/wait", "Longest wait while a member has room, s", "", atMost, handBackAfter.Seconds() + 5},
	{"pool/wait/in-turn", "The same without room that may be kept for earlier work", "", atMost, handBackAfter.Seconds() + 5},
	{"pool/trip/pod", "Round trip, pod, an idle pool of three / a single node", "ms", atMost, 1.3},
	{"pool/trip/RayJob", "The same for a RayJob", "ms", atMost, 1.3},
	{"pool/dead", "Round trip when the first in rank has just been killed, s", "", atMost, 5},
	{"network/near/stream/inbound/host", "One inbound stream to the host / kubectl", "MiB/s", atLeast, 0.8},
	{"network/near/stream/inbound/remote", "One inbound stream to the remote / kubectl", "MiB/s", atLeast, 0.8},
	{"network/near/stream/outbound/host", "One outbound stream to the host / kubectl", "MiB/s", atLeast, 0.8},
	{"network/near/stream/outbound/remote", "One outbound stream to the remote / kubectl", "MiB/s", atLeast, 0.8},
	{"network/far/stream/inbound/host", "One inbound stream to the host, 50 ms added / kubectl", "MiB/s", atLeast, 0.8},
	{"network/far/stream/inbound/remote", "One inbound stream to the remote, 50 ms added / kubectl", "MiB/s", atLeast, 0.8},
	{"network/far/stream/outbound/host", "One outbound stream to the host, 50 ms added / kubectl", "MiB/s", atLeast, 0.8},
	{"network/far/stream/outbound/remote", "One outbound stream to the remote, 50 ms added / kubectl", "MiB/s", atLeast, 0.8},
	{"network/far/stream/inbound/host/whole", "The first of those with 50 ms, from its first byte", "MiB/s", none, 0},
	{"network/near/connect/inbound", "Time that connecting adds, inbound / round trip", "ms", atMost, 1},
	{"network/near/connect/outbound", "Time that connecting adds, outbound / round trip", "ms", atMost, 1},
	{"network/near/connect/kubectl", "The same for kubectl", "ms", none, 0},
	{"network/far/connect/inbound", "Time that connecting adds, inbound, 50 ms added / round trip", "ms", atMost, 1},
	{"network/far/connect/outbound", "Time that connecting adds, outbound, 50 ms added / round trip", "ms", atMost, 1},
	{"network/far/connect/kubectl", "The same for kubectl", "ms", none, 0},
	{"network/near/stalled/inbound", "An inbound request beside a stalled reader / alone", "ms", atMost, 1.2},
	{"network/near/stalled/outbound", "An outbound request beside a stalled reader / alone", "ms", atMost, 1.2},
	{"network/many/farnode/memory", "2,000 connections: more memory in farnode, MiB", "", under, 100},
	{"network/many/farnode/left/memory", "Left in farnode afterwards: MiB", "", atMost, freeMiB},
	{"network/many/farnode/left/descriptors", "Left in farnode: file descriptors", "", atMost, 0},
	{"network/many/farnode/left/goroutines", "Left in farnode: goroutines", "", atMost, 0},
	{"network/many/relay/memory", "2,000 connections: more memory in the relay, MiB", "", under, 100},
	{"network/many/relay/left/memory", "Left in the relay afterwards: MiB", "", atMost, freeMiB},
	{"network/many/relay/left/descriptors", "Left in the relay: file descriptors", "", atMost, 0},
	{"network/many/relay/left/goroutines", "Left in the relay: goroutines", "", atMost, 0},
	{"hostapi/near", "Time that the proxy adds to a request / round trip", "ms", atMost, 1},
	{"hostapi/far", "The same with 50 ms added", "ms", atMost, 1},
	{"hostapi/lookups", "Reviews and TokenRequests during 100 requests", "", atMost, 0},
}

func (r row) isMetBy(value float64) bool {
	switch r.bound {
	case atMost:
		return value <= r.target
	case atLeast:
		return value >= r.target
	case under:
		return value < r.target
	}
	return false
}

func (r row) verdict(value float64) string {
	switch {
	case r.bound == none:
		return ""
	case r.isMetBy(value):
		return "met"
	}
	return "**missed**"
}

func (r row) describeTarget() string {
	if r.bound == none {
		return "none"
	}
	return fmt.Sprintf("%s %g", r.bound, r.target)
}

// printTable writes Markdown that also lines up in a terminal.
func printTable(to io.Writer, all samples) {
	w := tabwriter.NewWriter(to, 0, 0, 1, ' ', 0)
	defer w.Flush()
	fmt.Fprint(w, "\n| Measure\t| Measured\t| Target\t| Result\t| Repeats\t| Spread\t| From\t|\n|---\t|---\t|---\t|---\t|---\t|---\t|---\t|\n")
	for _, r := range rows {
		value, verdict, spread, from := "", "not run", "", ""
		of, against, ratios := all.columns(r.measure)
		if len(ratios) > 0 {
			measured := median(ratios)
			if r.unit == "" {
				measured = slices.Max(ratios)
			}
			value, verdict = figure(measured), r.verdict(measured)
			spread = figure(slices.Min(ratios)) + " to " + figure(slices.Max(ratios))
		}
		if len(ratios) > 0 && r.unit != "" {
			from = figure(median(of)) + " / " + figure(median(against)) + " " + r.unit
		}
		fmt.Fprintf(w, "| %s\t| %s\t| %s\t| %s\t| %d\t| %s\t| %s\t|\n",
			r.title, value, r.describeTarget(), verdict, len(ratios), spread, from)
	}
}

// figure rounds to three digits, with no exponent.
func figure(value float64) string {
	if value >= 100 {
		return strconv.Itoa(int(math.Round(value)))
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}
