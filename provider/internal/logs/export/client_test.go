package export

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/logs"
)

const token = "s3cr3t-t0ken"

// server takes both protocols on one port, with TLS and a client certificate, and keeps what comes with the token.
type server struct {
	collectorpb.UnimplementedLogsServiceServer
	store
	*httptest.Server
	host *memoryHost
}

func (s *server) Export(ctx context.Context, m *message) (*collectorpb.ExportLogsServiceResponse, error) {
	p, err := s.export(ctx, m)
	return &collectorpb.ExportLogsServiceResponse{PartialSuccess: p}, err
}

func (s *server) exportOverHTTP(w http.ResponseWriter, r *http.Request) {
	var m message
	body, _ := io.ReadAll(r.Body)
	if r.Header.Get("Content-Type") != protobufType || proto.Unmarshal(body, &m) != nil {
		w.WriteHeader(http.StatusUnsupportedMediaType)
		return
	}
	response, _ := s.Export(r.Context(), &m)
	body, _ = proto.Marshal(response)
	w.Header().Set("Content-Type", protobufType)
	_, _ = w.Write(body)
}

func newServer(t *testing.T) *server {
	s, rpc, routes := &server{}, grpc.NewServer(), http.NewServeMux()
	collectorpb.RegisterLogsServiceServer(rpc, s)
	routes.Handle("POST /opentelemetry.proto.collector.logs.v1.LogsService/Export", rpc)
	routes.HandleFunc("POST /v1/logs", s.exportOverHTTP)
	routes.HandleFunc("POST /otlp/v1/logs", s.exportOverHTTP)
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			http.Error(w, "who is that?", http.StatusUnauthorized)
			return
		}
		routes.ServeHTTP(w, r)
	}))
	s.EnableHTTP2, s.TLS, s.Config.ErrorLog = true, &tls.Config{ClientAuth: tls.RequireAnyClientCert}, log.New(io.Discard, "", 0)
	s.StartTLS()
	t.Cleanup(s.Close)
	key, _ := x509.MarshalPKCS8PrivateKey(s.TLS.Certificates[0].PrivateKey)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
	s.host = &memoryHost{secrets: map[string]map[string][]byte{
		"headers": {"Authorization": []byte("Bearer " + token + "\n")},
		"tls":     {"ca.crt": certificate, "tls.crt": certificate, "tls.key": pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})},
	}}
	return s
}

func (s *server) client(t *testing.T, protocol, path string) *client {
	c := &client{host: s.host, config: config.LogExport{Endpoint: s.URL + path, Protocol: protocol, HeadersSecret: "headers", TLSSecret: "tls"}}
	t.Cleanup(c.close)
	return c
}

func lines(texts ...string) *message {
	return request{partOf(batchAfter(logs.Position{}, "a", texts...))}.encode("east", lineTime)
}

func TestEachProtocolCarriesLinesWithTLSAndHeaders(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	for _, c := range [][2]string{{"grpc", ""}, {"", ""}, {"", "/"}, {"", "/v1/logs"}, {"", "/otlp"}} {
		s := newServer(t)
		s.answerWith(func(*message) (*partial, error) {
			return &partial{RejectedLogRecords: 1, ErrorMessage: token + " is old"}, nil
		})
		p, err := s.client(t, c[0], c[1]).export(t.Context(), lines("\xff", long))
		if got, _ := s.texts("a"); err != nil || len(got) != 2 || got[0] != `\xff` || got[1] != long {
			t.Errorf("%q: %d lines arrived: %v", c, len(got), err)
		}
		if p.GetRejectedLogRecords() != 1 || p.GetErrorMessage() != "*** is old" {
			t.Errorf("%q: the partial success is %v", c, p)
		}
	}
}

