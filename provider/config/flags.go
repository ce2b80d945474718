package config

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/farnode/farnode/provider/internal/yamlfile"
)

// Flags are the flags of farnode run.
type Flags struct {
	set  *pflag.FlagSet
	file string
}

// AddFlags defines the flags on set.
func AddFlags(set *pflag.FlagSet) *Flags {
	f := &Flags{set: set}
	defaults := Default()
	defaults.bind(set)
	set.StringVar(&f.file, "config", "", "config `file`; a flag beats the file")
	return f
}

// Config returns the defaults, overridden by the file and then by the flags that were parsed.
func (f *Flags) Config() (Config, error) {
	c := Default()
	var err error
	if f.file != "" {
		if c, err = Load(f.file); err != nil {
			return Config{}, err
		}
	}
	onConfig := pflag.NewFlagSet("", pflag.ContinueOnError)
	c.bind(onConfig)
	f.set.Visit(func(given *pflag.Flag) {
		target := onConfig.Lookup(given.Name)
		if target == nil || err != nil {
			return
		}
		if list, ok := given.Value.(pflag.SliceValue); ok {
			err = target.Value.(pflag.SliceValue).Replace(append([]string{}, list.GetSlice()...))
		} else {
			err = target.Value.Set(given.Value.String())
		}
	})
	if err != nil {
		return Config{}, err
	}
	if f.set.Changed("remote-namespace") {
		c.Remote.Namespaces = nil
	}
	return c, c.Validate()
}

func (c *Config) bind(set *pflag.FlagSet) {
	text := func(target *string, name, usage string) { set.StringVar(target, name, *target, usage) }
	api := &c.KubeletAPI
	text(&c.NodeName, "node-name", "`name` of the virtual node (required)")
	text(&c.Remote.Kubeconfig, "remote-kubeconfig", "kubeconfig `file` of the remote (required)")
	text(&c.Host.Kubeconfig, "kubeconfig", "kubeconfig `file` of the host (default: in-cluster, then kubectl's rules)")
	text(&c.Remote.Namespace, "remote-namespace", "put everything in this remote `namespace` (default: the same name as on the host)")
	text(&c.Pool, "pool", "`name` of the pool that the node belongs to")
	set.StringSliceVar(&c.EnabledPlugins, "enabled-plugins", c.EnabledPlugins, "`plugins` whose kinds are watched (default: all built-in ones)")
	set.StringSliceVar(&c.DefaultFor, "default-for", c.DefaultFor, "take every object of these `plugins` that selects no cluster")
	set.DurationVar(&c.OutageGrace.Duration, "outage-grace", c.OutageGrace.Duration, "how long running work outlasts an outage")
	text(&api.Address, "address", "`IP` at which the host's API server reaches farnode (default: $POD_IP, then the local address that leads to the host)")
	set.IntVar(&api.Port, "port", api.Port, "port of the kubelet API")
	text(&api.CertFile, "tls-cert-file", "serving certificate `file` (default: request one from the host)")
	text(&api.KeyFile, "tls-key-file", "key `file` of the serving certificate")
	set.BoolVar(&api.SelfSigned, "tls-self-signed", api.SelfSigned, "sign the serving certificate with its own key")
	text(&api.ClientCAFile, "client-ca-file", "CA `file` for clients of the kubelet API (default: the host's client CA)")
	text(&c.MetricsAddress, "metrics-address", "`address` of /metrics, /healthz and /readyz; empty for none")
}

// Load reads a config file over the defaults. Files that it names are relative to it.
func Load(file string) (Config, error) {
	data, err := os.ReadFile(filepath.Clean(file))
	if err != nil {
		return Config{}, fmt.Errorf("cannot read the config: %w", err)
	}
	c := Default()
	c.APIVersion, c.Kind = "", ""
	if err := yamlfile.Decode(file, data, &c); err != nil {
		return Config{}, err
	}
	if c.APIVersion != APIVersion || c.Kind != Kind {
		return Config{}, fmt.Errorf("%s: want apiVersion: %s and kind: %s, not %q and %q", file, APIVersion, Kind, c.APIVersion, c.Kind)
	}
	api := &c.KubeletAPI
	for _, path := range []*string{&c.Host.Kubeconfig, &c.Remote.Kubeconfig, &api.CertFile, &api.KeyFile, &api.ClientCAFile} {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(filepath.Dir(file), *path)
		}
	}
	return c, nil
}
