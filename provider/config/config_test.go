package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/farnode/farnode/provider/internal/plugins/catalog"
)

const header = "apiVersion: farnode.dev/v1alpha1\nkind: Config\nnodeName: east\n"

func parse(t *testing.T, file string, args ...string) Config {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("config.yaml", []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags := AddFlags(set)
	if err := set.Parse(append([]string{"--config=config.yaml", "--remote-kubeconfig=remote"}, args...)); err != nil {
		t.Fatal(err)
	}
	c, err := flags.Config()
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAFlagBeatsTheFileAndTheFileTheDefault(t *testing.T) {
	c := parse(t, header+"pool: 007\noutageGrace: 2h\ndefaultFor: [ray]\nremote: {namespaces: [a], finalizer: no}\n",
		"--outage-grace=5m", "--default-for=spark", "--remote-namespace=b")
	got := fmt.Sprintln(c.Pool, c.OutageGrace.Duration, c.DefaultFor, c.Remote.Namespace, c.Remote.Namespaces, c.Remote.Finalizer, c.Remote.ReadNodes)
	if want := fmt.Sprintln("007", 5*time.Minute, "[spark] b [] false true"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWhichPluginsAreEnabled(t *testing.T) {
	const flyte = `tasks:
  max-plugin-phase-versions: 1000
  task-plugins:
    enabled-plugins: [container, sidecar, " Ray ", ray, PyTorch]
    default-for-task-types: {container: container}
`
	builtin, err := catalog.Load(nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		file string
		args []string
		want string
	}{
		{"", nil, fmt.Sprint(builtin.Names(), " []")},
		{"", []string{"--enabled-plugins="}, "[] []"},
		{"enabledPlugins: []", nil, "[] []"},
		{"", []string{"--enabled-plugins=Spark, RAY,ray", "--enabled-plugins=mpi"}, "[mpi ray spark] []"},
		{flyte, nil, "[pytorch ray] [container sidecar]"},
		{flyte, []string{"--enabled-plugins=dask"}, "[dask] []"},
	} {
		config := parse(t, header+c.file, c.args...)
		if enabled, ignored, err := config.Plugins(); err != nil || fmt.Sprint(enabled, ignored) != c.want {
			t.Errorf("%q %v: got %v %v %v, want %s", c.file, c.args, enabled, ignored, err, c.want)
		}
	}
}

func TestFilesAsPeopleSaveThemReadTheSame(t *testing.T) {
	const plain = header + "capacity:\n  cpu: 8\nhost:\n  namespaces: [a]\n"
	want := parse(t, plain)
	var utf16 strings.Builder
	for _, letter := range plain {
		utf16.WriteString(string(letter) + "\x00")
	}
	for name, text := range map[string]string{
		"CRLF and a BOM":  "\uFEFF" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":          "\xff\xfe" + utf16.String(),
		"empty documents": "---\n# east\n---\n" + plain + "---\n",
		"an empty value":  plain + "remote:\n",
		"JSON with tabs": "{\n\t\"apiVersion\": \"farnode.dev/v1alpha1\", \"kind\": \"Config\", \"nodeName\": \"east\",\n" +
			"\t\"capacity\": {\"cpu\": \"8\"}, \"host\": {\"namespaces\": [\"a\"]}\n}",
	} {
		if got := parse(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestTheFirstMappingThatMatchesWins(t *testing.T) {
	m := Map{{Namespace: "team-*", Name: "spark", Remote: new("driver")}, {Namespace: "ops", Name: "*"}}
	for from, want := range map[string]string{"team-a/spark": "driver true", "ops/spark": "spark true", "other/spark": " false"} {
		namespace, name, _ := strings.Cut(from, "/")
		if remote, found := m.Lookup(namespace, name); fmt.Sprint(remote, " ", found) != want {
			t.Errorf("%s: got %q and %v, want %s", from, remote, found, want)
		}
	}
}

func TestEveryWholeConfigInTheDocsLoads(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*/*.md")
	if err != nil {
		t.Fatal(err)
	}
	var examples []string
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, found := range regexp.MustCompile("(?s)```yaml\n(apiVersion: farnode.dev/v1alpha1\nkind: Config\n.*?)```").FindAllSubmatch(text, -1) {
			examples = append(examples, string(found[1]))
		}
	}
	if len(examples) == 0 {
		t.Fatal("the docs have no config")
	}
	for _, example := range examples {
		parse(t, example, "--node-name=east")
	}
}
