package workload

import (
	"strings"
	"testing"

	"github.com/farnode/farnode/provider/internal/kinds"
)

func TestOnlyAJobIsToldToWaitForItsSuspension(t *testing.T) {
	for scheduled, want := range map[bool]string{false: "until the remote's operator", true: "create it again"} {
		if got := whyItStays(&kinds.Definition{Scheduled: scheduled}, facts{keepsCopies: true, copy: &copyFacts{}}); !strings.Contains(got, want) {
			t.Errorf("scheduled %t: got %q", scheduled, got)
		}
	}
}
