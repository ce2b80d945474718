package follow

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/logs"
)

var (
	// errInterrupted ends a pass through no fault of the remote's.
	errInterrupted = errors.New("the read is to begin again")
	errSilent      = errors.New("the remote does not answer")
	errInotify     = errors.New("the node has no inotify instance or watch left")
	// errKubelet is for any other error that a kubelet writes into the log.
	errKubelet = errors.New("the kubelet cannot read the log")
)

// maxErrorText bounds what is repeated of the remote's words.
const maxErrorText = 512

// A kubelet has sent its status line before it opens the log. So it writes any error as text, with no timestamp and no newline.
var (
	inotifyTexts = [][]byte{[]byte("failed to create fsnotify watcher: "), []byte(`failed to watch directory "`), []byte(`failed to watch file "`)}
	// removedText is its error for a container that was removed while it waited at the log's end.
	removedText = []byte("rpc error: code = NotFound desc = ")
)

// withoutError takes a kubelet's error off the end of a stream. rest is what came after the last newline.
// The error of a follower can be glued to a line that has not ended.
func withoutError(rest logs.Line, follows bool) (logs.Line, error) {
	cut := func(text []byte) bool {
		at := bytes.LastIndex(rest.Text, text)
		if at >= 0 {
			rest.Text = rest.Text[:at]
		}
		return at >= 0
	}
	switch {
	case follows && slices.ContainsFunc(inotifyTexts, cut):
		return rest, errInotify
	case follows && (!rest.Time.IsZero() || bytes.HasPrefix(rest.Text, removedText)) && cut(removedText):
		return rest, nil
	case rest.Time.IsZero() && len(rest.Text) > 0:
		return logs.Line{}, fmt.Errorf("%w: %q", errKubelet, fault.Clip(string(rest.Text), maxErrorText))
	default:
		return rest, nil
	}
}

// isInotifyError knows that error also where something on the way has given it a newline.
func isInotifyError(line logs.Line) bool {
	return line.Time.IsZero() && slices.ContainsFunc(inotifyTexts, func(text []byte) bool { return bytes.HasPrefix(line.Text, text) })
}

// reason sorts the errors of a read. It is a metric's label.
type reason string

const (
	// absent is a kubelet or an API server that answers, and does not have the log.
	absent reason = "absent"
	// refused is a lack of rights.
	refused reason = "refused"
	inotify reason = "inotify"
	// unavailable is an API server that cannot get the log, as from a node that is down.
	unavailable reason = "unavailable"
	// unreachable is a connection that fails or breaks.
	unreachable reason = "unreachable"
)

func reasonOf(err error) reason {
	var answer apierrors.APIStatus
	switch {
	case errors.Is(err, errInotify):
		return inotify
	case errors.Is(err, errKubelet), apierrors.IsNotFound(err), apierrors.IsBadRequest(err):
		return absent
	case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
		return refused
	case errors.As(err, &answer):
		return unavailable
	default:
		return unreachable
	}
}

// nodeIsGone reports whether the API server has looked for the pod's Node in vain.
func nodeIsGone(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "nodes"
}
