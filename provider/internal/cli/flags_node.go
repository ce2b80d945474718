package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/plugin"
)

// nodeFlags are the flags of the commands that act on one node: join, doctor and leave.
type nodeFlags struct {
	*kubectlFlags
	set      *pflag.FlagSet
	compiled []plugin.Plugin

	remoteContext    string
	remoteKubeconfig string
	remoteAccount    string
	remoteServer     string
	// configFlags name the flags that the command shares with run.
	configFlags []string
	// podValues are those that join was given.
	podValues   install.PodValues
	inheritance inheritance
}

func addNodeFlags(set *pflag.FlagSet, compiled []plugin.Plugin, moreConfigFlags ...string) *nodeFlags {
	f := &nodeFlags{set: set, compiled: compiled}
	f.configFlags = append([]string{"remote-namespace", "config", "enabled-plugins", "plugin-dir"}, moreConfigFlags...)
	set.StringVar(&f.remoteContext, "remote-context", "", "your kubeconfig's `context` for the remote (default: the one that join used)")
	set.StringVar(&f.remoteKubeconfig, "remote-kubeconfig", "", "kubeconfig `file` for farnode itself, as the remote's owner handed it over")
	runFlags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(runFlags)
	for _, name := range f.configFlags {
		set.AddFlag(runFlags.Lookup(name))
	}
	set.StringVar(&f.remoteAccount, "remote-account", "", "`name` of farnode's service account on the remote (default: remote-farnode-NAME)")
	f.kubectlFlags = addKubectlFlags(set)
	return f
}

func (f *nodeFlags) validateNames(node string) error {
	switch {
	case node == "":
		return fmt.Errorf("give the node's name, as in: farnode %s east", f.set.Name())
	case len(validation.IsDNS1123Subdomain(node)) > 0 || len(validation.IsValidLabelValue(node)) > 0:
		return fmt.Errorf("%q cannot name a node; use up to 63 lower-case letters, digits, dashes and dots", node)
	case f.namespace != "" && len(validation.IsDNS1123Label(f.namespace)) > 0:
		return fmt.Errorf("--namespace: %q cannot name a namespace", f.namespace)
	case f.remoteAccount != "" && len(validation.IsDNS1123Subdomain(f.remoteAccount)) > 0:
		return fmt.Errorf("--remote-account: %q cannot name a service account", f.remoteAccount)
	}
	return nil
}

// offlineTarget describes the node from the flags alone, without asking the host what is installed.
func (f *nodeFlags) offlineTarget(node string) (*install.Target, error) {
	if err := f.validateNames(node); err != nil {
		return nil, err
	}
	settings, err := f.settings(node, nil, toApply)
	if err != nil {
		return nil, err
	}
	target := &install.Target{Owner: marks.Owner{Node: node}, Timeout: f.timeout}
	target.Namespace = cmp.Or(f.namespace, install.DefaultNamespace)
	target.Settings = settings
	target.Choices = install.DefaultChoices()
	target.RemoteAccount = f.remoteAccount
	target.RemoteServer = f.remoteServer
	return target, nil
}

// onlineTarget finds the node on the host, and lays the flags over what is installed.
func (f *nodeFlags) onlineTarget(ctx context.Context, node string, use purpose, warnings io.Writer) (*install.Target, error) {
	if err := f.validateNames(node); err != nil {
		return nil, err
	}
	target := &install.Target{Timeout: f.timeout, Plan: install.Plan{Choices: install.DefaultChoices()}}
	if err := f.readRemoteCredentials(target); err != nil {
		return nil, err
	}
	if err := f.findInstallation(ctx, target, node); err != nil {
		return nil, err
	}
	f.overrideRemote(target)
	settings, err := f.settings(node, target.Installed, use)
	if err != nil {
		return nil, err
	}
	target.Settings, target.FileKeys = settings, f.inheritance.fileKeys
	target.ConfigUnknown = isBroken(target.Installed) && len(f.configArgs()) == 0

	if target.UserCredentials != nil {
		target.RemoteContext = f.remoteContext
	} else if err := f.useJoinContext(ctx, target); err != nil {
		_, _ = fmt.Fprintf(warnings, "not using the context %q, with which the node was joined: %v\n", target.RemoteContext, err)
	}
	return target, nil
}

// readRemoteCredentials takes --remote-context as a context of --remote-kubeconfig, if both are given.
func (f *nodeFlags) readRemoteCredentials(target *install.Target) (err error) {
	switch {
	case f.remoteKubeconfig != "":
		target.GivenKubeconfig, err = install.ReadKubeconfig(f.remoteKubeconfig, f.remoteContext, f.remoteServer)
	case f.remoteContext != "":
		target.UserCredentials, err = f.credentials(f.remoteContext)
	}
	return err
}

func (f *nodeFlags) findInstallation(ctx context.Context, target *install.Target, node string) (err error) {
	if target.Host, err = f.host(); err != nil {
		return err
	}
	if target.Owner, err = install.Owner(ctx, target.Host, node); err != nil {
		return err
	}
	if target.Namespace, err = install.NamespaceOf(ctx, target.Host, f.namespace, node); err != nil {
		return err
	}
	if target.Installed, err = install.Find(ctx, target.Host, target.Namespace, node, f.compiled); err != nil {
		return err
	}
	if target.Installed != nil {
		target.Choices = target.Installed.Choices
	}
	return nil
}

// overrideRemote drops the recorded context and URL when other credentials are given, since those may lead elsewhere.
func (f *nodeFlags) overrideRemote(target *install.Target) {
	otherContext := target.UserCredentials != nil && f.remoteContext != target.RemoteContext
	if target.GivenKubeconfig != nil || otherContext {
		target.RemoteContext, target.RemoteServer = "", ""
	}
	target.RemoteAccount = cmp.Or(f.remoteAccount, target.RemoteAccount)
	target.RemoteServer = cmp.Or(f.remoteServer, target.RemoteServer)
}

// useJoinContext takes the user's credentials from the context that join recorded, if the kubeconfig has it.
func (f *nodeFlags) useJoinContext(ctx context.Context, target *install.Target) error {
	if !slices.Contains(f.contexts(), target.RemoteContext) {
		return nil
	}
	credentials, err := f.credentials(target.RemoteContext)
	if err != nil {
		return err
	}
	return target.UseIfSameRemote(ctx, credentials)
}
