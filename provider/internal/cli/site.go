package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/plugin"
)

// siteFlags are those of the commands that are about one node.
type siteFlags struct {
	*kubectlFlags
	set                                            *pflag.FlagSet
	compiled                                       []plugin.Plugin
	remoteContext, remoteKubeconfig, remoteAccount string
	remoteServer                                   string
	// settings are the flags of run that the command shares.
	settings []string
}

func addSiteFlags(set *pflag.FlagSet, compiled []plugin.Plugin, settings ...string) *siteFlags {
	f := &siteFlags{set: set, compiled: compiled, settings: append([]string{"remote-namespace", "config", "enabled-plugins", "plugin-dir"}, settings...)}
	set.StringVar(&f.remoteContext, "remote-context", "", "your kubeconfig's `context` for the remote (default: the one that join used)")
	set.StringVar(&f.remoteKubeconfig, "remote-kubeconfig", "", "kubeconfig `file` for farnode itself, as the remote's owner handed it over")
	ofRun := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(ofRun)
	for _, name := range f.settings {
		set.AddFlag(ofRun.Lookup(name))
	}
	set.StringVar(&f.remoteAccount, "remote-account", "", "`name` of farnode's service account on the remote (default: remote-farnode-NAME)")
	f.kubectlFlags = addKubectlFlags(set)
	return f
}

// node returns the command's operand.
func (f *siteFlags) node() (string, error) {
	name := f.set.Arg(0)
	if name == "" {
		return "", fmt.Errorf("give the node's name, as in: farnode %s east", f.set.Name())
	}
	if len(validation.IsDNS1123Subdomain(name))+len(validation.IsValidLabelValue(name)) > 0 {
		return "", fmt.Errorf("%q cannot name a node; use up to 63 lower-case letters, digits, dashes and dots", name)
	}
	if f.namespace != "" && len(validation.IsDNS1123Label(f.namespace)) > 0 {
		return "", fmt.Errorf("--namespace: %q cannot name a namespace", f.namespace)
	}
	if f.remoteAccount != "" && len(validation.IsDNS1123Subdomain(f.remoteAccount)) > 0 {
		return "", fmt.Errorf("--remote-account: %q cannot name a service account", f.remoteAccount)
	}
	return name, nil
}

// offline returns a site that knows nothing of the host.
func (f *siteFlags) offline(settle settler) (*install.Site, error) {
	name, err := f.node()
	if err != nil {
		return nil, err
	}
	s := &install.Site{Owner: marks.Owner{Node: name}, Timeout: f.timeout}
	s.Namespace, s.Choices = cmp.Or(f.namespace, install.DefaultNamespace), install.DefaultChoices()
	s.RemoteAccount, s.RemoteServer = f.remoteAccount, f.remoteServer
	s.Settings, err = f.read(name, nil, settle)
	return s, err
}

// open finds the node on the host, and lays the flags over what is installed. Doubts go to notes.
func (f *siteFlags) open(ctx context.Context, settle settler, notes io.Writer) (s *install.Site, err error) {
	s = &install.Site{Timeout: f.timeout, Plan: install.Plan{Choices: install.DefaultChoices()}}
	name, err := f.node()
	if err != nil {
		return nil, err
	}
	if err := f.readRemote(s); err != nil {
		return nil, err
	}
	if s.Host, err = f.host(); err != nil {
		return nil, err
	}
	if s.Owner, err = install.Owner(ctx, s.Host, name); err != nil {
		return nil, err
	}
	if s.Namespace, err = install.NamespaceOf(ctx, s.Host, f.namespace, name); err != nil {
		return nil, err
	}
	if s.Installed, err = install.Find(ctx, s.Host, s.Namespace, name, f.compiled); err != nil {
		return nil, err
	}
	if s.Installed != nil {
		s.Choices = s.Installed.Choices
	}
	if s.Handed != nil || s.Own != nil && f.remoteContext != s.RemoteContext {
		s.RemoteContext, s.RemoteServer = "", ""
	}
	s.RemoteAccount, s.RemoteServer = cmp.Or(f.remoteAccount, s.RemoteAccount), cmp.Or(f.remoteServer, s.RemoteServer)
	if s.Settings, err = f.read(name, s.Installed, settle); err != nil {
		return nil, err
	}
	s.Guessed = s.Installed != nil && s.Installed.Broken != nil && len(f.given()) == 0
	if s.Own != nil {
		s.RemoteContext = f.remoteContext
	} else if slices.Contains(f.contexts(), s.RemoteContext) {
		credentials, err := f.credentials(s.RemoteContext)
		if err == nil {
			err = s.Recall(ctx, credentials)
		}
		if err != nil {
			_, _ = fmt.Fprintf(notes, "not using the context %q, with which the node was joined: %v\n", s.RemoteContext, err)
		}
	}
	return s, nil
}

