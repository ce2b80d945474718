package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/farnode/farnode/provider/internal/admin/crds"
	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/join"
	"github.com/farnode/farnode/provider/internal/version"
	"github.com/farnode/farnode/provider/plugin"
)

const joinExample = `  farnode join east --remote-context east --remote-namespace ml
  farnode join east --remote-kubeconfig from-the-owner.yaml --remote-namespace borrowed
  farnode join east --host-service 'flyte/minio*' --inbound       # turn the network on
  farnode join east --image registry.example.com/farnode:v0.2.0   # upgrade, and keep the rest
  farnode join east --config east.yaml --dry-run                  # what would change
  farnode join east --remote-namespace borrowed --dry-run=remote  # for the owner to review`

// autoDryRun is what --dry-run means with no value.
const autoDryRun = "auto"

type joinOptions struct {
	node        *nodeFlags
	choices     install.Choices
	pod         podFlags
	logVolume   string
	crdFiles    []string
	installCRDs bool
	dryRun      string
	remoteOnly  string
	timeout     time.Duration
}

func newJoinCommand(compiled []plugin.Plugin) *cobra.Command {
	o := &joinOptions{choices: install.DefaultChoices()}
	cmd := &cobra.Command{
		Use:               "join NAME",
		Short:             "Add a remote cluster to the host as the node NAME, or upgrade it.",
		Example:           joinExample,
		Args:              maxArgs(1),
		ValidArgsFunction: completeNodes,
		RunE:              o.run,
	}
	set, c := cmd.Flags(), &o.choices
	defaultImage := version.Repository() + ":" + version.Tag(version.String())
	o.node = addNodeFlags(set, compiled, "pool", "preference", "hand-back-after",
		"default-for", "outage-grace", "tls-self-signed", "host-service", "inbound", "host-api", "relay-image", "provision-volumes", "log-endpoint")
	set.StringVar(&o.node.remoteServer, "remote-server", "", "`URL` of the remote for the host's pods (default: that in the kubeconfig)")
	set.StringVar(&c.Image, "image", "", "farnode's `image` (default: "+defaultImage+")")
	set.StringSliceVar(&c.PullSecrets, "image-pull-secret", nil, "`Secret` in farnode's namespace with which to pull it")
	set.Int32Var(&c.Replicas, "replicas", c.Replicas, "how many pods, of which one leads")
	set.StringVar(&c.LogFormat, "log-format", c.LogFormat, "`format` of their log: text or json")
	o.pod.add(set)
	set.StringVar(&o.logVolume, "log-volume", "",
		"keep workloads' logs on a `volume`: the size of a claim to make, as in 10Gi, or pvc/NAME in farnode's namespace")
	set.BoolVar(&c.AdmissionPolicies, "admission-policies", c.AdmissionPolicies,
		"keep farnode to its own node, and users from forging its records")
	set.BoolVar(&o.installCRDs, "install-crds", false,
		"install or refresh the enabled plugins' CRDs on the host from the remote (default: ask)")
	set.StringArrayVar(&o.crdFiles, "crd-file", nil, "install or refresh them from this `file` or directory; may be repeated")
	set.StringVar(&o.dryRun, "dry-run", "",
		"change nothing, and show what would change on an installed node; with a `part` (all, host or remote), print its YAML and contact no cluster")
	set.Lookup("dry-run").NoOptDefVal = autoDryRun
	set.StringVar(&o.remoteOnly, "remote-only", "", "make only the account on the remote, and write its kubeconfig to this `file`")
	set.DurationVar(&o.timeout, "timeout", 3*time.Minute, "how long to wait for the node to be Ready; 0 does not wait")
	return cmd
}

func (o *joinOptions) run(cmd *cobra.Command, args []string) error {
	if err := o.validate(); err != nil {
		return err
	}
	name := firstArg(args)
	switch {
	case o.dryRun == autoDryRun:
		return o.diffOrPrint(cmd, name)
	case o.dryRun != "":
		return o.printDryRun(cmd.OutOrStdout(), name)
	case o.remoteOnly != "":
		return o.prepareRemote(cmd, name)
	default:
		return o.join(cmd, name)
	}
}

func (o *joinOptions) validate() (err error) {
	if o.choices.LogVolume, err = install.ParseLogVolume(o.logVolume); err != nil {
		return fmt.Errorf("--log-volume: %w", err)
	}
	if o.node.podValues, err = o.pod.read(); err != nil {
		return err
	}
	hasOwnCredentials := o.node.remoteContext != "" && o.node.remoteKubeconfig == ""
	switch {
	case !slices.Contains([]string{"", autoDryRun, "all", "client", "host", "remote"}, o.dryRun):
		return fmt.Errorf("--dry-run: %q is not all, host or remote", o.dryRun)
	case o.choices.Replicas < 1:
		return errors.New("--replicas must be at least 1")
	case o.choices.LogFormat != "text" && o.choices.LogFormat != "json":
		return fmt.Errorf("--log-format: %q is not text or json", o.choices.LogFormat)
	case o.remoteOnly != "" && !hasOwnCredentials:
		return errors.New("--remote-only needs --remote-context, and no --remote-kubeconfig")
	case o.node.remoteServer != "":
		return install.CheckServer(o.node.remoteServer)
	}
	return nil
}

// newJoin lays the flags over what the host has.
func (o *joinOptions) newJoin(cmd *cobra.Command, name string) (*join.Join, error) {
	target, err := o.node.onlineTarget(cmd.Context(), name, toApply, cmd.ErrOrStderr())
	if err != nil {
		return nil, err
	}
	if err := o.overrideChoices(&target.Choices); err != nil {
		return nil, err
	}
	fromFiles, err := crds.ReadFiles(o.crdFiles, crds.Kinds(target.Definitions))
	return &join.Join{
		Target: target, CRDs: fromFiles, Confirm: o.confirm(cmd), NeedsStandby: o.asksForStandby(), Kept: o.node.inheritance.kept,
		Wait: o.timeout, Out: cmd.OutOrStdout(),
	}, err
}