func TestAWrongSecretIsNamedAndAMendedOneIsUsed(t *testing.T) {
	for _, protocol := range []string{"grpc", "http/protobuf"} {
		s := newServer(t)
		c, good := s.client(t, protocol, ""), s.host.secrets["tls"]
		for _, wrong := range []struct {
			name string
			data map[string][]byte
			want string
		}{
			{"headers", nil, "the Secret headers of logs.export.headersSecret: it is missing"},
			{"headers", map[string][]byte{"Authorization": []byte("Bearer old")}, credentialsHint},
			{"headers", map[string][]byte{"Authorization": []byte(token + "\nX: y")}, "the value of Authorization has a line break"},
			{"tls", map[string][]byte{"ca.pem": good["ca.crt"]}, "neither ca.crt nor tls.crt"},
			{"tls", map[string][]byte{"ca.crt": []byte(token)}, "ca.crt holds no certificate"},
			{"tls", map[string][]byte{"tls.crt": good["tls.crt"]}, "tls.crt and tls.key"},
			{"tls", map[string][]byte{"tls.crt": good["tls.crt"], "tls.key": good["tls.key"]}, "certificate"},
		} {
			right := s.host.secrets[wrong.name]
			s.host.secrets[wrong.name], c.opened = wrong.data, time.Now().Add(-2*connectionAge)
			_, err := c.export(t.Context(), lines("1"))
			if err == nil || !strings.Contains(err.Error(), wrong.want) || strings.Contains(err.Error(), token) || failureOf(err).cause != transient {
				t.Errorf("%s: got %v, want %q", protocol, err, wrong.want)
			}
			s.host.secrets[wrong.name] = right
			if _, err := c.export(t.Context(), lines("1")); err != nil {
				t.Errorf("%s: once %q is mended: %v", protocol, wrong.want, err)
			}
		}
	}
}

func TestAnAnswerOverHTTPSaysWhatToDoNext(t *testing.T) {
	var followed atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
	defer elsewhere.Close()
	refusal, _ := proto.Marshal(status.New(codes.InvalidArgument, "bad Bearer "+token).Proto())
	for _, c := range []struct {
		code                int
		header, value, body string
		want                failure
	}{
		{400, "Content-Type", protobufType, string(refusal), failure{refusedContent, "400 Bad Request: bad ***", 0, true}},
		{400, "Content-Type", "text/plain", "http: request body too large\n", failure{tooLarge, "400 Bad Request: http: request body too large", 0, false}},
		{413, "Content-Type", "text/html", "<html>", failure{tooLarge, "413 Request Entity Too Large", 0, false}},
		{429, "Retry-After", "7", "", failure{transient, "429 Too Many Requests", 7 * time.Second, false}},
		{503, "Retry-After", "soon", "", failure{transient, "503 Service Unavailable", 0, false}},
		{500, "Content-Type", "text/plain", "a\n\xffb", failure{internalError, "500 Internal Server Error: a b", 0, false}},
		{404, "Content-Type", "text/plain", "", failure{transient, "404 Not Found", 0, false}},
		{200, "Content-Type", "text/html", "<html>", failure{message: "the answer is a web page, such as one to log in, and not OTLP"}},
		{307, "Location", elsewhere.URL, "", failure{message: "307 Temporary Redirect: farnode follows no redirect, so set logs.export.endpoint to where it leads"}},
	} {
		s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set(c.header, c.value)
			w.WriteHeader(c.code)
			_, _ = io.WriteString(w, c.body)
		}))
		host := &memoryHost{secrets: map[string]map[string][]byte{"headers": {"Authorization": []byte("Bearer " + token)}}}
		_, err := (&client{host: host, config: config.LogExport{Endpoint: s.URL, HeadersSecret: "headers"}}).export(t.Context(), lines("1"))
		s.Close()
		if c.want.message = "sending logs to " + s.URL + ": " + c.want.message; failureOf(err) != c.want || followed.Load() {
			t.Errorf("got %+v, want %+v", failureOf(err), c.want)
		}
	}
}

func TestAnAnswerOverGRPCSaysWhatToDoNext(t *testing.T) {
	s := newServer(t)
	c := s.client(t, "grpc", "")
	throttled, _ := status.New(codes.ResourceExhausted, "slow down").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(time.Minute)})
	for answer, want := range map[*status.Status]failure{
		throttled:                                {retryAfter: time.Minute},
		status.New(codes.Unavailable, token):     {},
		status.New(codes.InvalidArgument, token): {cause: refusedContent},
		status.New(codes.Internal, token):        {cause: internalError},
	} {
		s.failWith(answer.Err())
		_, err := c.export(t.Context(), lines("1"))
		if got := failureOf(err); err == nil || got.cause != want.cause || got.retryAfter != want.retryAfter || strings.Contains(got.message, token) {
			t.Errorf("%v gives %+v", answer, got)
		}
	}
	if _, err := c.export(t.Context(), lines(strings.Repeat("x", 4<<20))); failureOf(err).cause != tooLarge {
		t.Errorf("a message past the default limit gives %+v", failureOf(err))
	}
}
