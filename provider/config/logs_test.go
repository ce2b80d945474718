package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheSettingsForLogsAreReadOrRefused(t *testing.T) {
	keep := func(fields string) string { return "logs: {keep: {" + fields + "}}" }
	const export = "logs: {export: {endpoint: 'http://a:4318', headersSecret: a}}"
	for name, c := range map[string]struct{ file, flags, want string }{
		"the defaults":         {"logs:\n  keep:\n", "", "[] 4Mi 1Gi []"},
		"sizes":                {keep("dir: /logs, perContainer: 4M, total: 2000000000"), "", "[/logs] 4M 2G []"},
		"flags":                {export, "--log-keep-dir=/a --log-endpoint=http://b:4318", "[/a] 4Mi 1Gi [http://b:4318]"},
		"an empty flag clears": {export, "--log-endpoint=", "[] 4Mi 1Gi []"},

		"megabytes as people write them": {keep("perContainer: 4MB"), "", `line 4: logs.keep.perContainer: "4MB" is not an amount`},
		"thousandths":                    {keep("perContainer: 4m"), "", "line 4: logs.keep.perContainer is 4m; want a size from 64Ki"},
		"no unit":                        {keep("total: 100"), "", "logs.keep.total is 100; want a size"},
		"zero":                           {keep("total: 0"), "", "logs.keep.total is 0; want a size"},
		"negative":                       {keep("perContainer: -1Mi"), "", "logs.keep.perContainer is -1Mi; want a size"},
		"more than 64 bits hold":         {keep("total: 100E"), "", "logs.keep.total is 100E; want a size"},
		"one above all":                  {keep("total: 1Mi"), "", "logs.keep.perContainer is 4Mi, which is above logs.keep.total, 1Mi"},
		"a blank directory":              {keep("dir: "), "", "logs.keep.dir has no value"},
		"a blank endpoint":               {"logs: {export: {endpoint: }}", "", "logs.export.endpoint has no value"},
		"negative followers":             {"logs: {followersPerNode: -1}", "", "logs.followersPerNode is negative"},
		"an endpoint with no scheme":     {"", "--log-endpoint=collector:4317", "is not a URL"},
	} {
		loaded, err := configFrom(t, c.file, strings.Fields(c.flags))
		logs := loaded.Logs
		got := fmt.Sprintf("[%s] %s %s [%s]", logs.Keep.Dir, &logs.Keep.PerContainer, &logs.Keep.Total, logs.Export.Endpoint)
		expectReadOrRefused(t, name, c.want, got, err)
	}
}

func TestTheDirectoryForLogsIsRelativeToItsFile(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "config.yaml")
	if err := os.WriteFile(file, []byte(header+"logs: {keep: {dir: kept}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	if c, err := Load(file); err != nil || c.Logs.Keep.Dir != filepath.Join(dir, "kept") {
		t.Errorf("got %q and %v", c.Logs.Keep.Dir, err)
	}
}
