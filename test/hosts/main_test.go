//go:build hosts

package hosts

import (
	"testing"

	"github.com/farnode/farnode/test/sandbox"
)

var box *sandbox.Sandbox

func TestMain(m *testing.M) {
	sandbox.Main(func(s *sandbox.Sandbox) int {
		box = s
		return m.Run()
	})
}
