package doctor

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/farnode/farnode/provider/internal/placement/pool"
)

func TestRoomMustBeKnownAndNotFromNodesThatAutoscale(t *testing.T) {
	sum := pool.Amounts{"cpu": 8000, "memory": 1 << 30, "pods": 110, "nvidia.com/gpu": 1, "vpc.amazonaws.com/pod-eni": 9}
	cloud := pool.Machines{Allocatable: sum, InCloud: true}
	for _, c := range []struct {
		supply supply
		inPool bool
		want   string
	}{
		{supply{}, false, "warn: *can deadlock there with half their pods each; fix: state capacity"},
		{supply{}, true, "warn: *room for everything"},
		{supply{stated: pool.Amounts{"nvidia.com/gpu": 4}}, true, ""},
		{supply{shown: corev1.ResourceList{"cpu": resource.MustParse("4")}}, true, ""},
		{supply{machines: pool.Machines{Allocatable: sum}}, true, ""},
		{supply{machines: cloud}, true, "warn: its room for cpu, memory, nvidia.com/gpu is the sum*; fix: state capacity"},
		{supply{machines: cloud, stated: pool.Amounts{"nvidia.com/gpu": 4}}, true, "warn: its room for cpu, memory is"},
		{supply{machines: cloud, stated: pool.Amounts{"cpu": 1, "memory": 1, "nvidia.com/gpu": 4}}, true, ""},
	} {
		expect(t, c.want, judgeCapacity(c.supply, c.inPool)...)
	}
}
