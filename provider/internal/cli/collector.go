package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// The heap may grow by leastPercent between two collections, and always by leastRoom. Go's default of 100% would double
// what the caches take, and a fixed low percentage would have a small heap collected after every few workloads.
const (
	leastPercent = 50
	leastRoom    = 8 << 20
	// mostPercent holds until the heap is worth measuring. Go waits for 4 MiB at 100%.
	mostPercent = 200
)

func gcPercentFor(liveBytes uint64) int {
	return int(min(max(100*leastRoom/max(liveBytes, 1), leastPercent), mostPercent))
}

// tuneMemory leaves the collector alone if GOGC is set.
func tuneMemory(profiling bool) {
	if !profiling {
		// Go keeps a record of each call stack that it has sampled, and goes on meeting new ones for days.
		runtime.MemProfileRate = 0
	}
	if os.Getenv("GOGC") == "" {
		paceCollector(0)
	}
}

// paceCollector sets the percentage, and has itself called again after the next collection.
func paceCollector(last int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := gcPercentFor(live[0].Value.Uint64())
	if percent != last {
		debug.SetGCPercent(percent)
	}
	// A pointer, since Go packs tiny objects that have none together with others that may live on.
	runtime.AddCleanup(new(*byte), paceCollector, percent)
}
