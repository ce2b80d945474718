package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestValidateNamesTheKeyThatIsWrong(t *testing.T) {
	file := filepath.Join(t.TempDir(), "config.yaml")
	for text, want := range map[string]string{
		"nodeLabels: {farnode.dev/cluster: a}":                      `nodeLabels: farnode sets "farnode.dev/cluster" itself`,
		"capacity: {cpu: -1}":                                       "capacity.cpu is negative",
		"host: {qps: 0}":                                            "host.qps must be above zero",
		"kubeletAPI: {address: 0.0.0.0}":                            "is not an IP address that the host could reach",
		"networkPolicies: {operators: [{podLabels: {a: b}}]}":       "networkPolicies.operators[0].namespace",
		"networkPolicies: {sharedCIDRs: [10.0.0.1]}":                "is not a range",
		"onLost: Retry":                                             "choose Fail or Delete",
		"allow: {capabilities: [CAP_IPC_LOCK]}":                     `"CAP_IPC_LOCK" is not a name such as IPC_LOCK`,
		"allow: {volumeDrivers: [csi]}":                             "name the CSI driver itself",
		"allow: {unknownFields: [spec.logs]}":                       `allow.unknownFields: "spec.logs" is not a kind and a path`,
		"allow: {unknownFields: ['Toy.spec.a[].b']}":                "a path without []",
		"allow: {volumeDrivers: ['[']}":                             `allow.volumeDrivers: "[" is not a pattern`,
		"routes: [{plugins: []}]":                                   "routes[0] names no plugins",
		`mappings: {secrets: [{name: a, remote: ""}]}`:              "mappings.secrets[0].remote",
		`mappings: {objects: [{name: a}]}`:                          "mappings.objects[0] has no kind",
		`mappings: {objects: [{kind: A, name: a, remote: ""}]}`:     "mappings.objects[0].remote",
		`mappings: {schedulers: [{name: a, remote: "b c"}]}`:        "mappings.schedulers[0].remote",
		`mappings: {networks: [{name: a, remote: "b,c"}]}`:          "mappings.networks[0].remote",
		"rewrites: {images: [{from: 'https://a', to: b}]}":          "rewrites.images[0].from",
		"rewrites: {addresses: [{from: a, to: b c}]}":               "want one word",
		"rewrites: {nodeLabels: [{from: farnode.dev/pool}]}":        "never reach the remote",
		"overlays: [{name: a, target: {kind: RayJab}}]":             `overlays[0].target.kind: unknown kind "RayJab"`,
		"overlays: [{name: a, target: {plugin: ray, kind: Pod}}]":   `overlays[0].target: plugin "ray" has no kind "Pod"`,
		"overlays: [{name: a, patch: {spec: {}}}]":                  "no spec fits every kind",
		"overlays: [{name: a, target: {kind: Pod}, patch: {b: 1}}]": `unknown field "b"`,
	} {
		if err := os.WriteFile(file, []byte(header+text), 0o600); err != nil {
			t.Fatal(err)
		}
		c, err := Load(file)
		if err != nil {
			t.Fatal(err)
		}
		c.Remote.Kubeconfig = "remote"
		if err := c.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
