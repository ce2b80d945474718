package kubelet

import "net/http"

const (
	noMachine = "the node is virtual, and has no machine or kubelet of its own"
	noUID     = "leave out the pod's UID, as the API server does"
)

// refusals has the reason for each of a kubelet's paths that farnode does not serve.
var refusals = map[string]string{
	"/configz":     noMachine,
	"/flagz":       noMachine,
	"/statusz":     noMachine,
	"/logs/":       noMachine + "; kubectl logs reads a pod's log",
	"/debug/":      "farnode serves its profiles on --metrics-address, if profiling is on",
	"/run/":        "use kubectl exec",
	"/checkpoint/": "only the remote's kubelet can checkpoint a container",

	"/exec/{namespace}/{pod}/{uid}/{container}":   noUID,
	"/attach/{namespace}/{pod}/{uid}/{container}": noUID,
	"/portForward/{namespace}/{pod}/{uid}":        noUID,
}

// refuse answers 501, since kubectl replaces the text of a 404 or a 405 with a stock sentence.
func refuse(reason string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		writeText(w, http.StatusNotImplemented, "farnode does not serve this path of the kubelet API: "+reason)
	}
}
