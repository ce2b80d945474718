package e2e

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

const absentObject = "absent"

func secretManifest(name, metadata, data string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, %s}, stringData: {%s}}", name, metadata, data)
}

// podUsing returns a pod that names whole Secrets and never starts.
func podUsing(secrets ...string) parityPod {
	return parityPod{spec: parityIdle, main: "envFrom: [{secretRef: {name: " + strings.Join(secrets, "}}, {secretRef: {name: ") + "}}]"}
}

func remoteSecrets(r *rig) []corev1.Secret {
	r.Helper()
	list, err := r.remote.Client.CoreV1().Secrets(r.remoteNamespace).List(r.Context(), metav1.ListOptions{})
	r.must(err)
	return list.Items
}

// secretCopiesOf returns the type and the content of each copy of a Secret.
func secretCopiesOf(r *rig, name string) string {
	var words []string
	for _, secret := range remoteSecrets(r) {
		if secret.Annotations["farnode.dev/host-name"] == name {
			words = append(words, string(secret.Type))
			for _, key := range slices.Sorted(maps.Keys(secret.Data)) {
				words = append(words, key+"="+string(secret.Data[key]))
			}
		}
	}
	if len(words) == 0 {
		return absentObject
	}
	return strings.Join(words, " ")
}

func awaitCopiedSecret(r *rig, name, want string) {
	r.Helper()
	parityAwait(r, "the copy of Secret "+name, regexp.QuoteMeta(want), func() (any, error) { return secretCopiesOf(r, name), nil })
}

// endCopy plays the remote's kubelet for a copy that never started.
func endCopy(r *rig, name string) {
	r.Helper()
	parityPatchCopy(r, name, "status: {phase: Succeeded}", "status")
}

func TestSecretsAndConfigMapsTravelOnlyAsFarAsTheyAreUsed(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{config: "allow: {volumeDrivers: [example.com]}\n"})
	r.run("copies go within a minute of their last user's end", checkUnusedCopiesGo)
	r.run("updates reach a running pod, and so does an optional Secret that comes late", checkReferenceUpdates)
	r.run("only the used keys travel, and no unused Secret is touched", checkOnlyUsedKeys)
	r.run("a pod that comes before its Secret never shows a config error", checkPodFirst)
	r.run("a Secret that is made anew with another type is copied anew", func(r *rig) {
		r.apply(secretManifest("retyped", "", "word: old"))
		podUsing("retyped").create(r, "retyped")
		awaitCopiedSecret(r, "retyped", "Opaque word=old")
		r.kubectl("delete", "secret/retyped")
		awaitCopiedSecret(r, "retyped", absentObject)
		r.apply("{apiVersion: v1, kind: Secret, metadata: {name: retyped}, type: kubernetes.io/basic-auth, stringData: {username: ada}}")
		awaitCopiedSecret(r, "retyped", "kubernetes.io/basic-auth username=ada")
	})
	r.run("a CSI volume's Secret", func(r *rig) {
		r.apply(secretManifest("driver", "", "word: sesame"))
		parityPod{
			spec: parityIdle + "volumes: [{name: v, csi: {driver: example.com, nodePublishSecretRef: {name: driver}}}]", main: mountOfV,
		}.create(r, "csi")
		name := r.awaitCopy("csi").Spec.Volumes[0].CSI.NodePublishSecretRef.Name
		secret, err := r.remote.Client.CoreV1().Secrets(r.remoteNamespace).Get(r.Context(), name, metav1.GetOptions{})
		r.must(err)
		r.equal("what the copy's volume names", string(secret.Data["word"]), "sesame")
	})
	r.run("what must never leave the host gets its user refused", checkCredentialsNeverLeave)
	r.run("a projected token is the remote's", checkProjectedToken)
	r.run("the runtime pulls with the pod's Secret, or with its account's", checkPullSecrets)
}

func checkUnusedCopiesGo(r *rig) {
	for _, name := range []string{"shared", "own", "dropped"} {
		r.apply(secretManifest(name, "", "word: sesame"))
	}
	r.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {mode: fast}}")
	first := podUsing("shared", "own")
	first.spec += "volumes: [{name: v, configMap: {name: settings}}]"
	first.main += ", " + mountOfV
	first.create(r, "first")
	podUsing("shared").create(r, "last")
	podUsing("dropped").create(r, "dropped")
	settings := r.awaitCopy("first").Spec.Volumes[0].ConfigMap.Name
	r.awaitCopy("last")
	r.awaitCopy("dropped")
	awaitCollected := func(want string) {
		r.Helper()
		sandbox.Eventually(r, func() error {
			_, err := r.remote.Client.CoreV1().ConfigMaps(r.remoteNamespace).Get(r.Context(), settings, metav1.GetOptions{})
			got := []any{secretCopiesOf(r, "shared"), secretCopiesOf(r, "own"), secretCopiesOf(r, "dropped"), !apierrors.IsNotFound(err)}
			return parityMatch("the Secrets, and whether the ConfigMap is there,", fmt.Sprint(got), regexp.QuoteMeta(want))
		})
	}
	awaitCollected("[Opaque word=sesame Opaque word=sesame Opaque word=sesame true]")

	endCopy(r, "first")
	r.kubectl("delete", "pod/dropped", "--wait=false")
	awaitCollected("[Opaque word=sesame absent absent false]")
	endCopy(r, "last")
	awaitCollected("[absent absent absent false]")
}

