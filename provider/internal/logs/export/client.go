package export

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	"golang.org/x/net/http/httpguts"
	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/version"
)

const (
	requestTimeout = 30 * time.Second
	// connectionAge is how long the Secrets go unread. A new connection also spreads the load over a receiver's replicas.
	connectionAge = time.Minute
	maxAnswer     = 64 << 10
	maxMessage    = 300
)

// client is the receiver of a config. It connects anew, with the Secrets as they are then, after a minute or a failure.
type client struct {
	config config.LogExport
	host   Host

	connection receiver
	headers    map[string]string
	opened     time.Time
}

func (c *client) export(ctx context.Context, message *collectorpb.ExportLogsServiceRequest) (*collectorpb.ExportLogsPartialSuccess, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if c.connection == nil || time.Since(c.opened) > connectionAge {
		c.close()
		if err := c.connect(ctx); err != nil {
			return nil, err
		}
	}
	partial, err := c.connection.export(ctx, message)
	if err == nil {
		if partial != nil {
			partial.ErrorMessage = c.tidy(partial.ErrorMessage)
		}
		return partial, nil
	}
	f := failureOf(err)
	f.message = fmt.Sprintf("sending logs to %s: %s", c.config.Endpoint, c.tidy(err.Error()))
	if f.cause == transient {
		c.close()
	}
	return nil, &f
}

func (c *client) close() {
	if c.connection != nil {
		c.connection.close()
		c.connection = nil
	}
}

func (c *client) connect(ctx context.Context) (err error) {
	endpoint, err := url.Parse(c.config.Endpoint)
	if err != nil {
		return err
	}
	if c.headers, err = fromSecret(ctx, c.host, "headersSecret", c.config.HeadersSecret, headersOf); err != nil {
		return err
	}
	secure, err := fromSecret(ctx, c.host, "tlsSecret", c.config.TLSSecret, tlsOf)
	if err != nil {
		return err
	}
	c.opened = time.Now()
	if c.config.UsesGRPC() {
		c.connection, err = newGRPCReceiver(endpoint, secure, c.headers)
		return err
	}
	c.connection = newHTTPReceiver(endpoint, secure, c.headers)
	return nil
}

// fromSecret returns the zero value if the config names no Secret.
func fromSecret[T any](ctx context.Context, host Host, field, name string, parse func(map[string][]byte) (T, error)) (parsed T, err error) {
	if name == "" {
		return parsed, nil
	}
	data, err := host.Secret(ctx, name)
	if err == nil {
		parsed, err = parse(data)
	}
	if err != nil {
		return parsed, fmt.Errorf("the Secret %s of logs.export.%s: %w", name, field, err)
	}
	return parsed, nil
}

func headersOf(data map[string][]byte) (map[string]string, error) {
	headers := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		// A value that was saved from a file or by echo ends in a newline.
		headers[key] = strings.TrimSpace(string(data[key]))
		if !httpguts.ValidHeaderFieldValue(headers[key]) {
			return nil, fmt.Errorf("the value of %s has a line break or a control character, which no header may have", key)
		}
	}
	return headers, nil
}

func tlsOf(data map[string][]byte) (*tls.Config, error) {
	const caKey = corev1.ServiceAccountRootCAKey
	ca, certificate, key := data[caKey], data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey]
	if len(ca)+len(certificate)+len(key) == 0 {
		return nil, fmt.Errorf("it has neither %s nor %s", caKey, corev1.TLSCertKey)
	}
	secure := &tls.Config{MinVersion: tls.VersionTLS12}
	if len(ca) > 0 {
		if secure.RootCAs = x509.NewCertPool(); !secure.RootCAs.AppendCertsFromPEM(ca) {
			return nil, fmt.Errorf("%s holds no certificate in PEM", caKey)
		}
	}
	if len(certificate)+len(key) > 0 {
		pair, err := tls.X509KeyPair(certificate, key)
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %w", corev1.TLSCertKey, corev1.TLSPrivateKeyKey, err)
		}
		secure.Certificates = []tls.Certificate{pair}
	}
	return secure, nil
}

// localAddress differs with each connection, and would have the Node written for each.
var localAddress = regexp.MustCompile(`\S+:\d+->`)

// tidy makes the words of a receiver fit to be shown. Some repeat the credential that they were sent.
func (c *client) tidy(message string) string {
	var secrets []string
	for _, value := range c.headers {
		secrets = append(secrets, value)
		if _, token, hasScheme := strings.Cut(value, " "); hasScheme {
			secrets = append(secrets, token)
		}
	}
	// The longest goes first, since one value may be part of another.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		if secret != "" {
			message = strings.ReplaceAll(message, secret, "***")
		}
	}
	message = strings.Join(strings.Fields(localAddress.ReplaceAllString(message, "")), " ")
	return fault.Clip(strings.ToValidUTF8(message, ""), maxMessage)
}

func userAgent() string { return "farnode/" + version.String() }

// credentialsHint stands in for a receiver's own words about a credential, which may quote it in any encoding.
const credentialsHint = "check logs.export.headersSecret"
