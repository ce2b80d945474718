package config

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestTheNetworkIsOpenedOnlyAsFarAsTheFileAndTheFlagsSay(t *testing.T) {
	const minio = "network:\n  hostServices:\n  - namespace: flyte\n    name: minio\n"
	for name, c := range map[string]struct{ file, flags, want string }{
		"a limit":               {minio + "    for: [vision]\n", "", "flyte/minio[vision] inbound=false"},
		"a limit commented out": {minio + "    for:\n    # - vision\n", "", "config.yaml: line 8: network.hostServices[0].for has no value"},
		"a limit that is null":  {minio + "    for: null\n", "", "config.yaml: line 8: network.hostServices[0].for is empty"},
		"an empty limit":        {minio + "    for: []\n", "", "network.hostServices[0].for is empty"},
		"a misspelt limit":      {minio + "    fro: [vision]\n", "", `unknown field "fro"`},
		"a limit as an entry":   {minio + "  - for: [vision]\n", "", "network.hostServices[1] needs a namespace and a name"},
		"two names in one":      {"network: {hostServices: [{namespace: a, name: 'b, c'}]}", "", "matches no Service"},
		"flags":                 {"", "--host-service=a/b* --host-service=c/d,c/e --inbound", "a/b*[] c/d[] c/e[] inbound=true"},
		"a flag replaces":       {minio, "--host-service=a/b", "a/b[] inbound=false"},
		"an empty flag clears":  {minio + "  inbound: true\n", "--host-service= --inbound=false", "inbound=false"},
		"a flag keeps a limit": {
			minio + "    for: [vision]\n", "--host-service=a/b,flyte/minio,a/b", "a/b[] flyte/minio[vision] inbound=false",
		},
		"a flag with no namespace": {"", "--host-service=minio.flyte", "want NAMESPACE/PATTERN"},
		"a flag with a port":       {"", "--host-service=flyte/minio:9000", "with no domain or port"},
	} {
		network, err := networkFrom(t, c.file, strings.Fields(c.flags))
		var got string
		for _, entry := range network.HostServices {
			got += fmt.Sprintf("%s%v ", entry, entry.For)
		}
		got += fmt.Sprint("inbound=", network.Inbound)
		refusedAsWanted := err != nil && strings.Contains(err.Error(), c.want)
		readAsWanted := err == nil && got == c.want
		if !refusedAsWanted && !readAsWanted {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, c.want)
		}
	}
}

func networkFrom(t *testing.T, file string, args []string) (Network, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("config.yaml", []byte(header+file), 0o600); err != nil {
		t.Fatal(err)
	}
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags := AddFlags(set)
	flags.Offline = true
	if err := set.Parse(append(args, "--config=config.yaml")); err != nil {
		return Network{}, err
	}
	c, err := flags.Config()
	return c.Network, err
}
