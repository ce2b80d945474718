package cli

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/farnode/farnode/provider/internal/admin/install"
)

func parseNodeFlags(t *testing.T, args string) *nodeFlags {
	t.Helper()
	set := pflag.NewFlagSet("join", pflag.ContinueOnError)
	f := addNodeFlags(set, nil, "pool", "preference", "hand-back-after", "host-service", "inbound")
	if err := set.Parse(strings.Fields(args)); err != nil {
		t.Fatal(err)
	}
	return f
}

func TestFlagsAreLaidOverTheInstalledConfig(t *testing.T) {
	inNewDir(t, map[string]string{"new.yaml": configHeader})
	settings, err := parseNodeFlags(t, "--pool=old --remote-namespace=ml").settings("east", nil, toApply)
	if err != nil {
		t.Fatal(err)
	}
	installed := &install.Installation{}
	installed.Settings = settings
	broken := &install.Installation{ConfigErr: errors.New("broken")}
	for _, c := range []struct {
		name      string
		installed *install.Installation
		use       purpose
		args      string
		want      string
	}{
		{"an upgrade keeps everything", installed, toApply, "", "pool=old namespace=ml"},
		{"a flag changes one setting", installed, toApply, "--pool=new", "pool=new namespace=ml"},
		{"a new config keeps what flags have set", installed, toApply, "--config=new.yaml", "pool=old namespace=ml"},
		{"an empty flag clears the namespace", installed, toApply, "--remote-namespace=", "pool=old namespace="},
		{"a broken config can be inspected", broken, toInspect, "--remote-namespace=a", "pool= namespace=a"},
		{"a broken config must be replaced", broken, toApply, "", "broken; give --config, and --remote-namespace if the node has one"},
		{"its namespace is not guessed", broken, toApply, "--config=new.yaml",
			"broken; give the node's --remote-namespace too, or --remote-namespace= if it has none"},
		{"both replace it", broken, toApply, "--config=new.yaml --remote-namespace=a", "pool= namespace=a"},
	} {
		settings, err := parseNodeFlags(t, c.args).settings("east", c.installed, c.use)
		got := fmt.Sprintf("pool=%s namespace=%s", settings.Config.Pool, settings.Config.Remote.Namespace)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAnUpgradeKeepsTheNetworkUnlessAFlagChangesIt(t *testing.T) {
	settings, err := parseNodeFlags(t, "--host-service=flyte/minio* --host-service=a/b --inbound").settings("east", nil, toApply)
	if err != nil {
		t.Fatal(err)
	}
	installed := &install.Installation{}
	installed.Settings = settings
	for args, want := range map[string]string{
		"--pool=new":         "[flyte/minio* a/b] true",
		"--host-service=c/d": "[c/d] true",
		"--host-service=":    "[] true",
		"--inbound=false":    "[flyte/minio* a/b] false",
	} {
		settings, err := parseNodeFlags(t, args).settings("east", installed, toApply)
		if got := fmt.Sprint(settings.Config.Network.HostServices, settings.Config.Network.Inbound); err != nil || got != want {
			t.Errorf("%s: got %s and %v, want %s", args, got, err, want)
		}
	}
}

func TestAnUpgradeKeepsAMembersSettingsUnlessAFlagChangesThem(t *testing.T) {
	settings, err := parseNodeFlags(t, "--pool=gpu --preference=-5 --hand-back-after=2m").settings("east", nil, toApply)
	if err != nil {
		t.Fatal(err)
	}
	installed := &install.Installation{}
	installed.Settings = settings
	for args, want := range map[string]string{
		"":                      "-5 2m0s",
		"--preference=0":        "0 2m0s",
		"--hand-back-after=30s": "-5 30s",
	} {
		settings, err := parseNodeFlags(t, args).settings("east", installed, toApply)
		if got := fmt.Sprint(settings.Config.Preference, settings.Config.HandBackAfter.Duration); err != nil || got != want {
			t.Errorf("%q: got %s and %v, want %s", args, got, err, want)
		}
	}
}

func TestANewConfigDropsOnlyWhatTheLastFileSaid(t *testing.T) {
	inNewDir(t, map[string]string{
		"empty": configHeader, "pool": configHeader + "pool: filed", "none": configHeader + `pool: ""`,
		"flyte": configHeader + "tasks: {task-plugins: {enabled-plugins: [spark]}}",
	})
	for joins, want := range map[string]string{
		"--pool=gpu; --config=empty":                     "gpu []",
		"--pool=gpu; --config=empty; --config=empty":     "gpu []",
		"--pool=gpu; --config=pool":                      "filed []",
		"--pool=gpu; --config=none":                      " []",
		"--config=pool; --config=empty":                  " []",
		"--config=pool; --inbound; --config=empty":       " []",
		"--config=pool; --pool=gpu; --config=empty":      "gpu []",
		"--enabled-plugins=ray; --config=empty":          " [ray]",
		"--enabled-plugins=ray --pool=a; --config=flyte": "a []",
	} {
		var installed *install.Installation
		for args := range strings.SplitSeq(joins, ";") {
			flags := parseNodeFlags(t, args)
			settings, err := flags.settings("east", installed, toApply)
			if err != nil {
				t.Fatal(joins, err)
			}
			installed = &install.Installation{}
			installed.Settings, installed.FileKeys = settings, flags.inheritance.fileKeys
		}
		if got := fmt.Sprint(installed.Config.Pool, " ", installed.Config.EnabledPlugins); got != want {
			t.Errorf("%s: got %q, want %q", joins, got, want)
		}
	}
}