func checkReferenceUpdates(r *rig) {
	box.NeedNodes(r)
	objects := func(word string) string {
		return secretManifest("rotated", "", "word: "+word) +
			"\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: rotated}, data: {mode: " + word + "}}"
	}
	r.apply(objects("old"))
	parityMounting("projected: {sources: [{secret: {name: rotated}}, {configMap: {name: rotated}}, "+
		"{secret: {name: late, optional: true}}]}",
		`echo $(cat *); until [ "$(cat *)" = comenewnew ]; do sleep 0.3; done; ls`).create(r, "updated")
	parityAwaitOutput(r, "updated", "oldold")
	r.apply(objects("new") + "\n---\n" + secretManifest("late", "", "late: come"))
	parityAwaitOutput(r, "updated", "oldold late mode word")
}

func checkOnlyUsedKeys(r *rig) {
	const private = "not-for-the-remote"
	r.apply(secretManifest("partly", "labels: {note: "+private+"}, annotations: {note: "+private+"}",
		"used: a, mounted: b, other: "+private) + "\n---\n" +
		secretManifest("unused", "", "word: "+private) + "\n---\n" +
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: partly}, data: {used: c, other: " + private + "}}")
	pod := podPrintingEnv("secretKeyRef: {name: partly, key: used}", "configMapKeyRef: {name: partly, key: used}")
	pod.spec = parityIdle + "volumes: [{name: v, secret: {secretName: partly, items: [{key: mounted, path: m}]}}]"
	pod.main += ", " + mountOfV
	pod.create(r, "partly")
	r.awaitCopy("partly")
	r.equal("the copy", secretCopiesOf(r, "partly"), "Opaque mounted=b used=a")
	r.apply(secretManifest("partly", "annotations: {note: "+private+"}", "used: z, mounted: b, other: "+private))
	awaitCopiedSecret(r, "partly", "Opaque mounted=b used=z")

	all := r.remote.Kubectl(r, "get", "secrets,configmaps,pods", "-n", r.remoteNamespace, "-o", "json")
	r.equal("the remote has what was not used", strings.Contains(all, private) ||
		strings.Contains(all, base64.StdEncoding.EncodeToString([]byte(private))), false)
	r.equal("farnode's requests that write a Secret, read them in bulk or read the unused one",
		r.host.Audit(r, func(e sandbox.AuditEvent) bool {
			unwanted := e.IsWrite() || e.Object.Name == "" || e.Object.Name == "unused"
			return e.User == r.hostUser.Name && e.Object.Resource == "secrets" && unwanted
		}), "[]")
}

func checkPodFirst(r *rig) {
	box.NeedNodes(r)
	ctx, cancel := context.WithTimeout(r.Context(), sandbox.Timeout)
	defer cancel()
	states, err := r.host.Client.CoreV1().Pods(r.namespace).
		Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=early", ResourceVersion: "0"})
	r.must(err)
	defer states.Stop()
	podPrintingEnv("secretKeyRef: {name: early, key: word}").create(r, "early")
	r.awaitEvent("early", "MissingReference", `"early"`)
	r.apply(secretManifest("early", "", "word: sesame"))
	for change := range states.ResultChan() {
		pod, ok := change.Object.(*corev1.Pod)
		if !ok || strings.Contains(pod.Status.String(), "CreateContainerConfigError") {
			r.Fatalf("the host showed %v", change.Object)
		}
		if pod.Status.Phase == corev1.PodSucceeded {
			parityAwaitOutput(r, "early", "sesame")
			made := r.remote.Audit(r, func(e sandbox.AuditEvent) bool {
				return e.User == r.remoteUser.Name && e.IsWrite() && e.Code < http.StatusMultipleChoices && strings.HasPrefix(e.Object.Name, "early")
			})
			// The patch lifts the gate.
			r.equal("the first writes", []string{made[0].Verb, made[0].Object.Resource, made[1].Object.Resource, made[2].Verb}, "[create pods secrets patch]")
			return
		}
	}
	r.Fatal("the pod did not succeed")
}
