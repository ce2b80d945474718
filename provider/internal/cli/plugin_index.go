package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/farnode/farnode/provider/internal/plugins/catalog"
	"github.com/farnode/farnode/provider/internal/plugins/index"
	"github.com/farnode/farnode/provider/plugin"
)

func defineIndex(set *pflag.FlagSet) (read func(context.Context) (*index.Index, error)) {
	where := set.String("index", "", "`path or URL` of the index (required)")
	return func(ctx context.Context) (*index.Index, error) {
		if *where == "" {
			return nil, errors.New("--index is required; farnode's source has one, examples/plugins/index.yaml")
		}
		return index.Read(ctx, *where)
	}
}

func definePluginSearch(set *pflag.FlagSet, _ []plugin.Plugin) func(context.Context, Streams) error {
	readIndex := defineIndex(set)
	return func(ctx context.Context, streams Streams) error {
		x, err := readIndex(ctx)
		if err != nil {
			return err
		}
		rows := [][]string{{"NAME", "VERSION", "TIER", "DESCRIPTION"}}
		for _, l := range x.Search(set.Arg(0)) {
			rows = append(rows, []string{l.Name, l.Version, string(l.Tier), l.Description})
		}
		if len(rows) == 1 {
			return fmt.Errorf("no plugin of the index matches %q", set.Arg(0))
		}
		return printTable(streams.Out, rows)
	}
}

func definePluginInstall(set *pflag.FlagSet, compiled []plugin.Plugin) func(context.Context, Streams) error {
	readIndex := defineIndex(set)
	dir := set.String("plugin-dir", "", "`directory` to install into (required)")
	force := set.Bool("force", false, "replace the plugin's file if it has other content")
	return func(ctx context.Context, streams Streams) error {
		if set.Arg(0) == "" || *dir == "" {
			return errors.New("give a plugin's name and --plugin-dir; see farnode plugin install --help")
		}
		x, err := readIndex(ctx)
		if err != nil {
			return err
		}
		listing, err := x.Find(set.Arg(0))
		if err != nil {
			return err
		}
		if listing.Tier == index.BuiltIn {
			return fmt.Errorf("plugin %q comes with farnode, so there is nothing to install; farnode plugin list shows whether this release has it", listing.Name)
		}
		data, err := x.Fetch(ctx, listing)
		if err != nil {
			return err
		}
		entry, err := catalog.Install(catalog.Installation{Dir: *dir, Name: listing.Name, Data: data, Replace: *force, Compiled: compiled})
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(streams.Out, "installed %s %s as %s\n%s\n", entry.Name, listing.Version, entry.Source, nextStep(entry))
		return err
	}
}

func nextStep(entry catalog.Entry) string {
	switch entry.Form {
	case catalog.Kind:
		return fmt.Sprintf("give farnode rights to %s on both clusters, and restart it", entry.Definitions[0].Resource)
	case catalog.Sidecar:
		return fmt.Sprintf("run its sidecar at %s, and restart farnode; workloads wait while the sidecar is down", entry.Runtime.GRPC)
	default:
		return "restart farnode to use it"
	}
}
