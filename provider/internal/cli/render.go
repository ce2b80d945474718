package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/render"
	"github.com/farnode/farnode/provider/internal/plugins/runner"
	"github.com/farnode/farnode/provider/plugin"
)

func defineRender(set *pflag.FlagSet, compiled []plugin.Plugin) func(context.Context, Streams) error {
	files := set.StringArrayP("filename", "f", nil, "`file` of workloads, or - for standard input; may be repeated")
	diff := set.Bool("diff", false, "print what each step changed, and not the result")
	namespace := set.StringP("namespace", "n", "default", "host `namespace` of workloads that name none")
	hostUID := set.String("host-uid", "", "`UID` of the host's kube-system namespace, on which generated names depend")
	flags := config.AddFlags(set)
	flags.Compiled, flags.Offline = compiled, true
	return func(ctx context.Context, streams Streams) error {
		if len(*files) == 0 {
			return errors.New("-f is required")
		}
		c, err := flags.Resolve()
		if err != nil {
			return err
		}
		plugins, err := runner.Open(ctx, c.Catalog, c.Enabled())
		if err != nil {
			return err
		}
		defer plugins.Close()
		r := &render.Renderer{
			Config: &c.Config, Definitions: c.Catalog.Definitions(c.Enabled()), Plugins: plugins, Host: types.UID(*hostUID),
			Namespace: *namespace, Diff: *diff, Out: streams.Out, Notes: streams.Err,
		}
		for _, file := range *files {
			data, err := readInput(file, streams.In)
			if err != nil {
				return fmt.Errorf("cannot read the workloads: %w", err)
			}
			if err := r.File(ctx, file, data); err != nil {
				return err
			}
		}
		return r.Finish()
	}
}

func readInput(file string, in io.Reader) ([]byte, error) {
	if file == "-" {
		return io.ReadAll(in)
	}
	return os.ReadFile(filepath.Clean(file))
}
