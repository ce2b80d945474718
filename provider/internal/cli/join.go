package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/farnode/farnode/provider/internal/admin/crds"
	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/join"
	"github.com/farnode/farnode/provider/internal/version"
	"github.com/farnode/farnode/provider/plugin"
)

const joinExample = `farnode join east --remote-context east --remote-namespace ml
  farnode join east --remote-kubeconfig from-the-owner.yaml --remote-namespace borrowed
  farnode join east --image registry.example.com/farnode:v0.2.0   # upgrade, and keep the rest
  farnode join east --remote-namespace borrowed --dry-run=remote  # for the owner to review`

type joinFlags struct {
	*siteFlags
	choices            install.Choices
	crdFiles           []string
	installCRDs        bool
	dryRun, remoteOnly string
	wait               time.Duration
}

func defineJoin(set *pflag.FlagSet, compiled []plugin.Plugin) func(context.Context, Streams) error {
	f := &joinFlags{siteFlags: addSiteFlags(set, compiled, "pool", "default-for", "outage-grace", "tls-self-signed"), choices: install.DefaultChoices()}
	c := &f.choices
	set.StringVar(&f.remoteServer, "remote-server", "", "`URL` of the remote for the host's pods (default: that in the kubeconfig)")
	set.StringVar(&c.Image, "image", "", "farnode's `image` (default: "+version.Repository()+":"+version.Tag(version.String())+")")
	set.StringSliceVar(&c.PullSecrets, "image-pull-secret", nil, "`Secret` in farnode's namespace with which to pull it")
	set.Int32Var(&c.Replicas, "replicas", c.Replicas, "how many pods, of which one leads")
	set.StringVar(&c.LogFormat, "log-format", c.LogFormat, "`format` of their log: text or json")
	set.BoolVar(&c.AdmissionPolicies, "admission-policies", c.AdmissionPolicies, "keep farnode to its own node, and users from forging its records")
	set.BoolVar(&f.installCRDs, "install-crds", false, "install or refresh the enabled plugins' CRDs on the host from the remote (default: ask)")
	set.StringArrayVar(&f.crdFiles, "crd-file", nil, "install or refresh them from this `file` or directory; may be repeated")
	set.StringVar(&f.dryRun, "dry-run", "", "contact no cluster, and print the YAML for this `part`: all, host or remote")
	set.Lookup("dry-run").NoOptDefVal = "all"
	set.StringVar(&f.remoteOnly, "remote-only", "", "make only the account on the remote, and write its kubeconfig to this `file`")
	set.DurationVar(&f.wait, "timeout", 3*time.Minute, "how long to wait for the node to be Ready; 0 does not wait")
	return func(ctx context.Context, streams Streams) error {
		switch err := f.check(); {
		case err != nil:
			return err
		case f.dryRun != "":
			return f.print(streams)
		case f.remoteOnly != "":
			return f.prepareRemote(ctx, streams)
		}
		site, err := f.open(ctx, toApply, streams.Err)
		if err != nil {
			return err
		}
		j := &join.Join{Site: site, Confirm: f.confirm(streams), Wait: f.wait, Out: streams.Out}
		if j.CRDs, err = f.choose(site); err != nil {
			return err
		}
		return j.Run(ctx)
	}
}

func (f *joinFlags) check() error {
	switch {
	case !slices.Contains([]string{"", "all", "client", "host", "remote"}, f.dryRun):
		return fmt.Errorf("--dry-run: %q is not all, host or remote", f.dryRun)
	case f.choices.Replicas < 1:
		return errors.New("--replicas must be at least 1")
	case f.choices.LogFormat != "text" && f.choices.LogFormat != "json":
		return fmt.Errorf("--log-format: %q is not text or json", f.choices.LogFormat)
	case f.remoteOnly != "" && (f.remoteContext == "" || f.remoteKubeconfig != ""):
		return errors.New("--remote-only needs --remote-context, and no --remote-kubeconfig")
	case f.remoteServer != "":
		return install.CheckServer(f.remoteServer)
	}
	return nil
}

// choose lays the flags that were given over the site's choices, and reads the files of CRDs.
func (f *joinFlags) choose(s *install.Site) (map[string]*crds.CRD, error) {
	given, now := f.choices, version.String()
	// An image that followed farnode's version goes on doing so. Any other was chosen for a reason.
	if repository, followed := strings.CutSuffix(s.Image, ":"+version.Tag(s.Version)); followed || s.Image == "" {
		s.Image = cmp.Or(repository, version.Repository()) + ":" + version.Tag(now)
	}
	s.Image, s.Version = cmp.Or(given.Image, s.Image), now
	for name, take := range map[string]func(){
		"image-pull-secret":  func() { s.PullSecrets = given.PullSecrets },
		"replicas":           func() { s.Replicas = given.Replicas },
		"log-format":         func() { s.LogFormat = given.LogFormat },
		"admission-policies": func() { s.AdmissionPolicies = given.AdmissionPolicies },
	} {
		if f.set.Changed(name) {
			take()
		}
	}
	return crds.ReadFiles(f.crdFiles, crds.Kinds(s.Definitions))
}

func (f *joinFlags) print(streams Streams) error {
	site, err := f.offline(toApply)
	if err != nil {
		return err
	}
	fromFiles, err := f.choose(site)
	if err == nil && f.dryRun != "host" {
		err = join.PrintRemote(streams.Out, site.Plan)
	}
	if err == nil && f.dryRun != "remote" {
		err = join.PrintHost(streams.Out, site.Plan, fromFiles)
	}
	return err
}

func (f *joinFlags) prepareRemote(ctx context.Context, streams Streams) error {
	site, err := f.offline(toApply)
	if err == nil {
		err = f.readRemote(site)
	}
	if err != nil {
		return err
	}
	// A slip of the hand must not replace the user's own kubeconfig.
	if _, err := os.Lstat(f.remoteOnly); err == nil {
		return fmt.Errorf("--remote-only: %s exists; remove it, or name another file", f.remoteOnly)
	}
	kubeconfig, err := (&join.Join{Site: site, Out: streams.Out}).PrepareRemote(ctx)
	if err == nil {
		err = os.WriteFile(f.remoteOnly, kubeconfig, 0o600)
	}
	if err == nil {
		_, err = fmt.Fprintf(streams.Out, "wrote %s; it holds the account's token\n", f.remoteOnly)
	}
	return err
}

// confirm asks only a person, and only if the flag has not answered.
func (f *joinFlags) confirm(streams Streams) func(string) bool {
	return func(question string) bool {
		in, isFile := streams.In.(*os.File)
		if f.set.Changed("install-crds") || !isFile || !term.IsTerminal(int(in.Fd())) {
			return f.installCRDs
		}
		_, _ = fmt.Fprint(streams.Err, question, " [Y/n] ")
		answer, err := bufio.NewReader(in).ReadString('\n')
		return err == nil && slices.Contains([]string{"", "y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
	}
}
