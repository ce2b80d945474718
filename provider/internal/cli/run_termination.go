package cli

import (
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/farnode/farnode/provider/internal/admin/install"
)

// withTerminationLog puts a command's error, or a panic, in the pod's termination message, where join, status and doctor read it.
// The kubelet would fall back to the log's last 2 KiB, which may end with other lines, or have lost the head of a stack trace.
func withTerminationLog(run func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		file, err := os.OpenFile(os.Getenv(install.TerminationLogVariable), os.O_WRONLY, 0)
		if err != nil {
			// Outside a pod there is none.
			return run(cmd, args)
		}
		defer file.Close()
		_ = debug.SetCrashOutput(file, debug.CrashOptions{}) // Without it, the log's end is left.
		if err = run(cmd, args); err != nil {
			_, _ = fmt.Fprintln(file, "farnode:", oneLine(err.Error()))
		}
		return err
	}
}
