package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/install"
)

// purpose is what a command does with a node's settings.
type purpose int

const (
	// toInspect makes do with what can be learnt of the settings.
	toInspect purpose = iota
	// toApply installs them, so they must be whole and valid.
	toApply
)

// isBroken reports whether the node is installed with a config that cannot be read.
func isBroken(installed *install.Installation) bool {
	return installed != nil && installed.ConfigErr != nil
}

// settings lays the flags over the installed config. --config replaces that config, except for its remote namespaces and what flags have set.
func (f *nodeFlags) settings(node string, installed *install.Installation, use purpose) (install.Settings, error) {
	usable := installed != nil && !isBroken(installed)
	unchanged := usable && len(f.configArgs()) == 0
	if unchanged && use == toInspect {
		return installed.Settings, nil
	}
	replacesBroken := isBroken(installed) && use == toApply
	if replacesBroken && !f.set.Changed("config") {
		return install.Settings{}, fmt.Errorf("%w; give --config, and --remote-namespace if the node has one", installed.ConfigErr)
	}

	// The directory must outlast NewSettings, which reads the plugins' files.
	dir, err := os.MkdirTemp("", "farnode-")
	if err != nil {
		return install.Settings{}, err
	}
	defer os.RemoveAll(dir)
	args := append(f.configArgs(), "--node-name="+node)
	if usable {
		file, err := f.unpack(installed, dir)
		if err != nil {
			return install.Settings{}, err
		}
		if !f.set.Changed("config") {
			args = append(args, "--config="+file)
		}
	}
	pod := f.podValues
	if installed != nil {
		pod = installed.Pod.With(pod)
	}
	resolved, err := f.resolveAsRun(args, func(pluginDir string) bool { return pod.Mounts(pluginDir) && filepath.Dir(pluginDir) != dir })
	if err != nil {
		return install.Settings{}, errors.New(strings.ReplaceAll(err.Error(), dir+string(filepath.Separator), "the installed "))
	}

	namespacesGiven := resolved.Remote.Scopes()[0] != "" || f.set.Changed("remote-namespace")
	if installed != nil && !namespacesGiven {
		if replacesBroken {
			const remedy = "give the node's --remote-namespace too, or --remote-namespace= if it has none"
			return install.Settings{}, fmt.Errorf("%w; %s", installed.ConfigErr, remedy)
		}
		resolved.Remote.Namespace = installed.Config.Remote.Namespace
		resolved.Remote.Namespaces = installed.Config.Remote.Namespaces
	}
	if use == toApply {
		return install.NewSettings(resolved)
	}
	return install.SettingsWithoutFiles(resolved), nil
}

// unpack writes the installed files into dir, and notes what a new config may inherit from them.
func (f *nodeFlags) unpack(installed *install.Installation, dir string) (file string, err error) {
	f.inheritance = inheritance{fileKeys: installed.FileKeys}
	if file, err = install.Unpack(installed.Files, dir); err != nil || !f.set.Changed("config") {
		return file, err
	}
	stored, err := config.Load(file)
	f.inheritance.stored = &stored
	return file, err
}

// resolveAsRun returns the config that run would make of args. isMounted picks the plugin directories that only the pods have.
func (f *nodeFlags) resolveAsRun(args []string, isMounted func(dir string) bool) (config.Resolved, error) {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags := config.AddFlags(set)
	flags.Compiled = f.compiled
	flags.Offline = true
	flags.Elsewhere = isMounted
	flags.Adjust = func(c *config.Config, inFiles func(string) bool) { f.inheritance.apply(c, f.set.Changed, inFiles) }
	if err := set.Parse(args); err != nil {
		return config.Resolved{}, err
	}
	return flags.Resolve()
}

// configArgs returns the config flags that were given, as arguments for run.
func (f *nodeFlags) configArgs() []string {
	var args []string
	for _, name := range f.configFlags {
		if !f.set.Changed(name) {
			continue
		}
		for _, value := range flagValues(f.set.Lookup(name).Value) {
			args = append(args, "--"+name+"="+value)
		}
	}
	return args
}

// flagValues returns what a flag must be given, one by one, to have this value again.
func flagValues(value pflag.Value) []string {
	list, isList := value.(pflag.SliceValue)
	switch {
	case !isList:
		return []string{value.String()}
	case len(list.GetSlice()) == 0:
		return []string{""}
	default:
		return list.GetSlice()
	}
}
