package sandbox

import (
	"bufio"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"
)

// Skew has the cluster's clock seem to be so far ahead, or behind if that is negative: it moves the date of each answer,
// and every timestamp in one. Call it before the link's first use.
func (l *Link) Skew(ahead time.Duration) {
	l.proxy.Transport = skewedTransport{l.proxy.Transport, ahead}
}

type skewedTransport struct {
	next  http.RoundTripper
	ahead time.Duration
}

func (t skewedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	// Only plain JSON can be rewritten.
	request.Header.Set("Accept", strings.ReplaceAll(request.Header.Get("Accept"), "application/vnd.kubernetes.protobuf", "application/json"))
	request.Header.Del("Accept-Encoding")
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	response.Header.Set("Date", time.Now().Add(t.ahead).UTC().Format(http.TimeFormat))
	if strings.HasPrefix(response.Header.Get("Content-Type"), "application/json") {
		response.Body = &skewedBody{Closer: response.Body, lines: bufio.NewReader(response.Body), ahead: t.ahead}
	}
	return response, nil
}

// skewedBody goes by lines, as a watch does. It keeps their lengths.
type skewedBody struct {
	io.Closer
	lines *bufio.Reader
	ahead time.Duration
	rest  []byte
}

const secondsLayout = "2006-01-02T15:04:05"

var timestamp = regexp.MustCompile(`"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z"`)

func (b *skewedBody) Read(into []byte) (int, error) {
	if len(b.rest) == 0 {
		line, err := b.lines.ReadBytes('\n')
		if len(line) == 0 {
			return 0, err
		}
		for _, at := range timestamp.FindAllIndex(line, -1) {
			seconds := line[at[0]+1:][:len(secondsLayout)]
			if was, err := time.Parse(secondsLayout, string(seconds)); err == nil {
				copy(seconds, was.Add(b.ahead).Format(secondsLayout))
			}
		}
		b.rest = line
	}
	count := copy(into, b.rest)
	b.rest = b.rest[count:]
	return count, nil
}
