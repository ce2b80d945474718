package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/sandbox"
)

// exportingLogs takes the fields of logs.export. It makes the rig's namespace farnode's own.
func exportingLogs(fields string) setup {
	return setup{before: func(r *rig, options *sandbox.FarnodeOptions) {
		options.Config += fmt.Sprintf("host: {leaseNamespace: %s}\nlogs: {export: {%s}}\n", r.namespace, fields)
	}}
}

// awaitExportProblem waits until the Node says so.
func (r *rig) awaitExportProblem(words string) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		message := r.awaitCondition("LogExportReady", corev1.ConditionFalse).Message
		return wantThat(strings.Contains(message, words), "the Node says %q, not %q", message, words)
	})
}

// awaitPositions waits until the stored positions say that this many runs of a pod have ended. With none, it must not be listed.
func (r *rig) awaitPositions(pod types.UID, ended int) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		stored, err := r.host.Client.CoreV1().ConfigMaps(r.namespace).Get(r.Context(), "log-positions.farnode-"+r.node, metav1.GetOptions{})
		if err != nil {
			return err
		}
		unzipped, err := gzip.NewReader(bytes.NewReader(stored.BinaryData["v1.json.gz"]))
		r.must(err)
		var pods map[types.UID]json.RawMessage
		r.must(json.NewDecoder(unzipped).Decode(&pods))
		runs, listed := pods[pod]
		return wantThat(bytes.Count(runs, []byte(`"e":true`)) == ended && listed == (ended > 0), "the pod's positions are %s", runs)
	})
}

// rawReceiver keeps the requests that have the header X-Key: open. Protobuf leaves their text as it is.
type rawReceiver struct {
	mu     sync.Mutex
	bodies []byte
}

func (c *rawReceiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil || r.Header.Get("X-Key") != "open" {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bodies = append(c.bodies, body...)
}

func (c *rawReceiver) count(text string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return bytes.Count(c.bodies, []byte(text))
}

func TestLogsAreExportedOnceAndTheirTroubleShowsOnTheNode(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	receiver := &rawReceiver{}
	server := httptest.NewServer(receiver)
	t.Cleanup(server.Close)
	r := newRig(t, exportingLogs(fmt.Sprintf("endpoint: %q, headersSecret: otlp", server.URL)))
	awaitText := func(r *rig, text string) {
		sandbox.Eventually(r, func() error { return wantThat(receiver.count(text) > 0, "the receiver lacks %q", text) })
	}
	first := r.create("first", "echo line one")

	r.runSteps(step{"lines wait for a missing Secret, and carry the host's names", func(r *rig) {
		r.awaitExportProblem("the Secret otlp of logs.export.headersSecret: it is missing")
		r.awaitPhase("first", corev1.PodSucceeded)
		r.apply(`{apiVersion: v1, kind: Secret, metadata: {name: otlp}, stringData: {X-Key: "open\n"}}`)
		awaitText(r, "line one")
		awaitText(r, string(first.UID))
		r.awaitCondition("LogExportReady", corev1.ConditionTrue)
		r.awaitSeries(`farnode_log_export_records_total{result="sent"} [1-9]\d*`,
			`farnode_log_export_errors_total \d+`, `farnode_log_export_queued_bytes \S+`)
	}}, step{"a finished log is not sent again after a crash", func(r *rig) {
		r.awaitPositions(first.UID, 1)
		before := receiver.count("line one")
		r.farnode.Restart()
		r.awaitPositions(r.create("second", "echo line two").UID, 1)
		awaitText(r, "line two")
		r.equal("times that the first line was sent", receiver.count("line one"), before)
	}}, step{"a position goes with its pod", func(r *rig) {
		r.must(r.host.Client.CoreV1().Pods(r.namespace).Delete(r.Context(), "first", metav1.DeleteOptions{}))
		r.awaitPositions(first.UID, 0)
	}})
}
