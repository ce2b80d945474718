package translate

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/marks"
)

// noise returns text that hardly compresses.
func noise(seed string, size int) string {
	var text strings.Builder
	for i := 0; text.Len() < size; i++ {
		text.WriteString(marks.Digest(64, seed, fmt.Sprint(i)))
	}
	return "x" + text.String()[:size]
}

// sendEdit does what the controller does for a job whose host admits it unchanged.
func sendEdit(t *testing.T, r Rules, host, copied *unstructured.Unstructured) *unstructured.Unstructured {
	t.Helper()
	last, complete := r.LastPayload(host, copied)
	edited := must(r.ResourceEdit(builtinKind("ray"), host, last, Payload(host), copied)).Object
	checkSame(t, "all that was sent is known", complete, true)
	checkSame(t, "the copy is current", r.ResourceIsCurrent(host, edited), true)
	return edited
}

func scaledRayJob(t *testing.T, entrypoint string, env []any, replicas int, suspend bool) *unstructured.Unstructured {
	t.Helper()
	return objectFrom(t, fmt.Sprintf(`{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: j, namespace: team, uid: u},
  spec: {entrypoint: %s, suspend: %t, rayClusterSpec: {workerGroupSpecs: [{groupName: a, replicas: %d,
  template: {spec: {containers: [{name: main, env: %s}]}}}]}}}`, entrypoint, suspend, replicas, must(json.Marshal(env))))
}

func TestAJobOfAnySizeTakesEditsAndKeepsWhatTheRemoteWrote(t *testing.T) {
	envOf := func(count, size int) (env []any) {
		for i := range count {
			env = append(env, corev1.EnvVar{Name: fmt.Sprint("V", i), Value: noise(fmt.Sprint(i), size)})
		}
		return env
	}
	for name, c := range map[string]struct {
		entrypoint int
		env        []any
	}{
		"small":                 {10, envOf(3, 10)},
		"one text of 209 KiB":   {209 << 10, envOf(3, 10)},
		"a MiB in a few values": {10, envOf(8, 128<<10)},
		"thousands of values":   {10, envOf(4000, 80)},
	} {
		t.Run(name, func(t *testing.T) {
			r, theirs := eastRules(), corev1.EnvVar{Name: "THEIRS", Value: "a"}
			host := scaledRayJob(t, noise("old", c.entrypoint), c.env, 1, false)
			annotations := must(r.Resource(builtinKind("ray"), host, Payload(host))).Object.GetAnnotations()
			if err := apivalidation.ValidateAnnotationsSize(annotations); err != nil {
				t.Fatal(err)
			}
			copied := scaledRayJob(t, noise("old", c.entrypoint), append([]any{theirs}, c.env...), 7, false)
			copied.SetAnnotations(annotations)

			fewer := c.env[:len(c.env)-1]
			got := sendEdit(t, r, scaledRayJob(t, noise("new", c.entrypoint), fewer, 1, true), copied)
			want := scaledRayJob(t, noise("new", c.entrypoint), append([]any{theirs}, fewer...), 7, true)
			if !bytes.Equal(must(json.Marshal(got.Object["spec"])), must(json.Marshal(want.Object["spec"]))) {
				t.Error("the copy's spec is not the edit with the remote's changes")
			}
		})
	}
}

func TestAPodWhoseAnnotationsAreNearTheLimitIsForwarded(t *testing.T) {
	r, host := eastRules(), podWith(t, `{volumes: [{name: v, downwardAPI: {items: [{fieldRef: {fieldPath: metadata.annotations}}]}}]}`)
	host.Annotations = map[string]string{}
	for i := range 4000 {
		host.Annotations[noise(fmt.Sprint(i), 55)] = "value"
	}
	copied := must(r.Pod(host)).Object
	if err := apivalidation.ValidateAnnotationsSize(copied.Annotations); err != nil {
		t.Fatal(err)
	}
	checkSame(t, "what the pod reads", copied.Spec.Volumes[0].DownwardAPI.Items[0].FieldRef.FieldPath, "metadata.annotations")
	host.Annotations["added"] = "new"
	patch := must(r.podEdit(editMetadata)(host, copied))[0]
	checkSame(t, "the edit is sent", bytes.Contains(patch.Data, []byte(`"added":"new"`)), true)
	checkSame(t, "the annotations are sent twice", bytes.Contains(patch.Data, []byte(marks.HostAnnotationsAnnotation)), false)
}

