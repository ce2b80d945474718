package config

import (
	"cmp"
	"fmt"
	"regexp"

	"github.com/spf13/pflag"

	"github.com/farnode/farnode/provider/internal/yamlfile"
	"github.com/farnode/farnode/provider/plugin"
)

// Flags are the flags of farnode run.
type Flags struct {
	// Compiled goes into each Config.
	Compiled []plugin.Plugin
	// Offline says that no cluster will be contacted, so that no kubeconfig is required.
	Offline bool
	// Adjust, if set, may change each Config before it is checked. inFiles reports whether the files set a key.
	Adjust func(c *Config, inFiles func(key string) bool)
	// Elsewhere, if set, picks the plugin directories that only the machine which will run the config has.
	Elsewhere func(dir string) bool

	set   *pflag.FlagSet
	files []string
}

// AddFlags defines the flags on set.
func AddFlags(set *pflag.FlagSet) *Flags {
	f := &Flags{set: set}
	defaults := Default()
	defaults.bind(set)
	set.StringArrayVar(&f.files, "config", nil, "config `file`; repeat it to layer one over another. A flag beats them all")
	return f
}

// Files returns the config files that were given.
func (f *Flags) Files() []string { return f.files }

// Config returns the defaults, overridden by the files as they are now, and then by the flags that were parsed.
func (f *Flags) Config() (Config, error) {
	resolved, err := f.Resolve()
	return resolved.Config, err
}

// Resolve is Config, with the plugin catalog against which the result was validated.
func (f *Flags) Resolve() (Resolved, error) {
	c, layers, err := load(f.files)
	if err != nil {
		return Resolved{}, err
	}
	c.Compiled = f.Compiled
	if err := f.override(&c); err != nil {
		return Resolved{}, err
	}
	if f.Adjust != nil {
		f.Adjust(&c, layers.Has)
	}
	resolved, err := c.resolveWithout(f.Elsewhere)
	if err != nil {
		return Resolved{}, err
	}
	validate := resolved.Validate
	if f.Offline {
		validate = resolved.validateOffline
	}
	return resolved, f.withPosition(validate(), layers)
}

// override sets the fields of c whose flags were given.
func (f *Flags) override(c *Config) error {
	fields := pflag.NewFlagSet("", pflag.ContinueOnError)
	c.bind(fields)
	var errs []error
	f.set.Visit(func(given *pflag.Flag) {
		if field := fields.Lookup(given.Name); field != nil {
			errs = append(errs, copyValue(field.Value, given.Value))
		}
	})
	if f.set.Changed("remote-namespace") {
		c.Remote.Namespaces = nil
	}
	if f.set.Changed("log-endpoint") && c.Logs.Export.Endpoint == "" {
		c.Logs.Export = LogExport{}
	}
	return cmp.Or(errs...)
}

func copyValue(to, from pflag.Value) error {
	if list, ok := from.(pflag.SliceValue); ok {
		// An empty list must not become nil, which stands for the default.
		return to.(pflag.SliceValue).Replace(append([]string{}, list.GetSlice()...))
	}
	return to.Set(from.String())
}

// errorSubject matches how Validate's errors begin: with a key, or with a flag and its key in brackets.
var errorSubject = regexp.MustCompile(`^(?:--(\S+) \()?([\w.\[\]]+)`)

// withPosition adds the file and line to a mistake that a file made.
func (f *Flags) withPosition(err error, layers *yamlfile.Layers[Config]) error {
	if err == nil {
		return nil
	}
	found := errorSubject.FindStringSubmatch(err.Error())
	if found == nil {
		return err
	}
	flag, key := found[1], found[2]
	if position := layers.Position(key); position != "" && !f.set.Changed(flag) {
		return fmt.Errorf("%s: %w", position, err)
	}
	return err
}

// bind defines the flags on set, with the fields of c as their variables and defaults.
func (c *Config) bind(set *pflag.FlagSet) {
	text := func(target *string, name, usage string) { set.StringVar(target, name, *target, usage) }
	api := &c.KubeletAPI
	text(&c.NodeName, "node-name", "`name` of the virtual node (required)")
	text(&c.Remote.Kubeconfig, "remote-kubeconfig", "kubeconfig `file` of the remote (required)")
	text(&c.Host.Kubeconfig, "kubeconfig", "kubeconfig `file` of the host (default: in-cluster, then kubectl's rules)")
	text(&c.Remote.Namespace, "remote-namespace", "put everything in this remote `namespace` (default: the same name as on the host)")
	text(&c.Pool, "pool", "`name` of the pool that the node belongs to")
	set.IntVar(&c.Preference, "preference", c.Preference, "`rank` in the pool: of the members that have room, a higher one is tried first")
	set.DurationVar(&c.HandBackAfter.Duration, "hand-back-after", c.HandBackAfter.Duration,
		"how long a pool's pod may wait unscheduled here while another member has room")
	set.StringSliceVar(&c.EnabledPlugins, "enabled-plugins", c.EnabledPlugins, "`plugins` that are on (default: all that are present)")
	set.StringArrayVar(&c.PluginDirs, "plugin-dir", c.PluginDirs, "`directory` of kind definitions and runtime plugins; may be repeated")
	set.StringSliceVar(&c.DefaultFor, "default-for", c.DefaultFor, "take every object of these `plugins` that selects no cluster")
	set.DurationVar(&c.OutageGrace.Duration, "outage-grace", c.OutageGrace.Duration, "how long running work outlasts an outage")
	set.Var((*hostServicesFlag)(&c.Network.HostServices), "host-service",
		"let forwarded pods, and so the remote's owner, reach the host's Services `NAMESPACE/PATTERN`; may be repeated")
	set.BoolVar(&c.Network.Inbound, "inbound", c.Network.Inbound, "let the host's Services reach forwarded pods")
	set.Var((*hostAPIFlag)(&c.Network.HostAPI), "host-api",
		"let the pods of the host's `NAMESPACE/ACCOUNT`, and so the remote's owner, use the host's API as that account; may be repeated")
	text(&c.Network.Relay.Image, "relay-image", "`image` of the relays on the remote (default: that of farnode's own pod)")
	set.BoolVar(&c.Volumes.Provision, "provision-volumes", c.Volumes.Provision, "give the claims that workloads use a twin on the remote")
	text(&c.Logs.Keep.Dir, "log-keep-dir", "`directory` on a volume, where workloads' logs are kept from their start (default: scratch space)")
	text(&c.Logs.Export.Endpoint, "log-endpoint", "send workloads' logs to the OTLP receiver at this `URL`")
	text(&api.Address, "address",
		"`IP` at which the host's API server reaches farnode (default: $POD_IP, then the local address that leads to the host)")
	set.IntVar(&api.Port, "port", api.Port, "port of the kubelet API")
	text(&api.CertFile, "tls-cert-file", "serving certificate `file` (default: request one from the host)")
	text(&api.KeyFile, "tls-key-file", "key `file` of the serving certificate")
	set.BoolVar(&api.SelfSigned, "tls-self-signed", api.SelfSigned, "sign the serving certificate with its own key")
	text(&api.ClientCAFile, "client-ca-file", "CA `file` for clients of the kubelet API (default: the host's client CA)")
	text(&c.MetricsAddress, "metrics-address", "`address` of /metrics, /healthz and /readyz; empty for none")
	set.BoolVar(&c.Profiling, "profiling", c.Profiling, "serve /debug/pprof/ at the metrics address, with no authentication")
}
