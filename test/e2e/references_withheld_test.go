package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// withheld is in every value that must not reach the remote.
const withheld = "stays-home"

const withholdingOverlays = `overlays:
- name: metadata
  target: {selector: {matchLabels: {trim: "yes"}}}
  patch: {metadata: {labels: {customer: null}, annotations: {note: null}}}
- name: env
  target: {selector: {matchLabels: {trim: "yes"}}, podSpecs: true}
  patch: {containers: [{name: main, env: [{name: WORD, value: public}, {name: DB, $patch: delete}, {name: KEY, $patch: delete}]}]}
`

const (
	trimmedMetadata = `labels: {trim: "yes", customer: ` + withheld + `, ` + routingSelected + `}, annotations: {note: ` + withheld + `}`
	trimmedEnv      = `env: [{name: WORD, value: ` + withheld + `}, {name: DB, valueFrom: {secretKeyRef: {name: database, key: word}}},
  {name: KEY, valueFrom: {secretKeyRef: {name: mixed, key: removed}}}, {name: KEPT, valueFrom: {secretKeyRef: {name: mixed, key: kept}}}]`
)

func TestWhatACopyDoesNotUseStaysOnTheHost(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{config: withholdingOverlays})
	r.run("what an overlay takes out, even after edits", checkOverlaysWithhold)
	r.run("a volume's Secret, until an ephemeral container mounts it", checkUnmountedVolume)
	r.run("the host's tokens, in whichever Secret", checkHostTokensStay)
}

func checkOverlaysWithhold(r *rig) {
	r.apply(secretManifest("database", "", "word: "+withheld) + "\n---\n" + secretManifest("mixed", "", "kept: a, removed: "+withheld))
	parityPod{metadata: trimmedMetadata, main: trimmedEnv + ", " + mountOfV, spec: parityIdle + `volumes: [{name: v, downwardAPI: {items: [
  {path: l, fieldRef: {fieldPath: metadata.labels}}, {path: a, fieldRef: {fieldPath: metadata.annotations}}]}}]`}.create(r, "trimmed")
	r.apply(`{apiVersion: kubeflow.org/v1, kind: TFJob, metadata: {name: trimmed, ` + trimmedMetadata + `},
  spec: {tfReplicaSpecs: {Worker: {template: {spec: {containers: [{name: main, image: none, ` + trimmedEnv + `}]}}}}}}`)
	jobs := routingKind{r, sandbox.TFJob}
	check := func() {
		r.Helper()
		all := r.remote.Kubectl(r, "get", "pod/trimmed", "tfjob/trimmed", "-n", r.remoteNamespace, "-o", "json")
		r.equal("the copies hold a value that was taken out", strings.Contains(all, withheld), false)
		r.equal("the copied Secrets", []string{secretCopiesOf(r, "database"), secretCopiesOf(r, "mixed")}, "[absent Opaque kept=a]")
	}
	r.awaitCopy("trimmed")
	jobs.awaitForwarded("trimmed")
	check()

	parityPatch(r, "trimmed", "metadata: {labels: {customer: "+withheld+"-too, round: two}}")
	jobs.change("trimmed", "/spec/tfReplicaSpecs/Worker/template/spec/containers/0/env/0/value", `"`+withheld+`-too"`)
	jobs.change("trimmed", "/metadata/labels/round", `"two"`)
	parityAwaitCopy(r, "trimmed", "two", func(p *corev1.Pod) any { return p.Labels["round"] })
	jobs.await(jobs.copyOf, "trimmed", "metadata.labels.round", "two")
	check()
}

func checkUnmountedVolume(r *rig) {
	box.NeedNodes(r)
	r.apply(secretManifest("spare", "", "word: sesame") + "\n---\n" + secretManifest("files", "", "read: yes-it-is, unread: "+withheld))
	parityPod{
		script: "cat /read; echo; " + parityServe, main: "volumeMounts: [{name: files, mountPath: /read, subPath: read}]",
		spec: "volumes: [{name: v, secret: {secretName: spare}}, {name: none, secret: {secretName: none}}, " +
			"{name: files, secret: {secretName: files}}]",
	}.create(r, "unmounted")
	parityAwaitOutput(r, "unmounted", "yes-it-is up")
	r.equal("the copied Secrets", []string{secretCopiesOf(r, "spare"), secretCopiesOf(r, "files")}, "[absent Opaque read=yes-it-is]")

	parityPatch(r, "unmounted", "spec: {ephemeralContainers: ["+parityContainer("debug", "cat /v/word", mountOfV)+"]}", "ephemeralcontainers")
	parityAwait(r, "what the ephemeral container read", "sesame", func() (any, error) { return parityLog(r, "unmounted", "debug") })
}

func checkHostTokensStay(r *rig) {
	// Both clusters have an account of this name in this namespace.
	tokenOf := func(c *sandbox.Cluster) (token string) {
		sandbox.Eventually(r, func() error {
			made := c.TryKubectl(r, "", "create", "token", "default", "--namespace", "default")
			token = strings.TrimSpace(made.Stdout)
			return wantThat(token != "", "kubectl made no token: %s", made.Stderr)
		})
		return token
	}
	hosts := tokenOf(r.host)
	pullSecret := func(name, metadata string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s, %s}, type: kubernetes.io/dockercfg,
  stringData: {.dockercfg: '{"registry.invalid": {"auth": %q}}'}}`, name, metadata, base64.StdEncoding.EncodeToString([]byte("ci:"+hosts)))
	}
	r.apply(strings.Join([]string{
		pullSecret("builder-dockercfg", "annotations: {openshift.io/internal-registry-auth-token.service-account: builder}"),
		"{apiVersion: v1, kind: ServiceAccount, metadata: {name: builder}, imagePullSecrets: [{name: builder-dockercfg}]}",
		pullSecret("login", ""), secretManifest("pasted", "", `kubeconfig: "token: `+hosts+`"`),
		secretManifest("foreign", "", "token: "+tokenOf(r.remote)),
	}, "\n---\n"))

	// The host's admission reads accounts from a cache, and refuses a pod until that has this one.
	sandbox.Eventually(r, func() error {
		_, err := r.host.TryApply(r.Context(), r.namespace, r.expand(`{apiVersion: v1, kind: Pod, metadata: {name: openshift}, spec: {`+
			parityIdle+`serviceAccountName: builder, nodeSelector: {`+routingSelected+`}, containers: [{name: main, image: none}]}}`))
		return err
	})
	podUsing("foreign").create(r, "foreign")
	r.equal("the pull secrets that the copy names", len(r.awaitCopy("openshift").Spec.ImagePullSecrets), 1)
	r.awaitCopy("foreign")
	r.equal("another cluster's token is copied", secretCopiesOf(r, "foreign") != absentObject, true)
	r.equal("OpenShift's pull secret is copied", secretCopiesOf(r, "builder-dockercfg") != absentObject, false)

	for secret, pod := range map[string]parityPod{
		"builder-dockercfg": parityMounting("secret: {secretName: builder-dockercfg}", ""),
		"login":             {spec: "imagePullSecrets: [{name: login}]"}, "pasted": podUsing("pasted"),
	} {
		pod.create(r, secret)
		r.must(parityMatch("the refusal", r.awaitPhase(secret, corev1.PodFailed).Status.Message, ".*service account token of the host.*"))
		r.equal(secret+" is copied", secretCopiesOf(r, secret) != absentObject, false)
	}
}
