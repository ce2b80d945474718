package export

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/proto"
)

const (
	logsPath     = "/v1/logs"
	protobufType = "application/x-protobuf"
)

// httpReceiver speaks OTLP/HTTP.
type httpReceiver struct {
	url     string
	headers map[string]string
	// transport is used with no http.Client, so that no redirect takes the headers elsewhere.
	transport *http.Transport
}

func newHTTPReceiver(endpoint *url.URL, secure *tls.Config, headers map[string]string) receiver {
	if !strings.HasSuffix(strings.TrimSuffix(endpoint.Path, "/"), logsPath) {
		endpoint = endpoint.JoinPath(logsPath)
	}
	return &httpReceiver{endpoint.String(), headers, &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure, ForceAttemptHTTP2: true, IdleConnTimeout: connectionAge,
	}}
}

func (h *httpReceiver) close() { h.transport.CloseIdleConnections() }

func (h *httpReceiver) export(ctx context.Context, message *collectorpb.ExportLogsServiceRequest) (*collectorpb.ExportLogsPartialSuccess, error) {
	body, err := proto.Marshal(message)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", userAgent())
	for key, value := range h.headers {
		request.Header.Set(key, value)
	}
	request.Header.Set("Content-Type", protobufType)
	response, err := h.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil {
		return nil, err
	}
	contentType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")) // An answer with no body needs none.
	if response.StatusCode/100 != 2 {
		return nil, httpFailure(response, contentType, answer)
	}
	var acknowledgement collectorpb.ExportLogsServiceResponse
	switch contentType {
	case "text/html":
		return nil, errors.New("the answer is a web page, such as one to log in, and not OTLP")
	case protobufType:
		// The status has acknowledged the lines, so an answer that cannot be read must not have them sent for ever.
		_ = proto.Unmarshal(answer, &acknowledgement)
	}
	return acknowledgement.PartialSuccess, nil
}

func httpFailure(response *http.Response, contentType string, answer []byte) *failure {
	f := &failure{retryAfter: retryAfter(response.Header)}
	var status statuspb.Status
	detail := ""
	if contentType == protobufType && proto.Unmarshal(answer, &status) == nil {
		detail, f.speaksOTLP = status.Message, true
	} else if contentType != "text/html" {
		detail = string(answer)
	}
	switch code := response.StatusCode; code {
	case http.StatusUnauthorized, http.StatusForbidden:
		detail = credentialsHint
	case http.StatusRequestEntityTooLarge:
		f.cause = tooLarge
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		f.cause = refusedContent
		// This is the Collector's answer past its max_request_body_size.
		if strings.Contains(detail, "request body too large") {
			f.cause = tooLarge
		}
	case http.StatusInternalServerError:
		f.cause = internalError
	default:
		if code/100 == 3 {
			detail = "farnode follows no redirect, so set logs.export.endpoint to where it leads"
		}
	}
	f.message = strings.TrimSuffix(strconv.Itoa(response.StatusCode)+" "+http.StatusText(response.StatusCode)+": "+detail, ": ")
	return f
}

// retryAfter reads seconds or a date. Anything else asks for no wait.
func retryAfter(headers http.Header) time.Duration {
	header := headers.Get("Retry-After")
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	date, err := http.ParseTime(header)
	if err != nil {
		return 0
	}
	// The receiver means its own clock.
	if now, err := http.ParseTime(headers.Get("Date")); err == nil {
		return date.Sub(now)
	}
	return time.Until(date)
}
