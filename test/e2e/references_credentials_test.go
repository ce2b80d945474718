package e2e

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

func checkCredentialsNeverLeave(r *rig) {
	const mark = `farnode.dev/never-leave: "true"`
	r.apply(strings.Join([]string{
		secretManifest("labelled", "labels: {"+mark+"}", "word: sesame"),
		secretManifest("annotated", "annotations: {"+mark+"}", "word: sesame"),
		secretManifest("marked-later", "", "word: sesame"),
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: local, labels: {" + mark + "}}}",
		"{apiVersion: v1, kind: Secret, metadata: {name: token, annotations: {kubernetes.io/service-account.name: default}}, " +
			"type: kubernetes.io/service-account-token}",
	}, "\n---\n"))
	for name, use := range map[string]struct {
		pod   parityPod
		words string
	}{
		"stays-required":   {podUsing("labelled"), `Secret "labelled" is marked farnode.dev/never-leave`},
		"stays-optional":   {podPrintingEnv("secretKeyRef: {name: annotated, key: word, optional: true}"), `Secret "annotated" is marked`},
		"stays-for-a-pull": {parityPod{spec: "imagePullSecrets: [{name: labelled}]"}, `Secret "labelled" is marked`},
		"stays-config-map": {parityMounting("configMap: {name: local}", ""), `ConfigMap "local" is marked`},
		"stays-token":      {podUsing("token"), "service account token of the host"},
	} {
		use.pod.create(r, name)
		parityAwaitRefusal(r, name, use.words)
	}
	r.equal("copies", []string{secretCopiesOf(r, "labelled"), secretCopiesOf(r, "annotated"), secretCopiesOf(r, "token")},
		"[absent absent absent]")

	podUsing("marked-later").create(r, "marked-later")
	r.awaitCopy("marked-later")
	r.equal("the copy before the mark", secretCopiesOf(r, "marked-later"), "Opaque word=sesame")
	r.apply(secretManifest("marked-later", "labels: {"+mark+"}", "word: sesame"))
	awaitCopiedSecret(r, "marked-later", absentObject)
}

func checkProjectedToken(r *rig) {
	box.NeedNodes(r)
	// The pod prints the payloads of both its tokens, and not their signatures.
	parityMounting("projected: {sources: [{serviceAccountToken: {path: token, audience: vault}}, {configMap: {name: kube-root-ca.crt}}]}",
		"for t in token /var/run/secrets/kubernetes.io/serviceaccount/token; do cut -d. -f2 $t; "+
			"done; cmp ca.crt /var/run/secrets/kubernetes.io/serviceaccount/ca.crt").create(r, "projected")
	r.awaitPhase("projected", corev1.PodSucceeded)
	tokens := strings.Fields(r.kubectl("logs", "projected"))
	r.equal("tokens", len(tokens), 2)
	for i, token := range tokens {
		payload, err := base64.RawURLEncoding.DecodeString(token)
		r.must(err)
		r.must(parityMatch("the token", string(payload),
			fmt.Sprintf(`.*"aud":\["%s"\].*"iss":"https://east.sandbox.local".*"sub":"system:serviceaccount:%s:default".*`,
				[]string{"vault", "https://east.sandbox.local"}[i], r.remoteNamespace)))
	}
	r.equal("tokens that farnode asked the host for", r.host.Audit(r, func(e sandbox.AuditEvent) bool {
		return e.User == r.hostUser.Name && e.Object.Subresource == "token"
	}), "[]")
}

// checkPullSecrets uses a registry with no images, which says "not found" only to those who log in.
func checkPullSecrets(r *rig) {
	box.NeedNodes(r)
	// The runtime speaks plain HTTP only to its own loopback address.
	registry := fmt.Sprintf("127.0.0.1:%d", sandbox.FreePort())
	r.remote.Apply(r, r.remoteNamespace,
		r.expand(`{apiVersion: v1, kind: Pod, metadata: {name: registry}, spec: {hostNetwork: true, containers: [`+
			parityContainer("main",
				"echo /:ada:sesame >/tmp/httpd.conf; mkdir /tmp/empty; httpd -p "+
					registry+" -c /tmp/httpd.conf -h /tmp/empty; "+untilStopped,
				"readinessProbe: {tcpSocket: {host: 127.0.0.1, port: "+
					strings.TrimPrefix(registry, "127.0.0.1:")+"}, periodSeconds: 1}")+"]}}"))
	parityAwaitCopy(r, "registry", "true", func(p *corev1.Pod) any { return isPodReady(p) })
	for _, name := range []string{"of-the-pod", "of-the-account"} {
		r.apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s}, type: kubernetes.io/dockerconfigjson,
  stringData: {.dockerconfigjson: '{"auths": {%q: {"username": "ada", "password": "sesame"}}}'}}`, name, registry))
	}
	r.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: puller}, imagePullSecrets: [{name: of-the-account}]}")
	pulls := map[string]struct{ spec, words string }{
		"pull-own":       {"imagePullSecrets: [{name: of-the-pod}]", "not found"},
		"pull-account":   {"serviceAccountName: puller", "not found"},
		"pull-anonymous": {"", "(?i)unauthorized|no basic auth"},
	}
	for name, pull := range pulls {
		parityPod{spec: pull.spec, main: fmt.Sprintf(`image: "%s/%s:1"`, registry, name)}.create(r, name)
	}
	defer func() {
		if r.Failed() {
			r.Log(r.remote.Kubectl(r, "get", "events,secrets", "-n", r.remoteNamespace))
		}
	}()
	for name, pull := range pulls {
		r.awaitPod(name, func(p *corev1.Pod) bool {
			statuses := p.Status.ContainerStatuses
			return len(statuses) == 1 && statuses[0].State.Waiting != nil &&
				regexp.MustCompile(pull.words).MatchString(statuses[0].State.Waiting.Message)
		})
	}
}
