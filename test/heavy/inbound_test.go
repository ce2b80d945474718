//go:build heavy

package heavy

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/farnode/farnode/test/sandbox"
)

func TestAHostPodReadsARealRayDashboardThroughAServiceThatSelectsTheHeadsShadow(t *testing.T) {
	r := newRun(t, sandbox.RayJob)
	r.remote.StartKubeRay(t, r.namespace)
	node := r.startFarnodeWithNetwork("inbound: true", "ray")
	r.host.Apply(t, r.namespace, sandbox.RayJobManifest("long", "sleep 86400", "farnode.dev/cluster: "+node))

	r.serveOnHost("ray.io/node-type: head", 8265)
	r.awaitPage("/", "<title>Ray Dashboard</title>")
	r.awaitPage("/api/jobs/", "sleep 86400")
}

const localSparkDriver = `{apiVersion: v1, kind: Pod, metadata: {name: driver, labels: {spark-role: driver}}, spec: {
  nodeSelector: {farnode.dev/cluster: %s}, containers: [{name: main, image: %q, command: [python, -c, %q]}]}}`

func TestAHostPodReadsARealSparkUIThroughAServiceThatSelectsTheDriver(t *testing.T) {
	r := newRun(t, sandbox.SparkApplication)
	r.remote.LoadSparkImage(t)
	node := r.startFarnodeWithNetwork("inbound: true", "")
	const program = "import pyspark, time; pyspark.SparkContext('local[1]', 'squares'); time.sleep(86400)"
	r.host.Apply(t, r.namespace, fmt.Sprintf(localSparkDriver, node, sandbox.SparkImage, program))

	r.serveOnHost("spark-role: driver", 4040)
	// The first page is a redirect, which has to lead back through the Service.
	r.awaitPage("/", "squares - Spark Jobs")
	r.awaitPage("/api/v1/applications", `"name" : "squares"`)
}

// serveOnHost makes the Service "ui" on the host, and a pod there from which to read it.
func (r run) serveOnHost(selector string, port int) {
	r.Helper()
	r.host.LoadPeerImage(r)
	r.host.Apply(r, r.namespace, fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: ui},
  spec: {selector: {%s}, ports: [{port: 80, targetPort: %d}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: browser}, spec: {nodeName: %s, containers: [{name: main, image: %q}]}}`,
		selector, port, r.host.Node, sandbox.PeerImage))
}

func (r run) awaitPage(path, text string) {
	r.Helper()
	sandbox.Within(r, 3*time.Minute, func() error {
		page, err := r.host.AskPeer(r.Context(), r.namespace, "browser", "get", "ui"+path)
		if err == nil && !strings.Contains(page, text) {
			return fmt.Errorf("%s lacks %q: %.1000s", path, text, page)
		}
		return err
	})
}
