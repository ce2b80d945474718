package sandbox

import (
	"fmt"
	"io"
	"math"
	"path/filepath"
	"strings"
	"time"

	"github.com/farnode/farnode/test/sandbox/internal/jail"
)

// Hold says how to reach these shared clusters from another terminal, and keeps them up until a signal comes.
func (s *Sandbox) Hold(out io.Writer, clusters ...string) {
	kubectl := filepath.Join(s.kubernetes.Bin, "kubectl")
	if s.HasNodes() {
		kubectl = "nsenter --net=" + jail.NetworkPath(s.Dir()) + " " + kubectl
	}
	var text strings.Builder
	text.WriteString("\nThe sandbox stays up until Ctrl-C. In another terminal, as the same user:\n\n")
	for _, name := range clusters {
		dir := filepath.Join(s.Dir(), name)
		fmt.Fprintf(&text, "  k%s() { no_proxy='*' %s --kubeconfig %s/admin.kubeconfig --cache-dir %[3]s/kubectl-cache \"$@\"; }\n",
			name, kubectl, dir)
	}
	fmt.Fprintf(&text, "  k%s get nodes,pods --all-namespaces\n", clusters[0])
	_, _ = io.WriteString(out, text.String())
	// The supervisor ends the program when the signal comes.
	time.Sleep(math.MaxInt64)
}
