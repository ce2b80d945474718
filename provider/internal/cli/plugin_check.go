package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/plugins/catalog"
	"github.com/farnode/farnode/provider/internal/plugins/runner"
	"github.com/farnode/farnode/provider/internal/yamlfile"
	"github.com/farnode/farnode/provider/plugin"
)

// evidence is a file to check a definition against. Its name is empty if none was given.
type evidence struct {
	name string
	data []byte
}

func definePluginCheck(set *pflag.FlagSet, _ []plugin.Plugin) func(context.Context, Streams) error {
	var crds, samples evidence
	set.StringVar(&crds.name, "crd", "", "`file` that holds the kind's CRD, or - for standard input")
	set.StringVar(&samples.name, "sample", "", "`file` that holds objects of the kind, or - for standard input")
	return func(ctx context.Context, streams Streams) error {
		if set.Arg(0) == "" {
			return errors.New("give a plugin's file; see farnode plugin check --help")
		}
		entries, err := catalog.ReadFile(set.Arg(0))
		if err != nil {
			return err
		}
		for _, file := range []*evidence{&crds, &samples} {
			if file.name == "" {
				continue
			}
			if !slices.ContainsFunc(entries, func(e catalog.Entry) bool { return e.Form == catalog.Kind }) {
				return errors.New("--crd and --sample are for kind definitions; farnode render runs a plugin on a workload")
			}
			if file.data, err = readInput(file.name, streams.In); err != nil {
				return err
			}
		}
		for _, entry := range entries {
			var report kinds.Report
			if err = catalog.CheckName(entry.Name); err == nil && entry.Form == catalog.Kind {
				err = checkDefinition(&report, entry.Definitions[0], crds, samples)
			} else if err == nil {
				err = checkRuntime(ctx, &report, entry)
			}
			if err == nil {
				err = printReport(streams.Out, entry.Name, report)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func checkDefinition(report *kinds.Report, d *kinds.Definition, crds, samples evidence) (err error) {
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
	e, err := runner.OpenEntry(ctx, entry)
	if err != nil {
		return err
	}
	defer runner.Chain{e}.Close()
	wants, err := e.Describe(ctx)
	if err != nil {
		return err
	}
	sees, of := "copies", []string{"every kind"}
	if wants.Status {
		sees = "copies and statuses"
	}
	for i, kind := range wants.Kinds {
		of = append(of[:i], strings.TrimSuffix(kind.Kind+"."+kind.Group, "."))
	}
	report.Notes = append(report.Notes, fmt.Sprintf("it answers, and asks for %s of %s", sees, strings.Join(of, ", ")))
	return nil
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
