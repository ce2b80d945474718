package config

import "k8s.io/apimachinery/pkg/api/resource"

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
	Dir string `json:"dir,omitempty"`
	// PerContainer and Total bound what is kept. The oldest goes first.
	PerContainer resource.Quantity `json:"perContainer"`
	Total        resource.Quantity `json:"total"`
}

func defaultLogs() Logs {
	return Logs{
		Keep:             LogKeeping{PerContainer: resource.MustParse("4Mi"), Total: resource.MustParse("1Gi")},
		FollowersPerNode: 32,
	}
}

// FollowsFromStart reports whether every running container's log is read as it is written.
func (l Logs) FollowsFromStart() bool { return l.Keep.Dir != "" || l.Export.Endpoint != "" }
