package config

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Logs says what becomes of the logs of forwarded pods and shadows.
type Logs struct {
	Keep   LogKeeping `json:"keep"`
	Export LogExport  `json:"export"`
	// FollowersPerNode bounds the logs that are followed on one node of the remote. The others are polled.
	// Each follower takes one of that node's inotify instances, of which Linux has 128 by default.
	FollowersPerNode int `json:"followersPerNode"`
}

// LogKeeping has the end of each log outlive its copy.
type LogKeeping struct {
	// Dir is on a volume that outlives farnode's pod. With it, each log is followed from its start.
	// The default is farnode's scratch space.
	Dir string `json:"dir,omitempty" needsValue:"true"`
	// PerContainer bounds what is kept of one container's log. The oldest goes first.
	PerContainer resource.Quantity `json:"perContainer"`
	// Total bounds all that is kept.
	Total resource.Quantity `json:"total"`
}

func defaultLogs() Logs {
	return Logs{
		Keep:             LogKeeping{PerContainer: resource.MustParse("4Mi"), Total: resource.MustParse("1Gi")},
		FollowersPerNode: 32,
	}
}

// FollowsFromStart reports whether every running container's log is read as it is written.
func (l Logs) FollowsFromStart() bool { return l.Keep.Dir != "" || l.Export.Endpoint != "" }

// The bounds of a limit. The lower one also catches 4m, which is four thousandths of a byte, and 4 with no unit.
// The upper one keeps sums of bytes far from overflow.
var leastKept, mostKept = resource.MustParse("64Ki"), resource.MustParse("1Pi")

func (l Logs) check() error {
	keep := l.Keep
	return cmp.Or(
		checkKeptSize("logs.keep.perContainer", keep.PerContainer),
		checkKeptSize("logs.keep.total", keep.Total),
		require(keep.PerContainer.Cmp(keep.Total) <= 0,
			"logs.keep.perContainer is %s, which is above logs.keep.total, %s", &keep.PerContainer, &keep.Total),
		require(l.FollowersPerNode >= 0, "logs.followersPerNode is negative; 0 has every log polled"),
		l.Export.check())
}

func checkKeptSize(where string, size resource.Quantity) error {
	return require(size.Cmp(leastKept) >= 0 && size.Cmp(mostKept) <= 0,
		"%s is %s; want a size from %s to %s, with a unit as in 4Mi or 1Gi", where, &size, &leastKept, &mostKept)
}