func TestOnlyTheHostCanReadWhatWasSentAndOnlyForThatWorkload(t *testing.T) {
	r, host := eastRules(), podWith(t, "{containers: [{name: c, image: private}]}")
	copied := must(r.Pod(host)).Object
	text := copied.Annotations[marks.SentAnnotation]
	decoded := must(base64.RawStdEncoding.DecodeString(strings.TrimPrefix(text, sealedPrefix)))
	checkSame(t, "the value shows", bytes.Contains(decoded, []byte("private")), false)
	checkSame(t, "the host can read it", r.SaysWhatWasSent(host, copied), true)

	otherKey, otherHost := r, host.DeepCopy()
	otherKey.SealKey, otherHost.UID = "other", "other"
	checkSame(t, "another key opens it", otherKey.SaysWhatWasSent(host, copied), false)
	checkSame(t, "it holds for another workload", r.SaysWhatWasSent(otherHost, copied), false)
	otherKey.SealKey = ""
	checkSame(t, "the annotation without a key", must(otherKey.Pod(host)).Object.Annotations[marks.SentAnnotation], "")
}

func TestACopyFromBeforeThereWereSealsIsCurrentAndTakesEdits(t *testing.T) {
	const state = `{"apiVersion":"ray.io/v1","kind":"RayJob",` +
		`"metadata":{"annotations":{},"labels":{},"name":"j","namespace":"team"},"spec":{"entrypoint":"old","jobId":"a"}}`
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	must(writer.Write([]byte(state)))
	must(0, writer.Close())
	for _, text := range []string{state, "gzip:" + base64.StdEncoding.EncodeToString(packed.Bytes())} {
		r, host, copied := eastRules(), objectFrom(t, state), payloadWith(t, "{entrypoint: theirs, jobId: a}")
		copied.SetAnnotations(map[string]string{marks.SentAnnotation: text})
		checkSame(t, "current", r.ResourceIsCurrent(host, copied), true)
		unstructured.RemoveNestedField(host.Object, "spec", "jobId")
		edited := sendEdit(t, r, host, copied)
		checkSame[any](t, "the spec", edited.Object["spec"], map[string]any{"entrypoint": "theirs"})
		checkSame(t, "sealed from now on", IsSealed(edited), true)
	}
}

func TestACopyThatLostItsAnnotationGetsOnlyASuspendOrAResume(t *testing.T) {
	for name, c := range map[string]struct {
		generation         int64
		host, copied, want string
	}{
		"a suspend":             {2, "{suspend: true, jobId: a}", "{jobId: theirs}", "{suspend: true, jobId: theirs}"},
		"a resume":              {3, "{jobId: a}", "{suspend: true, jobId: theirs}", "{jobId: theirs}"},
		"the remote's own hold": {1, "{jobId: a}", "{suspend: true, jobId: theirs}", "{suspend: true, jobId: theirs}"},
	} {
		r, host, copied := eastRules(), payloadWith(t, c.host), payloadWith(t, c.copied)
		host.SetGeneration(c.generation)
		setSent(copied, must(r.AssumedResourceSent(host, copied)))
		checkSame(t, name, sendEdit(t, r, host, copied).Object["spec"], payloadWith(t, c.want).Object["spec"])
	}
}

func TestAPodThatLostItsAnnotationIsNotSentItsImageAgain(t *testing.T) {
	r, host := eastRules(), podWith(t, "{activeDeadlineSeconds: 5, containers: [{name: c, image: rewritten-there}]}")
	copied := must(r.Pod(host)).Object
	setSent(copied, must(r.AssumedPodSent(host, copied)))
	var sent string
	for _, change := range r.PodChanges() {
		for _, patch := range must(change(host, copied)) {
			sent += string(patch.Data)
		}
	}
	checkSame(t, "the deadline and the image are sent", []bool{strings.Contains(sent, "activeDeadline"), strings.Contains(sent, "rewritten-there")},
		[]bool{true, false})
}
