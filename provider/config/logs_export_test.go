package config

import (
	"strings"
	"testing"
)

func TestTheExportOfLogsIsChecked(t *testing.T) {
	const secure = "https://collector:4318"
	for _, c := range []struct {
		export LogExport
		want   string
	}{
		{LogExport{}, ""},
		{LogExport{Endpoint: "http://[::1]:4317/"}, ""},
		{LogExport{Endpoint: "https://loki.example.com/otlp", HeadersSecret: "a", TLSSecret: "b"}, ""},
		{LogExport{HeadersSecret: "a"}, "needs an endpoint"},
		{LogExport{Endpoint: "collector:4317"}, "is not a URL"},
		{LogExport{Endpoint: "grpc://collector:4317"}, "is not a URL"},
		{LogExport{Endpoint: "http://collector:99999"}, "is not a URL"},
		{LogExport{Endpoint: "http://me:hunter2@collector:port"}, "is not a URL"},
		{LogExport{Endpoint: "https://me:hunter2@collector"}, "put credentials in"},
		{LogExport{Endpoint: "https://collector?key=hunter2"}, "put credentials in"},
		{LogExport{Endpoint: "http://collector:4317/v1/logs"}, "gRPC does not take"},
		{LogExport{Endpoint: secure, Protocol: "http/json"}, "choose grpc or http/protobuf"},
		{LogExport{Endpoint: "http://collector:4318", TLSSecret: "a"}, "https://"},
		{LogExport{Endpoint: secure, HeadersSecret: "a", TLSSecret: "a"}, "two Secrets"},
		{LogExport{Endpoint: secure, HeadersSecret: "monitoring/a"}, "logs.export.headersSecret"},
	} {
		got := ""
		if err := c.export.check(); err != nil {
			got = err.Error()
		}
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%+v: got %q, want %q", c.export, got, c.want)
		}
	}
}

func TestThePortChoosesTheProtocolUnlessTheConfigDoes(t *testing.T) {
	for export, want := range map[LogExport]bool{
		{Endpoint: "http://collector:4317"}:                            true,
		{Endpoint: "http://collector:4318"}:                            false,
		{Endpoint: "https://collector"}:                                false,
		{Endpoint: "https://collector", Protocol: "grpc"}:              true,
		{Endpoint: "http://collector:4317", Protocol: "http/protobuf"}: false,
	} {
		if export.UsesGRPC() != want {
			t.Errorf("%+v uses gRPC: %t", export, !want)
		}
	}
}
