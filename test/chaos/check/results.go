package check

import (
	"fmt"
	"slices"
)

// wrongResult says how a host object fails to tell the truth about its one started copy, which may be nil.
func wrongResult(host, copied *history) string {
	if at := slices.IndexFunc(host.writes, Write.deletes); at >= 0 && host.writes[at].By.Party == Farnode {
		return "farnode deleted it unasked"
	}
	var result *Object
	if copied != nil {
		result = copied.ended()
	}
	shown := host.ended()
	switch {
	case shown == nil && result != nil && host.final != nil:
		return fmt.Sprintf("its copy ended as %v, which never arrived", result.End())
	case shown == nil, endedBySystem(host):
		return ""
	}
	end := shown.End()
	for _, later := range host.versions[slices.Index(host.versions, shown):] {
		if later.End() != end {
			return fmt.Sprintf("its end %v was replaced by %v", end, later.End())
		}
	}
	switch {
	case copied == nil:
		return fmt.Sprintf("it shows %v, but never started", end)
	case end.Outcome == Lost && mayBeLost(copied):
		return ""
	case result == nil:
		return fmt.Sprintf("it shows %v, but its copy did not end", end)
	case end != result.End():
		return fmt.Sprintf("it shows %v, but its copy ended as %v", end, result.End())
	case result.Deleting() && !shown.Deleting():
		return fmt.Sprintf("it shows %v, but its copy was cut short", end)
	}
	return ""
}

// mayBeLost reports whether a stranger deleted a copy before it ended, or took away the finalizer that keeps its result.
func mayBeLost(copied *history) bool {
	result := copied.ended()
	interrupted := result == nil || result.Deleting()
	return copied.has(func(w Write) bool {
		deletesEarly := w.deletes() && interrupted
		removes := w.Verb == "patch" || deletesEarly
		return w.By.Party == Stranger && removes
	})
}

// endedBySystem reports whether the host itself failed a pod, as it does when the pod's Node is missing.
func endedBySystem(host *history) bool {
	shown := host.ended()
	return shown != nil && host.has(func(w Write) bool {
		madeTheEnd := w.Result != nil && w.Result.ResourceVersion == shown.ResourceVersion
		return madeTheEnd && w.By.Party == System && w.Subresource == "status"
	})
}
