package kubelet

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/farnode/farnode/provider/internal/logs/keep"
)

// keptAnswerTimeout is answerTimeout for a log that is kept. It matters until an outage has been noticed.
const keptAnswerTimeout = 5 * time.Second

// containerLogs answers from the remote while that has the log, and otherwise from what is kept.
func (p *proxy) containerLogs(w http.ResponseWriter, r *http.Request) {
	options, err := logOptions(r)
	if err != nil {
		logs.writeError(w, httpError{http.StatusBadRequest, err.Error()})
		return
	}
	host, err := p.hostPod(r)
	if err != nil {
		logs.writeError(w, err)
		return
	}
	timeout := p.answerTimeout
	if p.isKept(host, options) {
		timeout = p.keptAnswerTimeout
	}
	err = p.forward(w, r, logs, host, timeout)
	if err == nil || r.Context().Err() != nil {
		return
	}

	kept, keptErr := p.openKept(host, options)
	dropped, hasHeader := errors.AsType[droppedLogError](err)
	switch {
	case kept != nil:
		defer kept.Close()
		maps.Copy(w.Header(), textHeader())
		_ = kept.Print(w, withSinceTime(options, p.remoteClock.Now())) // It fails only if the client has gone.
	case hasHeader:
		_, _ = io.WriteString(w, dropped.Error()) // The same.
	case keptErr != nil:
		logs.writeError(w, keptErr)
	default:
		logs.writeError(w, err)
	}
}

// withSinceTime counts back from the remote's time, since its kubelet stamped the lines.
func withSinceTime(options *corev1.PodLogOptions, now time.Time) *corev1.PodLogOptions {
	if options.SinceSeconds == nil || options.SinceTime != nil {
		return options
	}
	fixed := *options
	fixed.SinceSeconds, fixed.SinceTime = nil, new(metav1.NewTime(now.Add(-time.Duration(*options.SinceSeconds)*time.Second)))
	return &fixed
}

func (p *proxy) isKept(host *corev1.Pod, options *corev1.PodLogOptions) bool {
	if p.kept == nil {
		return false
	}
	_, found := p.kept.Find(host, options.Container, options.Previous)
	return found
}

// openKept returns neither a log nor an error if the store has nothing to say.
func (p *proxy) openKept(host *corev1.Pod, options *corev1.PodLogOptions) (*keep.Log, error) {
	// What is kept does not tell stdout from stderr.
	wantsOneStream := options.Stream != nil && *options.Stream != corev1.LogStreamAll
	if p.kept == nil || wantsOneStream {
		return nil, nil
	}
	if run, found := p.kept.Find(host, options.Container, options.Previous); found {
		return p.kept.Open(run)
	}
	if current, found := p.kept.Find(host, options.Container, false); found && current.Restarts == 0 {
		return nil, httpError{http.StatusBadRequest, fmt.Sprintf("previous terminated container %q in pod %q not found", options.Container, host.Name)}
	}
	return nil, nil
}

// logOptions reads the parameters as a kubelet does. The host's API server has checked them, unless the caller went through the node.
func logOptions(r *http.Request) (*corev1.PodLogOptions, error) {
	query := logsQuery(r)
	o := &corev1.PodLogOptions{Container: query.Get("container")}
	for name, values := range query {
		var err error
		switch name {
		case "previous":
			err = runtime.Convert_Slice_string_To_bool(&values, &o.Previous, nil)
		case "timestamps":
			err = runtime.Convert_Slice_string_To_bool(&values, &o.Timestamps, nil)
		case "sinceTime":
			err = metav1.Convert_Slice_string_To_Pointer_v1_Time(&values, &o.SinceTime, nil)
		case "sinceSeconds":
			o.SinceSeconds, err = atLeast(1, values)
		case "tailLines":
			o.TailLines, err = atLeast(0, values)
		case "limitBytes":
			o.LimitBytes, err = atLeast(1, values)
		case "stream":
			o.Stream = &values[0]
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return o, nil
}

func atLeast(least int64, values []string) (number *int64, err error) {
	if err := runtime.Convert_Slice_string_To_Pointer_int64(&values, &number, nil); err != nil || *number < least {
		return nil, fmt.Errorf("%.40q is not a whole number of at least %d", values[0], least)
	}
	return number, nil
}
