package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/plugins/catalog"
	"github.com/farnode/farnode/provider/internal/plugins/protocol"
	"github.com/farnode/farnode/provider/internal/plugins/runner"
	"github.com/farnode/farnode/provider/internal/yamlfile"
)

// inputFile is a file to check a definition against. Its name is empty if none was given.
type inputFile struct {
	name string
	data []byte
}

type pluginCheckOptions struct{ crds, samples inputFile }

func newPluginCheckCommand() *cobra.Command {
	o := &pluginCheckOptions{}
	cmd := &cobra.Command{
		Use:     "check FILE",
		Short:   "Check a kind definition against a CRD and a sample, or see that a runtime plugin answers.",
		Example: "  farnode plugin check plugins/sweep.yaml --crd crd.yaml --sample sample.yaml",
		Args:    maxArgs(1),
		RunE:    o.run,
	}
	set := cmd.Flags()
	set.StringVar(&o.crds.name, "crd", "", "`file` that holds the kind's CRD, or - for standard input")
	set.StringVar(&o.samples.name, "sample", "", "`file` that holds objects of the kind, or - for standard input")
	return cmd
}

func (o *pluginCheckOptions) run(cmd *cobra.Command, args []string) error {
	if firstArg(args) == "" {
		return errors.New("give a plugin's file; see farnode plugin check --help")
	}
	entries, err := catalog.ReadFile(args[0])
	if err != nil {
		return err
	}
	if len(entries) == 0 {
		return fmt.Errorf("%s holds only comments", args[0])
	}
	if err := o.readInputs(entries, cmd.InOrStdin()); err != nil {
		return err
	}
	for _, entry := range entries {
		var report kinds.Report
		if err := o.check(cmd.Context(), &report, entry); err != nil {
			return err
		}
		if err := printReport(cmd.OutOrStdout(), entry.Name, report); err != nil {
			return err
		}
	}
	return nil
}

func (o *pluginCheckOptions) readInputs(entries []catalog.Entry, stdin io.Reader) (err error) {
	hasDefinition := slices.ContainsFunc(entries, func(e catalog.Entry) bool { return e.Form == catalog.Kind })
	for _, file := range []*inputFile{&o.crds, &o.samples} {
		if file.name == "" {
			continue
		}
		if !hasDefinition {
			return errors.New("--crd and --sample are for kind definitions; farnode render runs a plugin on a workload")
		}
		if file.data, err = readInput(file.name, stdin); err != nil {
			return err
		}
	}
	return nil
}

func (o *pluginCheckOptions) check(ctx context.Context, report *kinds.Report, entry catalog.Entry) error {
	if err := catalog.CheckName(entry.Name); err != nil {
		return err
	}
	if entry.Form == catalog.Kind {
		return checkDefinition(report, entry.Definitions[0], o.crds, o.samples)
	}
	return checkRuntime(ctx, report, entry)
}

func checkDefinition(report *kinds.Report, d *kinds.Definition, crds, samples inputFile) (err error) {
	report.CheckDrivers(d)
	var crd *kinds.CRD
	if crds.name == "" {
		report.Warnings = append(report.Warnings, "without --crd, no path or status is compared with the kind's schema")
	} else {
		if crd, err = kinds.ReadCRD(crds.name, crds.data, d.Resource); err != nil {
			return err
		}
		report.CheckCRD(d, crd)
	}
	if samples.name == "" {
		return nil
	}
	objects, err := yamlfile.Objects(samples.name, samples.data)
	if err != nil {
		return err
	}
	objects = slices.DeleteFunc(objects, func(o yamlfile.Object) bool { return o.GroupVersionKind() != d.Resource.GVK() })
	if len(objects) == 0 {
		return fmt.Errorf("%s holds no %s of %s", samples.name, d.Resource.Kind, d.Resource.GVK().GroupVersion())
	}
	for _, object := range objects {
		report.CheckSample(d, crd, object.Unstructured)
	}
	return nil
}

func checkRuntime(ctx context.Context, report *kinds.Report, entry catalog.Entry) error {
	p, err := runner.OpenEntry(ctx, entry)
	if err != nil {
		return err
	}
	defer runner.Chain{p}.Close()
	wants, err := p.Describe(ctx)
	if err != nil {
		return err
	}
	report.Notes = append(report.Notes, "it answers, and asks for "+describeCalls(wants))
	return nil
}

func describeCalls(wants protocol.Description) string {
	calls := "copies"
	if wants.Status {
		calls = "copies and statuses"
	}
	if len(wants.Kinds) == 0 {
		return calls + " of every kind"
	}
	var names []string
	for _, kind := range wants.Kinds {
		names = append(names, schema.GroupKind{Group: kind.Group, Kind: kind.Kind}.String())
	}
	return calls + " of " + strings.Join(names, ", ")
}

func printReport(out io.Writer, name string, report kinds.Report) error {
	lines := report.Notes
	for _, warning := range report.Warnings {
		lines = append(lines, "warning: "+warning)
	}
	for _, problem := range report.Problems {
		lines = append(lines, "problem: "+problem)
	}
	if len(report.Problems) == 0 {
		lines = append(lines, fmt.Sprintf("plugin %q passes", name))
	}
	if _, err := fmt.Fprintln(out, strings.Join(lines, "\n")); err != nil || len(report.Problems) == 0 {
		return err
	}
	return fmt.Errorf("plugin %q does not pass; the first problem: %s", name, report.Problems[0])
}
