package index

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	maxSize      = 128 << 20
	fetchTimeout = 5 * time.Minute
)

// location is a URL, or else a path.
type location struct {
	url  *url.URL
	path string
}

func locate(text string) (location, error) {
	if !strings.Contains(text, "://") {
		return location{path: text}, nil
	}
	return locateURL(&url.URL{}, text)
}

func locateURL(base *url.URL, text string) (location, error) {
	// The parser's error would quote a password.
	parsed, err := base.Parse(text)
	if err != nil || !slices.Contains([]string{"http", "https"}, parsed.Scheme) {
		return location{}, errors.New("a location must be a path, or a valid http or https URL")
	}
	return location{url: parsed}, nil
}

// resolve never leads from an index on a server to a file of this machine.
func (l location) resolve(text string) (location, error) {
	if l.url != nil {
		return locateURL(l.url, text)
	}
	found, err := locate(text)
	if found.url == nil && !filepath.IsAbs(text) {
		found.path = filepath.Join(filepath.Dir(l.path), text)
	}
	return found, err
}

// String leaves out the parts of a URL that can hold a credential.
func (l location) String() string {
	if l.url == nil {
		return l.path
	}
	return (&url.URL{Scheme: l.url.Scheme, Host: l.url.Host, Path: l.url.Path}).String()
}

func (l location) read(ctx context.Context) ([]byte, error) {
	body, err := l.open(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, maxSize+1))
	if len(data) > maxSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", l, maxSize>>20)
	}
	return data, err
}

func (l location) open(ctx context.Context) (io.ReadCloser, error) {
	if l.url == nil {
		return os.Open(l.path)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, l.url.String(), nil)
	if err != nil {
		return nil, l.redact(err)
	}
	client := &http.Client{Timeout: fetchTimeout}
	response, err := client.Do(request)
	if err != nil {
		return nil, l.redact(err)
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, fmt.Errorf("%s: %s", l, response.Status)
	}
	return response.Body, nil
}

// redact replaces the whole URL in an error of net/http, since its query may hold a token.
func (l location) redact(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return fmt.Errorf("%s: %w", l, err)
}
