package cli

import (
	"slices"

	"github.com/farnode/farnode/provider/config"
)

// flagSetting is a setting that join has a flag for.
type flagSetting struct {
	flag, key string
	// rivals are keys by which a file decides the same thing in another way.
	rivals []string
}

// flagSettings lacks the remote's namespaces, which no file drops.
var flagSettings = []flagSetting{
	{flag: "pool", key: "pool"},
	{flag: "preference", key: "preference"},
	{flag: "hand-back-after", key: "handBackAfter"},
	{flag: "default-for", key: "defaultFor"},
	{flag: "outage-grace", key: "outageGrace"},
	{flag: "tls-self-signed", key: "kubeletAPI.selfSigned", rivals: []string{"kubeletAPI.certFile", "kubeletAPI.signerName"}},
	{flag: "host-service", key: "network.hostServices"},
	{flag: "inbound", key: "network.inbound"},
	{flag: "host-api", key: "network.hostAPI"},
	{flag: "relay-image", key: "network.relay.image"},
	{flag: "provision-volumes", key: "volumes.provision"},
	{flag: "log-endpoint", key: "logs.export.endpoint"},
	{flag: "enabled-plugins", key: "enabledPlugins", rivals: []string{"tasks.task-plugins.enabled-plugins"}},
	{flag: "plugin-dir", key: "pluginDirs"},
}

// inheritance lets --config replace what the last file said, and not what flags have said.
type inheritance struct {
	// stored is the installed config, if --config takes its place.
	stored *config.Config
	// fileKeys are those of flagSettings that the user's last file gave: at first the earlier one's, and then this run's.
	fileKeys []string
	// kept are the keys that were taken from stored.
	kept []string
}

// apply completes a config that the files and flags have made. given reports whether a flag was.
func (i *inheritance) apply(c *config.Config, given, inFiles func(string) bool) {
	earlier := i.fileKeys
	i.fileKeys = nil
	for _, s := range flagSettings {
		wasInFile := slices.Contains(earlier, s.key)
		switch {
		case given(s.flag):
		case !given("config") && wasInFile, given("config") && inFiles(s.key):
			i.fileKeys = append(i.fileKeys, s.key)
		case i.stored == nil || wasInFile || slices.ContainsFunc(s.rivals, inFiles):
		case c.Take(s.key, i.stored):
			i.kept = append(i.kept, s.key)
		}
	}
}
