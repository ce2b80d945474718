package kubelet

import (
	"net/http"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// subresource is how one kind of kubelet request is put to the remote.
type subresource struct {
	name string
	// upgrades is whether the connection turns into SPDY or a WebSocket.
	upgrades bool
	// query builds the remote's parameters from the ones that it knows. Any
	// other could name a different container, or turn off a check.
	query func(r *http.Request) url.Values
}

var (
	logs        = subresource{name: "log", query: logsQuery}
	exec        = subresource{name: "exec", upgrades: true, query: execQuery}
	attach      = subresource{name: "attach", upgrades: true, query: attachQuery}
	portForward = subresource{name: "portforward", upgrades: true, query: portForwardQuery}
)

func logsQuery(r *http.Request) url.Values {
	in := r.URL.Query()
	out := url.Values{"container": {r.PathValue("container")}}
	for _, name := range []string{
		"follow", "previous", "timestamps", "sinceSeconds", "sinceTime", "tailLines", "limitBytes", "stream",
	} {
		if value := in.Get(name); value != "" {
			out.Set(name, value)
		}
	}
	return out
}

func attachQuery(r *http.Request) url.Values {
	in := r.URL.Query()
	out := url.Values{"container": {r.PathValue("container")}}
	for kubelet, remote := range map[string]string{
		corev1.ExecStdinParam:  "stdin",
		corev1.ExecStdoutParam: "stdout",
		corev1.ExecStderrParam: "stderr",
		corev1.ExecTTYParam:    "tty",
	} {
		if in.Get(kubelet) == "1" {
			out.Set(remote, "true")
		}
	}
	return out
}

func execQuery(r *http.Request) url.Values {
	out := attachQuery(r)
	out["command"] = r.URL.Query()[corev1.ExecCommandParam]
	return out
}

func portForwardQuery(r *http.Request) url.Values {
	out := url.Values{}
	if ports := r.URL.Query()[corev1.PortHeader]; len(ports) > 0 {
		out.Set("ports", strings.Join(ports, ","))
	}
	return out
}
