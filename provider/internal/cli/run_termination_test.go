package cli

import (
	"os"
	"runtime/debug"
	"testing"

	"github.com/farnode/farnode/provider/internal/admin/install"
)

func TestRunLeavesItsErrorAsTheTerminationMessage(t *testing.T) {
	inNewDir(t, map[string]string{"message": ""})
	t.Setenv(install.TerminationLogVariable, "message")
	t.Cleanup(func() { _ = debug.SetCrashOutput(nil, debug.CrashOptions{}) })
	result := farnode(t, "run --config absent")
	if message, err := os.ReadFile("message"); err != nil || len(message) == 0 || string(message) != result.errs {
		t.Errorf("the message is %q (%v), and the error %q", message, err, result.errs)
	}
}
