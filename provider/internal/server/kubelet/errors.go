package kubelet

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const maxErrorBytes = 16 << 10

// httpError is an error as a kubelet gives it: a status code and plain text.
type httpError struct {
	code    int
	message string
}

func (e httpError) Error() string { return e.message }

func asHTTPError(err error) httpError {
	if e, ok := errors.AsType[httpError](err); ok {
		return e
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Code >= http.StatusBadRequest {
		return httpError{int(status.ErrStatus.Code), err.Error()}
	}
	return httpError{http.StatusInternalServerError, err.Error()}
}

// remoteError undoes the wrapping that the remote's API server gave its
// kubelet's error, since the host's is about to wrap it again.
func remoteError(response *http.Response) httpError {
	var body []byte
	if response.StatusCode >= http.StatusBadRequest {
		body, _ = io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // What did arrive is the best there is.
	}
	message := string(body)
	var status metav1.Status
	if json.Unmarshal(body, &status) == nil && status.Kind == "Status" {
		message = strings.TrimPrefix(status.Message, "Internal error occurred: ")
	}
	message = strings.TrimSpace(strings.Map(printable, message))

	switch code := response.StatusCode; {
	case message == "":
		return httpError{max(code, http.StatusInternalServerError), fmt.Sprintf("the remote cluster answered with status %d", code)}
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		// Passed on as it is, it would seem to be about the user's own permissions.
		return httpError{http.StatusBadGateway, "the remote cluster refuses farnode's request: " + message}
	default:
		return httpError{code, message}
	}
}

// printable keeps the remote's words from steering the user's terminal.
func printable(r rune) rune {
	if unicode.IsControl(r) && r != '\n' {
		return ' '
	}
	return r
}

// renamed calls the pod what the user calls it. A copy may have a suffix.
func (e httpError) renamed(remoteName, hostName string) httpError {
	e.message = strings.NewReplacer(
		"pod "+strconv.Quote(remoteName), "pod "+strconv.Quote(hostName),
		"for pod "+remoteName, "for pod "+hostName,
	).Replace(e.message)
	return e
}

// forLogs picks a code whose message reaches the user. For a 404 or a 503 from
// a kubelet's logs, the API server gives a stock sentence instead.
func (e httpError) forLogs() httpError {
	if e.code < http.StatusInternalServerError && e.code != http.StatusTooManyRequests {
		return httpError{http.StatusBadRequest, e.message}
	}
	return httpError{http.StatusInternalServerError, e.message}
}

// writeText is http.Error without its newline, which kubectl would print.
func writeText(w http.ResponseWriter, code int, text string) {
	maps.Copy(w.Header(), textHeader())
	w.WriteHeader(code)
	_, _ = io.WriteString(w, text) // It fails only if the client has gone.
}
