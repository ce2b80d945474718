package config

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/validation"
)

// LogExport sends every line to the host's log store.
type LogExport struct {
	// Endpoint is the URL of an OTLP receiver, such as http://collector.monitoring:4318.
	Endpoint string `json:"endpoint,omitempty" needsValue:"true"`
	// Protocol is grpc or http/protobuf. The default is grpc for port 4317, and otherwise http/protobuf.
	Protocol string `json:"protocol,omitempty"`
	// HeadersSecret names a Secret in farnode's own namespace. Each of its keys is a header of every request.
	HeadersSecret string `json:"headersSecret,omitempty"`
	// TLSSecret names a Secret in farnode's own namespace, with the receiver's CA in ca.crt,
	// a client certificate in tls.crt and tls.key, or both.
	TLSSecret string `json:"tlsSecret,omitempty"`
}

// The protocols of OTLP, as OpenTelemetry spells them, and the port that it gives to gRPC.
const (
	otlpGRPC     = "grpc"
	otlpHTTP     = "http/protobuf"
	otlpGRPCPort = "4317"
)

// UsesGRPC reports whether the receiver takes gRPC, and not plain HTTP.
func (e LogExport) UsesGRPC() bool {
	if e.Protocol != "" {
		return e.Protocol == otlpGRPC
	}
	endpoint, err := url.Parse(e.Endpoint)
	return err == nil && endpoint.Port() == otlpGRPCPort
}

// Secrets returns the names of the Secrets that the export reads.
func (e LogExport) Secrets() []string {
	isUnset := func(name string) bool { return name == "" }
	return slices.DeleteFunc([]string{e.HeadersSecret, e.TLSSecret}, isUnset)
}

// check never repeats the endpoint, in which somebody may have put a password.
func (e LogExport) check() error {
	if e.Endpoint == "" {
		return require(e == LogExport{}, "logs.export needs an endpoint")
	}
	endpoint, err := url.Parse(e.Endpoint)
	if err != nil || !isWebAddress(endpoint) {
		return errors.New("logs.export.endpoint is not a URL such as http://collector.monitoring:4318")
	}
	hasPath := endpoint.Path != "" && endpoint.Path != "/"
	errs := []error{
		require(endpoint.User == nil && endpoint.RawQuery == "" && endpoint.Fragment == "",
			"logs.export.endpoint takes no user, query or fragment; put credentials in logs.export.headersSecret"),
		require(slices.Contains([]string{"", otlpGRPC, otlpHTTP}, e.Protocol),
			"logs.export.protocol is %q; choose %s or %s", e.Protocol, otlpGRPC, otlpHTTP),
		require(!e.UsesGRPC() || !hasPath, "logs.export.endpoint has a path, which gRPC does not take; remove it, or set protocol: %s", otlpHTTP),
		require(e.TLSSecret == "" || endpoint.Scheme == "https", "logs.export.tlsSecret needs an endpoint that starts with https://"),
		require(e.TLSSecret == "" || e.TLSSecret != e.HeadersSecret,
			"logs.export.headersSecret and tlsSecret must be two Secrets, since each key of the first is sent as a header"),
	}
	for _, secret := range [][2]string{{"headersSecret", e.HeadersSecret}, {"tlsSecret", e.TLSSecret}} {
		if field, name := secret[0], secret[1]; name != "" {
			errs = append(errs, checkValue("logs.export."+field, name, validation.IsDNS1123Subdomain))
		}
	}
	return cmp.Or(errs...)
}

func isWebAddress(u *url.URL) bool {
	port, _ := strconv.Atoi(cmp.Or(u.Port(), "80")) // What is no number is no port either.
	isHTTP := u.Scheme == "http" || u.Scheme == "https"
	return isHTTP && u.Hostname() != "" && validation.IsValidPortNum(port) == nil
}
