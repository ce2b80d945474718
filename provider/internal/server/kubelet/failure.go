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

// failure is an error as a kubelet gives it: a status code and plain text.
type failure struct {
	code    int
	message string
}

func (f failure) Error() string { return f.message }

func asFailure(err error) failure {
	if f, ok := errors.AsType[failure](err); ok {
		return f
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Code >= http.StatusBadRequest {
		return failure{int(status.ErrStatus.Code), err.Error()}
	}
	return failure{http.StatusInternalServerError, err.Error()}
}

// remoteFailure undoes the wrapping that the remote's API server gave its
// kubelet's error, since the host's is about to wrap it again.
func remoteFailure(response *http.Response) failure {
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
		return failure{max(code, http.StatusInternalServerError), fmt.Sprintf("the remote cluster answered with status %d", code)}
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		// Passed on as it is, it would seem to be about the user's own rights.
		return failure{http.StatusBadGateway, "the remote cluster refuses farnode's request: " + message}
	default:
		return failure{code, message}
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
func (f failure) renamed(remoteName, hostName string) failure {
	f.message = strings.NewReplacer(
		"pod "+strconv.Quote(remoteName), "pod "+strconv.Quote(hostName),
		"for pod "+remoteName, "for pod "+hostName,
	).Replace(f.message)
	return f
}

// forLogs picks a code whose message reaches the user. For a 404 or a 503 from
// a kubelet's logs, the API server gives a stock sentence instead.
func (f failure) forLogs() failure {
	if f.code < http.StatusInternalServerError && f.code != http.StatusTooManyRequests {
		return failure{http.StatusBadRequest, f.message}
	}
	return failure{http.StatusInternalServerError, f.message}
}

// writeText is http.Error without its newline, which kubectl would print.
func writeText(w http.ResponseWriter, code int, text string) {
	maps.Copy(w.Header(), textHeader())
	w.WriteHeader(code)
	_, _ = io.WriteString(w, text) // It fails only if the client has gone.
}
