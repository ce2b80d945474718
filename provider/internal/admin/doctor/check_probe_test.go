package doctor

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestAProbeReportsItsPodThenItsLogThenEachAddress(t *testing.T) {
	const done = corev1.PodSucceeded
	for want, run := range map[string]probeRun{
		"FAIL: it is Pending after 2s: no room":  {phase: corev1.PodPending, took: 2 * time.Second, cause: "no room"},
		"ok: *\nFAIL: they do not come*no route": {phase: done, logErr: errNoRoute},
		"ok: *\nok: *\nFAIL: the pod does not reach a:1*\nok: the pod reaches b:2": {
			phase: done, log: probeHello + "\nreached 1\n",
		},
	} {
		expect(t, want, judgeProbe(run, []string{"a:1", "b:2"}, nil)...)
	}
}

func TestAnAddressIsAHostAndAPortOrAURL(t *testing.T) {
	for text, want := range map[string]string{
		"minio.example:9000":      "minio.example:9000",
		"https://flyte.example/a": "flyte.example:443",
		"[2001:db8::1]:80":        "[2001:db8::1]:80",
		"minio.example":           "",
		"minio.example:0":         "",
		"s3://bucket":             "",
		"two words:80":            "",
	} {
		if got, err := ParseAddress(text); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
}
