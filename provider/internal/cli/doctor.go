package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/farnode/farnode/provider/internal/admin/doctor"
	"github.com/farnode/farnode/provider/plugin"
)

const doctorExample = `farnode doctor east
  farnode doctor east --probe --reach minio.example.com:9000`

func defineDoctor(set *pflag.FlagSet, compiled []plugin.Plugin) func(context.Context, Streams) error {
	var probe doctor.Probe
	wanted := set.Bool("probe", false, "also run a real pod, and read its logs through the host's API server")
	reach := set.StringSlice("reach", nil, "have that pod dial this `HOST:PORT` or URL; may be repeated, and implies --probe")
	set.StringVar(&probe.Image, "probe-image", "busybox:1.37", "`image` of that pod; it needs sh and nc")
	set.StringVar(&probe.Namespace, "probe-namespace", "", "host `namespace` of that pod (default: the context's)")
	set.DurationVar(&probe.Wait, "timeout", 2*time.Minute, "how long that pod may take")
	output := addOutputFlag(set)
	flags := addSiteFlags(set, compiled)
	return func(ctx context.Context, streams Streams) error {
		asJSON, err := output()
		for _, text := range *reach {
			address, problem := doctor.ParseAddress(text)
			if probe.Addresses = append(probe.Addresses, address); problem != nil {
				err = fmt.Errorf("--reach: %w", problem)
			}
		}
		if err != nil {
			return err
		}
		site, err := flags.open(ctx, toRead, streams.Err)
		if err != nil {
			return err
		}
		findings, failed := []doctor.Finding{}, 0
		d := &doctor.Doctor{Site: site, Report: func(f doctor.Finding) {
			if findings = append(findings, f); f.Result == doctor.Fail {
				failed++
			}
			if !asJSON {
				printFinding(streams, f)
			}
		}}
		if *wanted || len(*reach) > 0 {
			probe.Namespace = cmp.Or(probe.Namespace, flags.workingNamespace())
			d.Probe = &probe
		}
		if err := d.Run(ctx); err != nil {
			return err
		}
		if asJSON {
			err = printJSON(streams.Out, findings)
		}
		if err == nil && failed > 0 {
			err = fmt.Errorf("%d of %d checks failed", failed, len(findings))
		}
		return err
	}
}

// printFinding leaves YAML unindented, so that it can be copied as it is.
func printFinding(streams Streams, f doctor.Finding) {
	text := fmt.Sprintf("%-4s  %-14s  %s\n", f.Result, f.Check, oneLine(f.Detail))
	if f.Fix != "" {
		text += fmt.Sprintf("%22sfix: %s\n", "", oneLine(f.Fix))
	}
	_, _ = fmt.Fprint(streams.Out, text, f.YAML)
}
