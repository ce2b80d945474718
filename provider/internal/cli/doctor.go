package cli

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/farnode/farnode/provider/internal/admin/doctor"
	"github.com/farnode/farnode/provider/plugin"
)

const doctorExample = `  farnode doctor east
  farnode doctor east --probe --reach minio.example.com:9000`

type doctorOptions struct {
	node      *nodeFlags
	output    *outputFlag
	wantProbe bool
	reach     []string
	probe     doctor.Probe
}

func newDoctorCommand(compiled []plugin.Plugin) *cobra.Command {
	o := &doctorOptions{}
	cmd := &cobra.Command{
		Use:               "doctor NAME",
		Short:             "Check all that the node NAME depends on, and say how to mend what fails.",
		Example:           doctorExample,
		Args:              maxArgs(1),
		ValidArgsFunction: completeNodes,
		RunE:              o.run,
	}
	set := cmd.Flags()
	set.BoolVar(&o.wantProbe, "probe", false, "also run a real pod, read its logs, and have it send a request to each listed Service")
	set.StringSliceVar(&o.reach, "reach", nil, "have that pod dial this `HOST:PORT` or URL; may be repeated, and implies --probe")
	set.StringVar(&o.probe.Image, "probe-image", "busybox:1.37", "`image` of that pod, and of the dry run; it needs sh and nc")
	set.StringVar(&o.probe.Namespace, "probe-namespace", "", "host `namespace` of that pod (default: the context's), and of the dry run")
	set.DurationVar(&o.probe.Wait, "timeout", 2*time.Minute, "how long that pod may take")
	o.output = addOutputFlag(set)
	o.node = addNodeFlags(set, compiled, "host-service", "inbound", "host-api", "provision-volumes", "log-endpoint")
	return cmd
}

func (o *doctorOptions) run(cmd *cobra.Command, args []string) error {
	probe, err := o.requestedProbe()
	if err != nil {
		return err
	}
	asJSON, err := o.output.isJSON()
	if err != nil {
		return err
	}
	target, err := o.node.onlineTarget(cmd.Context(), firstArg(args), toInspect, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	findings := []doctor.Finding{}
	report := func(f doctor.Finding) {
		findings = append(findings, f)
		if !asJSON {
			printFinding(cmd.OutOrStdout(), f)
		}
	}
	d := &doctor.Doctor{Target: target, Probe: probe, Report: report}
	d.Trial = doctor.Trial{Image: o.probe.Image, Namespace: o.probe.Namespace, WorkingNamespace: o.node.workingNamespace()}
	if err := d.Run(cmd.Context()); err != nil {
		return err
	}
	if asJSON {
		if err := printJSON(cmd.OutOrStdout(), findings); err != nil {
			return err
		}
	}
	return failedChecks(findings)
}

// requestedProbe is nil unless a flag asks for one.
func (o *doctorOptions) requestedProbe() (*doctor.Probe, error) {
	if !o.wantProbe && len(o.reach) == 0 {
		return nil, nil
	}
	probe := o.probe
	probe.Namespace = cmp.Or(probe.Namespace, o.node.workingNamespace())
	for _, text := range o.reach {
		address, err := doctor.ParseAddress(text)
		if err != nil {
			return nil, fmt.Errorf("--reach: %w", err)
		}
		probe.Addresses = append(probe.Addresses, address)
	}
	return &probe, nil
}

// failedChecks is the error that gives doctor its exit code.
func failedChecks(findings []doctor.Finding) error {
	failed := 0
	for _, f := range findings {
		if f.Result == doctor.Fail {
			failed++
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d checks failed", failed, len(findings))
	}
	return nil
}

// printFinding leaves YAML unindented, so that it can be copied as it is.
func printFinding(out io.Writer, f doctor.Finding) {
	text := fmt.Sprintf("%-4s  %-14s  %s\n", f.Result, f.Check, oneLine(f.Detail))
	if f.Fix != "" {
		text += fmt.Sprintf("%22sfix: %s\n", "", oneLine(f.Fix))
	}
	_, _ = fmt.Fprint(out, text, f.YAML)
}
