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
		loaded, err := configFrom(t, c.file, strings.Fields(c.flags))
		network := loaded.Network
		var got string
		for _, entry := range network.HostServices {
			got += fmt.Sprintf("%s%v ", entry, entry.For)
		}
		got += fmt.Sprint("inbound=", network.Inbound)
		expectReadOrRefused(t, name, c.want, got, err)
	}
}

func TestTheHostsAPIIsOpenedOnlyToAccountsThatAreListedByName(t *testing.T) {
	list := func(entries string) string { return "network: {hostAPI: [" + entries + "]}\n" }
	const argo = "{namespace: argo, serviceAccount: workflow}"
	for name, c := range map[string]struct{ file, flags, want string }{
		"a file":               {list(argo), "", "[argo/workflow]"},
		"commented out":        {"network:\n  hostAPI:\n  # - " + argo + "\n", "", "[]"},
		"flags":                {list(argo), "--host-api=a/b,a/c --host-api=a/b", "[a/b a/c]"},
		"an empty flag clears": {list(argo), "--host-api=", "[]"},
		"a matching namespace": {list(argo) + "host: {namespaces: ['ar*']}", "", "[argo/workflow]"},
		"a selector may match": {list(argo) + "host: {namespaces: [a], namespaceSelector: {}}", "", "[argo/workflow]"},

		"twice":                 {list(argo + "," + argo), "", "network.hostAPI[1]: argo/workflow is listed twice"},
		"no account":            {list("{namespace: argo}"), "", "network.hostAPI[0] needs a namespace and a serviceAccount"},
		"a blank account":       {list("{namespace: argo, serviceAccount: }"), "", "needs a namespace and a serviceAccount"},
		"the key of a Service":  {list("{namespace: argo, name: workflow}"), "", `unknown field "name"`},
		"a pattern":             {list("{namespace: argo, serviceAccount: '*'}"), "", `"argo/*" is a pattern`},
		"a pattern in a flag":   {"", "--host-api=team-*/workflow", "is a pattern"},
		"a user's name":         {"", "--host-api=system:serviceaccount:argo:workflow", "want NAMESPACE/ACCOUNT"},
		"capitals":              {list("{namespace: argo, serviceAccount: Flow}"), "", `line 4: network.hostAPI[0].serviceAccount: "Flow"`},
		"an excluded namespace": {list(argo) + "host: {namespaces: [a]}", "", `"argo" is not in host.namespaces`},
		"one the remote lacks":  {list(argo) + "remote: {namespaces: [a]}", "", `"argo" is not in remote.namespaces`},
	} {
		loaded, err := configFrom(t, c.file, strings.Fields(c.flags))
		expectReadOrRefused(t, name, c.want, fmt.Sprint(loaded.Network.HostAPI), err)
	}
}

// expectReadOrRefused wants all of what was read, or some words of the error.
func expectReadOrRefused(t *testing.T, name, want, got string, err error) {
	t.Helper()
	refusedAsWanted := err != nil && strings.Contains(err.Error(), want)
	readAsWanted := err == nil && got == want
	if !refusedAsWanted && !readAsWanted {
		t.Errorf("%s: got %q and %v, want %q", name, got, err, want)
	}
}

func configFrom(t *testing.T, file string, args []string) (Config, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("config.yaml", []byte(header+file), 0o600); err != nil {
		t.Fatal(err)
	}
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags := AddFlags(set)
	flags.Offline = true
	if err := set.Parse(append(args, "--config=config.yaml", "--node-name=east")); err != nil {
		return Config{}, err
	}
	return flags.Config()
}
