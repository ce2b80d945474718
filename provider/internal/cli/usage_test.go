package cli

import (
	"strings"
	"testing"
)

func TestAMistakenCommandLineFailsAndSaysWhatWasMeant(t *testing.T) {
	for args, want := range map[string]string{
		"rum --node-name east":  `unknown command "rum"; did you mean "run"?`,
		"rum --help":            `unknown command "rum"`,
		"--context host statsu": `unknown command "statsu"; did you mean "status"?`,
		"help rum":              `unknown command "rum"`,
		"plugin":                "no command given; choose from check, install, list, search, or see farnode plugin --help",
		"plugin lst":            `did you mean "list"?`,
		"help plugin lst":       `did you mean "list"?`,
		"plugin list --confg a": `did you mean "--config"?`,
		"version now":           `unexpected argument "now"; see farnode version --help`,
	} {
		farnode(t, args).mustFail(t, want)
	}
}

func TestEveryWayToAskForHelpOrTheVersionAgrees(t *testing.T) {
	for _, same := range [][]string{
		{"--help", "-h", "help"},
		{"plugin --help", "plugin help", "help plugin"},
		{"plugin check -h", "plugin help check", "help plugin check"},
		{"version", "--version"},
	} {
		want := farnode(t, same[0])
		want.mustHold(t, "farnode")
		for _, args := range same[1:] {
			if got := farnode(t, args); got != want {
				t.Errorf("farnode %s gives %+v, but farnode %s gives %+v", args, got, same[0], want)
			}
		}
	}
}

func TestEachShellGetsAScriptThatAsksFarnode(t *testing.T) {
	for shell, start := range map[string]string{
		"bash":       "# bash completion V2 for farnode",
		"zsh":        "#compdef farnode",
		"fish":       "# fish completion for farnode",
		"powershell": "# powershell completion for farnode",
	} {
		if got := farnode(t, "completion "+shell); !strings.HasPrefix(got.out, start) || !strings.Contains(got.out, "__complete") {
			t.Errorf("the script for %s starts with %.60q; %s", shell, got.out, got.errs)
		}
	}
}
