//go:build slow

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

func TestJoinStopsWithTheCauseWhenTheNewStateCannotCome(t *testing.T) {
	parallel(t)
	for name, test := range map[string]func(joinedRig){
		"credentials that the pods cannot use": func(r joinedRig) {
			before := r.replicas()
			r.checkJoinStops("cannot use the new credentials", "--remote-server", r.remote.Server+"/nowhere")
			r.equal("farnode's pods", r.replicas(), before)
		},
		"pods that cannot start": func(r joinedRig) {
			r.checkJoinStops("cannot pull the image", "--image=sandbox.local/absent:1")
			r.checkJoinStops("Insufficient cpu", "--image", sandbox.RelayImage, "--requests=cpu=1000")
		},
		"a missing volume": func(r joinedRig) {
			r.checkJoinStops(`secret "absent" not found`, "--pod-values",
				r.writeFile("{extraVolumes: [{name: a, secret: {secretName: absent}}], extraVolumeMounts: [{name: a, mountPath: /a}]}"))
		},
		"a config that only farnode can fault": joinedRig.checkRejection,
	} {
		t.Run(name, func(t *testing.T) {
			defer parallelPart(t)()
			r, _ := joinOnSharedHost(t)
			test(r)
			r.shell().do("leave", r.node, "--force")
		})
	}
}

func (r joinedRig) checkRejection() {
	r.atHome("create", "configmap", "own")
	mount := r.writeFile("{extraVolumes: [{name: own, configMap: {name: own}}], extraVolumeMounts: [{name: own, mountPath: /own}]}")
	r.checkJoinStops(`exits with code 1: farnode: `, "--pod-values", mount, "--plugin-dir=/own", "--enabled-plugins=absent")
	r.shell().do("join", r.node, "--enabled-plugins=")

	r.atHome("patch", "configmap", "own", "-p", `{"data": {"a.yaml": "kind: Nonsense"}}`)
	r.checkJoinStops(`the changed config is rejected`, "--outage-grace=2h")
}

func TestUnderKustomizeFarnodeRestartsOnlyForASettingThatNeedsIt(t *testing.T) {
	parallel(t)
	r := joinedRig{newInstallRig(t, box.PrivateCluster(t, "host"), "east").rig, "farnode"}
	r.host.LoadRelayImage(t)
	overlay, handed := r.kustomizeExample(), filepath.Join(t.TempDir(), "handed")
	r.shell().do("join", r.node, "--remote-context=east", "--remote-namespace", r.remoteNamespace, "--enabled-plugins=", "--remote-only", handed)
	r.host.Kubectl(t, "create", "namespace", r.home)
	r.atHome("create", "secret", "generic", "farnode-east", "--from-file=kubeconfig="+handed)
	apply := func(config, logged string) {
		config = configHeader + "enabledPlugins: []\nremote: {namespace: " + r.remoteNamespace + "}\n" + config
		r.must(os.WriteFile(filepath.Join(overlay, "config.yaml"), []byte(config), 0o600))
		r.host.Apply(t, "", strings.ReplaceAll(r.host.Kubectl(t, "kustomize", overlay), "farnode:dev", sandbox.RelayImage))
		sandbox.Eventually(t, func() error {
			r.host.TryKubectl(t, "", "annotate", "pods", "--all", "--namespace", r.home, "--overwrite", "touched="+time.Now().Format(time.RFC3339))
			log := r.host.TryKubectl(t, "", "logs", "--namespace", r.home, "--selector=farnode.dev/node=east", "--tail=-1").Stdout
			return wantThat(strings.Count(log, logged) == 2, "the replicas have logged:\n%s", log)
		})
	}
	apply("", "farnode has started")
	r.awaitCondition("Ready", corev1.ConditionTrue)
	before := r.replicas()
	apply(reloadedSetting, "the changed config is in force")
	r.equal("farnode's pods after a rewrite", r.replicas(), before)

	apply(restartSetting, "farnode has started")
	sandbox.Eventually(t, func() error {
		r.host.TryKubectl(t, "", "annotate", "pods", "--all", "--namespace", r.home, "--overwrite", "touched="+time.Now().Format(time.RFC3339))
		return wantThat(r.replicas() == strings.Replace(before, " 0 0", " 1 1", 1), "the replicas are %s", r.replicas())
	})
	for _, pod := range strings.Fields(r.atHome("get", "pods", "-o", "jsonpath={.items[*].metadata.name}")) {
		sandbox.Eventually(t, func() error {
			return r.host.Client.CoreV1().RESTClient().Get().AbsPath("/api/v1/namespaces", r.home, "pods", pod+":8080", "proxy/debug/pprof/heap").Do(t.Context()).Error()
		})
	}
}
