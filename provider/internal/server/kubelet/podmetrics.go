package kubelet

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"

	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	maxPodMetricsBytes = 32 << 20
	// No container uses more than these, so a larger figure is an error of the remote's.
	maxCores = 1e6
	maxBytes = 1 << 50
)

// load is what a container uses at one moment.
type load struct{ cores, bytes float64 }

// namespaceLoad is indexed by remote pod, then container.
type namespaceLoad map[string]map[string]load

// podMetricsList is as much of metrics.k8s.io's PodMetricsList as is needed.
type podMetricsList struct {
	Items []struct {
		Metadata struct {
			Name string `json:"name"`
		} `json:"metadata"`
		Containers []struct {
			Name  string `json:"name"`
			Usage struct {
				CPU    string `json:"cpu"`
				Memory string `json:"memory"`
			} `json:"usage"`
		} `json:"containers"`
	} `json:"items"`
}

// statusError is a response code other than 200.
type statusError int

func (e statusError) Error() string {
	return fmt.Sprintf("the remote answered %d %s", int(e), http.StatusText(int(e)))
}

// listPodMetrics reads one namespace, which is all that a Role can allow.
func listPodMetrics(ctx context.Context, remote Remote, namespace string) (namespaceLoad, error) {
	location, err := remoteURL(remote, "apis", "metrics.k8s.io", "v1beta1", "namespaces", namespace, "pods")
	if err != nil {
		return nil, err
	}
	request := &http.Request{Method: http.MethodGet, URL: location, Header: http.Header{"Accept": {"application/json"}}}
	response, err := remote.Transport().RoundTrip(request.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, statusError(response.StatusCode)
	}

	var list podMetricsList
	if err := json.NewDecoder(io.LimitReader(response.Body, maxPodMetricsBytes)).Decode(&list); err != nil {
		return nil, fmt.Errorf("decoding the remote's answer: %w", err)
	}
	pods := namespaceLoad{}
	for _, pod := range list.Items {
		containers := map[string]load{}
		for _, c := range pod.Containers {
			cores, coresOK := amount(c.Usage.CPU, maxCores)
			bytes, bytesOK := amount(c.Usage.Memory, maxBytes)
			if coresOK && bytesOK {
				containers[c.Name] = load{cores, bytes}
			}
		}
		pods[pod.Metadata.Name] = containers
	}
	return pods, nil
}

// plainQuantity leaves out signs, and exponents, which can take
// resource.ParseQuantity as long as their author likes.
var plainQuantity = regexp.MustCompile(`^[0-9]{1,19}(\.[0-9]{1,9})?([numkMGTP]|[KMGTP]i)?$`)

// amount parses a quantity, unless it is one that no container could use.
func amount(text string, limit float64) (float64, bool) {
	if !plainQuantity.MatchString(text) {
		return 0, false
	}
	quantity, err := resource.ParseQuantity(text)
	if err != nil {
		return 0, false
	}
	value := quantity.AsApproximateFloat64()
	return value, value <= limit
}
