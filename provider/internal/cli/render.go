package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/render"
	"github.com/farnode/farnode/provider/internal/plugins/runner"
	"github.com/farnode/farnode/provider/plugin"
)

type renderOptions struct {
	config    *config.Flags
	files     []string
	diff      bool
	namespace string
	hostUID   string
}

func newRenderCommand(compiled []plugin.Plugin) *cobra.Command {
	o := &renderOptions{}
	cmd := &cobra.Command{
		Use:     "render",
		Short:   "Print what the remote would get for a workload, offline.",
		Example: "  farnode render -f job.yaml --config east.yaml --diff",
		Args:    maxArgs(0),
		RunE:    o.run,
	}
	set := cmd.Flags()
	set.StringArrayVarP(&o.files, "filename", "f", nil, "`file` of workloads, or - for standard input; may be repeated")
	set.BoolVar(&o.diff, "diff", false, "print what each step changed, and not the result")
	set.StringVarP(&o.namespace, "namespace", "n", "default", "host `namespace` of workloads that name none")
	set.StringVar(&o.hostUID, "host-uid", "", "`UID` of the host's kube-system namespace, on which generated names depend")
	o.config = config.AddFlags(set)
	o.config.Compiled = compiled
	o.config.Offline = true
	return cmd
}

func (o *renderOptions) run(cmd *cobra.Command, _ []string) error {
	if len(o.files) == 0 {
		return errors.New("-f is required")
	}
	resolved, err := o.config.Resolve()
	if err != nil {
		return err
	}
	plugins, err := runner.Open(cmd.Context(), resolved.Catalog, resolved.Enabled())
	if err != nil {
		return err
	}
	defer plugins.Close()
	r := &render.Renderer{
		Config:      &resolved.Config,
		Definitions: resolved.Catalog.Definitions(resolved.Enabled()),
		Plugins:     plugins,
		Host:        types.UID(o.hostUID),
		Namespace:   o.namespace,
		Diff:        o.diff,
		Out:         cmd.OutOrStdout(),
		Notes:       cmd.ErrOrStderr(),
	}
	for _, file := range o.files {
		data, err := readInput(file, cmd.InOrStdin())
		if err != nil {
			return fmt.Errorf("cannot read the workloads: %w", err)
		}
		if err := r.File(cmd.Context(), file, data); err != nil {
			return err
		}
	}
	return r.Finish()
}

func readInput(file string, stdin io.Reader) ([]byte, error) {
	if file == "-" {
		return io.ReadAll(stdin)
	}
	return os.ReadFile(filepath.Clean(file))
}
