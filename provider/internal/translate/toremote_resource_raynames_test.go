package translate

import (
	"testing"

	"github.com/farnode/farnode/provider/config"
)

func TestWhatKubeRayFindsByAClustersNameIsNeverAnotherTenants(t *testing.T) {
	const (
		rocks, token    = "gcsFaultToleranceOptions: {backend: rocksdb", "authOptions: {mode: token"
		provision, lone = "volumes: {provision: true}", "host: {namespaces: [team]}"
	)
	for _, c := range []struct{ plugin, config, spec, want string }{
		{"raycluster", "", rocks + "}", "without spec.gcsFaultToleranceOptions.storage.claimName: the operator would make disks"},
		{"raycluster", lone, rocks + ", storage: {size: 10Ti}}", "volumes.provision"},
		{"raycluster", provision, rocks + "}", "even another tenant's"},
		{"raycluster", provision + ", " + lone, rocks + "}", ""},
		{"raycluster", "mappings: {claims: [{name: own}]}", rocks + ", storage: {claimName: own}}", ""},
		{"raycluster", "", "gcsFaultToleranceOptions: {backend: redis}", ""},
		{"rayservice", "", "rayClusterConfig: {" + rocks + "}}", "volumes.provision"},
		{"raycronjob", "", "jobTemplate: {spec: {rayClusterSpec: {" + rocks + "}}}}", "volumes.provision"},
		{"ray", "mappings: {claims: [{name: own}]}", "rayClusterSpec: {" + rocks + ", storage: {claimName: own}}}", ""},

		{"raycluster", "", token + "}", "without spec.authOptions.secretName or spec.authOptions.enableK8sTokenAuth"},
		{"raycluster", "", token + ", secretName: '', enableK8sTokenAuth: false}", "let host.namespaces name one"},
		{"raycluster", lone, token + "}", ""},
		{"raycluster", "", token + ", secretName: own}", ""},
		{"raycluster", "", token + ", enableK8sTokenAuth: true}", ""},
		{"raycluster", "", "authOptions: {mode: disabled}", ""},
		{"ray", "", "rayClusterSpec: {" + token + "}}", ""},
	} {
		job, r := payloadWith(t, "{"+c.spec+"}"), rulesFrom(t, c.config)
		given := fromYAML[config.Config](t, "{"+c.config+"}")
		r.Config.Volumes, r.Config.Host = given.Volumes, given.Host
		_, err := r.Resource(builtinKind(c.plugin), job, job)
		checkRefusal(t, c.plugin+" "+c.spec+" under "+c.config, err, c.want)
	}
}