func (o *joinOptions) join(cmd *cobra.Command, name string) error {
	j, err := o.newJoin(cmd, name)
	if err != nil {
		return err
	}
	return j.Run(cmd.Context())
}

// diffOrPrint shows what would change for a node that is installed, and otherwise prints the manifests.
func (o *joinOptions) diffOrPrint(cmd *cobra.Command, name string) error {
	if err := o.node.validateNames(name); err != nil {
		return err
	}
	var found install.Target
	lookErr := o.node.findInstallation(cmd.Context(), &found, name)
	if found.Installed != nil {
		return o.diff(cmd, name)
	}
	err := o.printDryRun(cmd.OutOrStdout(), name)
	if err == nil && lookErr != nil {
		_, _ = fmt.Fprintln(cmd.ErrOrStderr(), "warning: these are the manifests of a new node, as none could be looked up:", oneLine(lookErr.Error()))
	}
	return err
}

// diff names the flag for manifests on stderr, where somebody who has sent the output to a file or to kubectl sees it.
func (o *joinOptions) diff(cmd *cobra.Command, name string) error {
	const otherWay = "--dry-run=all prints the manifests instead"
	j, err := o.newJoin(cmd, name)
	if err == nil {
		err = j.Diff(cmd.Context())
	}
	if err != nil {
		return fmt.Errorf("%w (%s)", err, otherWay)
	}
	_, err = fmt.Fprintf(cmd.ErrOrStderr(), "This was a dry run, and nothing has changed. %s.\n", otherWay)
	return err
}

func (o *joinOptions) asksForStandby() bool {
	return o.node.set.Changed("replicas") && o.choices.Replicas > 1
}

// overrideChoices lays the flags that were given over what is installed.
func (o *joinOptions) overrideChoices(c *install.Choices) error {
	c.Image = cmp.Or(o.choices.Image, upgradedImage(c.Image, c.Version, version.String()))
	c.Version = version.String()
	given := o.node.set.Changed
	if given("image-pull-secret") {
		c.PullSecrets = o.choices.PullSecrets
	}
	if given("replicas") {
		c.Replicas = o.choices.Replicas
	}
	if given("log-format") {
		c.LogFormat = o.choices.LogFormat
	}
	if given("log-volume") {
		c.LogVolume = o.choices.LogVolume
	}
	if given("admission-policies") {
		c.AdmissionPolicies = o.choices.AdmissionPolicies
	}
	c.Pod = c.Pod.With(o.node.podValues)
	return o.pod.overrideResources(&c.Pod.Resources)
}

// upgradedImage lets an image whose tag followed farnode's version go on doing so. Any other was chosen for a reason.
func upgradedImage(image, oldVersion, newVersion string) string {
	repository, followed := strings.CutSuffix(image, ":"+version.Tag(oldVersion))
	if image != "" && !followed {
		return image
	}
	return cmp.Or(repository, version.Repository()) + ":" + version.Tag(newVersion)
}

func (o *joinOptions) printDryRun(out io.Writer, name string) error {
	target, err := o.node.offlineTarget(name)
	if err != nil {
		return err
	}
	if err := o.overrideChoices(&target.Choices); err != nil {
		return err
	}
	fromFiles, err := crds.ReadFiles(o.crdFiles, crds.Kinds(target.Definitions))
	if err != nil {
		return err
	}
	// The claim cannot be read here, so the user's word counts.
	target.LogVolume.ReadWriteMany = target.LogVolume.Claim != "" && o.asksForStandby()
	if err := cmp.Or(target.CheckPod(), join.CheckLogVolume(target.Plan, o.asksForStandby())); err != nil && o.dryRun != "remote" {
		return err
	}
	if o.dryRun != "host" {
		if err := join.PrintRemote(out, target.Plan); err != nil {
			return err
		}
	}
	if o.dryRun != "remote" {
		return join.PrintHost(out, target.Plan, fromFiles)
	}
	return nil
}

func (o *joinOptions) prepareRemote(cmd *cobra.Command, name string) error {
	target, err := o.node.offlineTarget(name)
	if err != nil {
		return err
	}
	if err := o.node.readRemoteCredentials(target); err != nil {
		return err
	}
	// A slip of the hand must not replace the user's own kubeconfig.
	if _, err := os.Lstat(o.remoteOnly); err == nil {
		return fmt.Errorf("--remote-only: %s exists; remove it, or name another file", o.remoteOnly)
	}
	j := &join.Join{Target: target, Out: cmd.OutOrStdout()}
	kubeconfig, err := j.PrepareRemote(cmd.Context())
	if err != nil {
		return err
	}
	if err := os.WriteFile(o.remoteOnly, kubeconfig, 0o600); err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "wrote %s; it holds the account's token\n", o.remoteOnly)
	return err
}

// confirm asks only a person, and only if --install-crds has not answered.
func (o *joinOptions) confirm(cmd *cobra.Command) func(string) bool {
	return func(question string) bool {
		if cmd.Flags().Changed("install-crds") || !isTerminal(cmd.InOrStdin()) {
			return o.installCRDs
		}
		_, _ = fmt.Fprint(cmd.ErrOrStderr(), question, " [Y/n] ")
		answer, err := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		return err == nil && slices.Contains([]string{"", "y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
	}
}

func isTerminal(in io.Reader) bool {
	file, ok := in.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