// readRemote takes --remote-context as a context of --remote-kubeconfig, if both are given.
func (f *siteFlags) readRemote(s *install.Site) (err error) {
	if f.remoteKubeconfig != "" {
		s.Handed, err = install.Handed(f.remoteKubeconfig, f.remoteContext, f.remoteServer)
	} else if f.remoteContext != "" {
		s.Own, err = f.credentials(f.remoteContext)
	}
	return err
}

// settler turns a config into settings while its files exist.
type settler struct {
	settle func(config.Resolved) (install.Settings, error)
	// strict says that the settings will be applied, so that they must be whole and valid.
	strict bool
}

var (
	toApply = settler{install.NewSettings, true}
	toRead  = settler{func(r config.Resolved) (install.Settings, error) { return install.Bare(r), nil }, false}
)

// read lays the flags over the installed config. --config replaces that, but for where the work goes.
func (f *siteFlags) read(name string, old *install.Installation, s settler) (install.Settings, error) {
	args, usable := f.given(), old != nil && old.Broken == nil
	switch {
	case usable && len(args) == 0 && !s.strict:
		return old.Settings, nil
	case old != nil && !usable && s.strict && !f.set.Changed("config"):
		return install.Settings{}, fmt.Errorf("%w; give --config, and --remote-namespace if the node has one", old.Broken)
	}
	dir, err := os.MkdirTemp("", "farnode-")
	if err != nil {
		return install.Settings{}, err
	}
	defer os.RemoveAll(dir)
	if usable && !f.set.Changed("config") {
		file, err := install.Unpack(old.Files, dir)
		if err != nil {
			return install.Settings{}, err
		}
		args = append(args, "--config="+file)
	}
	ofRun := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags := config.AddFlags(ofRun)
	flags.Compiled, flags.Offline = f.compiled, true
	if err := ofRun.Parse(append(args, "--node-name="+name)); err != nil {
		return install.Settings{}, err
	}
	c, err := flags.Resolve()
	if err != nil {
		return install.Settings{}, fmt.Errorf("%s", strings.ReplaceAll(err.Error(), dir+string(filepath.Separator), "the installed "))
	}
	if old != nil && c.Remote.Scopes()[0] == "" && !f.set.Changed("remote-namespace") {
		if !usable && s.strict {
			return install.Settings{}, fmt.Errorf("%w; give the node's --remote-namespace too, or --remote-namespace= if it has none", old.Broken)
		}
		c.Remote.Namespace, c.Remote.Namespaces = old.Config.Remote.Namespace, old.Config.Remote.Namespaces
	}
	return s.settle(c)
}

// given returns the settings on the command line, as arguments for run.
func (f *siteFlags) given() (args []string) {
	for _, name := range f.settings {
		flag := f.set.Lookup(name)
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			if values = list.GetSlice(); len(values) == 0 {
				values = []string{""}
			}
		}
		for _, value := range values {
			if flag.Changed {
				args = append(args, "--"+name+"="+value)
			}
		}
	}
	return args
}
