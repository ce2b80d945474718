package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/farnode/farnode/test/sandbox"
)

// doctorFlags have doctor judge a config, for the host namespace and a new remote one, with no right on the remote but the shipped Role's.
func (r *rig) doctorFlags(config string) []string {
	r.Helper()
	r.remoteNamespace = sandbox.Namespace(r, r.remote)
	r.remoteUser = r.remote.ServiceAccount(r, r.remoteNamespace, "farnode", box.RemoteRules(r)...)
	file := filepath.Join(r.TempDir(), "config.yaml")
	r.must(os.WriteFile(file, []byte(configHeader+"host: {namespaces: ["+r.namespace+"]}\n"+config), 0o600))
	return []string{"--config", file, "--enabled-plugins", "", "--remote-namespace", r.remoteNamespace, "--remote-kubeconfig", r.remoteUser.Kubeconfig}
}

func TestDoctorFailsWhenOrdinaryWorkCannotRun(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{})
	const noPods = `{apiVersion: v1, kind: ResourceQuota, metadata: {name: share}, spec: {hard: {pods: "0"}}}`
	for name, c := range map[string]struct{ config, onRemote, check, result, words string }{
		"a quota of no pods": {"", noPods, "dry run", "FAIL", "exceeded quota"},
		"a LimitRange that takes only large pods": {
			"", "{apiVersion: v1, kind: LimitRange, metadata: {name: large}, spec: {limits: [{type: Container, min: {cpu: 500m}}]}}", "dry run", "ok", "",
		},
		"an overlay that the remote refuses": {
			"overlays: [{name: o, target: {podSpecs: true}, patch: {dnsPolicy: Sometimes}}]", "", "dry run", "FAIL", "dnsPolicy",
		},
		"a default account that is missing": {"mappings: {defaultServiceAccount: gone}", "", "dry run", "FAIL", `"gone" not found`},
		"a mapped account that is missing": {
			"mappings: {serviceAccounts: [{name: train, remote: gone}]}", "", "mappings", "FAIL", `ServiceAccount "gone"`,
		},
		"a PriorityClass that is missing": {"mappings: {priorityClasses: [{name: gone}]}", "", "mappings", "FAIL", `PriorityClass "gone"`},
		"a RuntimeClass that is missing":  {"mappings: {runtimeClasses: [{name: gone}]}", "", "mappings", "FAIL", `RuntimeClass "gone"`},
		"an overlay's pull secret that is missing": {
			"overlays: [{name: o, target: {plugin: ray, podSpecs: true}, patch: {imagePullSecrets: [{name: gone}]}}]", "",
			"mappings", "FAIL", `Secret "gone" (overlay "o")`,
		},
		"a StorageClass that may not be read": {"mappings: {storageClasses: [{name: fast}]}", "", "mappings", "warn", "could not tell"},
		"targets that exist": {
			"mappings: {serviceAccounts: [{name: a, remote: default}], priorityClasses: [{name: b, remote: system-cluster-critical}]}", "",
			"mappings", "ok", "ServiceAccount default, PriorityClass system-cluster-critical",
		},
	} {
		r.run(name, func(r *rig) {
			flags := r.doctorFlags(c.config)
			if c.onRemote != "" {
				r.remote.Apply(r, r.remoteNamespace, c.onRemote)
			}
			r.shell().awaitFinding(c.check, c.result, c.words, flags...)
			r.equal("pods that doctor has made", r.remoteKubectl("get", "pods", "-o", "name"), "")
		})
	}
	r.run("a claim that is missing", func(r *rig) {
		flags, sh := r.doctorFlags("mappings: {claims: [{name: data, remote: gone}]}"), r.shell()
		sh.awaitFinding("mappings", "warn", `could not tell whether the remote has the PersistentVolumeClaim "gone"`, flags...)
		r.remote.Apply(r, "", sh.awaitFinding("remote rights", "warn", "get persistentvolumeclaims", flags...).YAML)
		sh.awaitFinding("mappings", "FAIL", `lacks the PersistentVolumeClaim "gone"`, flags...)
	})
	r.run("a namespace that may not use the node", func(r *rig) {
		r.shell().awaitFinding("dry run", "FAIL", "may not use node", slices.Concat(r.doctorFlags(""), []string{"--probe-namespace=default"})...)
	})
}
