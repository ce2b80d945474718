package translate

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	corev1 "k8s.io/api/core/v1"
)

func undoIstio(pod *corev1.Pod) error {
	const inject = "sidecar.istio.io/inject"
	if pod.Labels[inject] == "true" || pod.Annotations[inject] == "true" {
		return fmt.Errorf("the pod asks for it with %s", inject)
	}
	if pod.Annotations["inject.istio.io/templates"] != "" || pod.Annotations["proxy.istio.io/overrides"] != "" {
		return errors.New("the pod has a template or a container of its own for it")
	}
	var added sidecars
	if json.Unmarshal([]byte(pod.Annotations[istioStatus]), &added) != nil {
		return fmt.Errorf("%s does not say what was added", istioStatus)
	}
	proxy := containerNamed(&pod.Spec, "istio-proxy")
	if err := added.removeFrom(pod, "istio-cni"); err != nil {
		return err
	}
	// An Istio on the remote would take these for signs of its own sidecar.
	delete(pod.Annotations, istioStatus)
	delete(pod.Annotations, "istio.io/rev")
	delete(pod.Labels, "security.istio.io/tlsMode")
	delete(pod.Labels, "networking.istio.io/tunnel")
	restoreScraping(pod.Annotations, variable(proxy, "ISTIO_PROMETHEUS_ANNOTATIONS"))
	return restoreProbes(&pod.Spec, variable(proxy, "ISTIO_KUBE_APP_PROBERS"))
}

func variable(c corev1.Container, name string) string {
	for _, e := range c.Env {
		if e.Name == name {
			return e.Value
		}
	}
	return ""
}

// restoreScraping points Prometheus back from the proxy to the pod's own port. original is empty if the pod named none.
func restoreScraping(annotations map[string]string, original string) {
	if annotations["prometheus.io/path"] != "/stats/prometheus" {
		return
	}
	var own struct{ Scrape, Path, Port string }
	_ = json.Unmarshal([]byte(original), &own) // What cannot be read leaves the pod unscraped.
	setOrDeleteEntry(annotations, "prometheus.io/scrape", own.Scrape)
	setOrDeleteEntry(annotations, "prometheus.io/path", own.Path)
	setOrDeleteEntry(annotations, "prometheus.io/port", own.Port)
}

// proxiedProbe matches the path at which Istio's proxy runs one of a container's probes or hooks.
var proxiedProbe = regexp.MustCompile(`^/app-(health|lifecycle)/[^/]+/(live|ready|startup|prestop|poststart)z$`)

// restoreProbes takes the originals from the JSON in which the proxy has them by those paths.
func restoreProbes(spec *corev1.PodSpec, text string) (err error) {
	var originals map[string]corev1.ProbeHandler
	_ = json.Unmarshal([]byte(text), &originals) // It matters only if a probe is missing, which is reported below.
	originalOf := func(get *corev1.HTTPGetAction) (original corev1.ProbeHandler, found bool) {
		if get == nil || !proxiedProbe.MatchString(get.Path) {
			return original, false
		}
		if original, found = originals[get.Path]; !found {
			err = fmt.Errorf("it does not say what the probe %s was", get.Path)
		}
		return original, found
	}
	eachContainer(spec, func(c *corev1.Container) {
		for _, probe := range []*corev1.Probe{c.StartupProbe, c.ReadinessProbe, c.LivenessProbe} {
			if probe == nil {
				continue
			}
			if original, found := originalOf(probe.HTTPGet); found {
				probe.ProbeHandler = original
			}
		}
		if c.Lifecycle == nil {
			return
		}
		for _, hook := range []*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
			if hook == nil {
				continue
			}
			if original, found := originalOf(hook.HTTPGet); found {
				hook.HTTPGet, hook.TCPSocket = original.HTTPGet, original.TCPSocket
			}
		}
	})
	return err
}
