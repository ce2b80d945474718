package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// The heap may grow by leastPercent between two collections, and always by some room. Go's default of 100% would double
// what the caches take, and a fixed low percentage would have a small heap collected after every few workloads.
const (
	leastPercent = 50
	// mostPercent holds until the heap is worth measuring. Go waits for 4 MiB at 100%.
	mostPercent = 300

	leastRoom, mostRoom = 8 << 20, 24 << 20
	// roomLasts is the time between collections that the room aims at. With leastRoom, they would take a third of a busy farnode's CPU.
	roomLasts = time.Second
	// quietTime is long enough for mostRoom to shrink to leastRoom.
	quietTime = 3 * time.Second
)

// pace is what was set after a collection.
type pace struct {
	at      time.Time
	room    uint64
	percent int
	// giveBack returns the room of a busy time to the system, unless a collection comes first. It may be nil.
	giveBack *time.Timer
}

// next returns the pace after the next collection, which left liveBytes.
func (p pace) next(now time.Time, liveBytes uint64) pace {
	needed := float64(p.room) * roomLasts.Seconds() / max(now.Sub(p.at), time.Millisecond).Seconds()
	room := uint64(min(max(needed, leastRoom), mostRoom))
	return pace{at: now, room: room, percent: int(min(max(100*room/max(liveBytes, 1), leastPercent), mostPercent))}
}

// tuneMemory leaves the collector alone if GOGC is set.
func tuneMemory(profiling bool) {
	if !profiling {
		// Go keeps a record of each call stack that it has sampled, and goes on meeting new ones for days.
		runtime.MemProfileRate = 0
	}
	if os.Getenv("GOGC") == "" {
		paceCollector(pace{})
	}
}

// paceCollector sets the percentage, and has itself called again after the next collection.
func paceCollector(last pace) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	next := last.next(time.Now(), live[0].Value.Uint64())
	if next.percent != last.percent {
		debug.SetGCPercent(next.percent)
	}
	if last.giveBack != nil {
		last.giveBack.Stop()
	}
	if next.room > leastRoom {
		next.giveBack = time.AfterFunc(quietTime, debug.FreeOSMemory)
	}
	// A pointer, since Go packs tiny objects that have none together with others that may live on.
	runtime.AddCleanup(new(*byte), paceCollector, next)
}
