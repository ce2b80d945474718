//go:build hosts

package hosts

import (
	"log/slog"
	"testing"

	"k8s.io/klog/v2"

	"github.com/farnode/farnode/test/sandbox"
)

var box *sandbox.Sandbox

func TestMain(m *testing.M) {
	sandbox.Main(func(s *sandbox.Sandbox) int {
		box = s
		// The cloud's controllers run in this process, and log each of their rounds.
		klog.SetSlogLogger(slog.New(slog.DiscardHandler))
		return m.Run()
	})
}
