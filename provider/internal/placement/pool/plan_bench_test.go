package pool

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/placement"
)

// Every member plans the whole line each time that any room changes.
func BenchmarkAPlanForALongLine(b *testing.B) {
	size := Amounts{gpu: 8, corev1.ResourceCPU: 64000, corev1.ResourceMemory: 1 << 38, corev1.ResourcePods: 110}
	full := func(m *Member) {
		m.Machines.Allocatable, m.Room = size, Room{"": LimitsOf(size, placement.FromNodes, Usage{Taken: Amounts{gpu: 7}})}
	}
	p := poolOf(member("east", 0, 0, full), member("north", 0, 0, full), member("west", 0, 0, full))
	var line []Request
	for i := range 500 {
		line = append(line, pod(fmt.Sprint(i), 2, overdue, func(r *Request) {
			r.Demand.Add(Amounts{corev1.ResourceCPU: 100, corev1.ResourceMemory: 1 << 26, corev1.ResourcePods: 1}, 1)
		}))
	}
	for b.Loop() {
		Planner{Pool: p, Self: p.Members[0]}.Plan(line)
	}
}
