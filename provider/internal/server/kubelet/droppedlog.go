package kubelet

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
)

// droppedLogErrors begin what a kubelet says of a container that its runtime has removed. It has sent
// the status 200 by then, so they come as the log: one line, with no newline.
var droppedLogErrors = []string{
	"unable to retrieve container logs for ",
	"failed to try resolving symlinks in path ",
	"failed to open log file ",
}

// droppedLogError is such an answer.
type droppedLogError string

func (e droppedLogError) Error() string { return string(e) }

// logBody is a log from the remote, which reads as empty if it is only a droppedLogError.
// It holds bytes back only for as long as they could be one.
type logBody struct {
	io.ReadCloser
	// rest is nil until the beginning has been looked at.
	rest    io.Reader
	dropped error
}

func (b *logBody) Read(p []byte) (int, error) {
	if b.rest == nil {
		b.rest = b.readBeginning()
	}
	return b.rest.Read(p)
}

func (b *logBody) readBeginning() io.Reader {
	held := make([]byte, 0, readAheadStep)
	for len(held) < cap(held) && mayBeDropped(string(held)) {
		n, err := b.ReadCloser.Read(held[len(held):cap(held)])
		held = held[:len(held)+n]
		if errors.Is(err, io.EOF) && isDropped(string(held)) {
			b.dropped = droppedLogError(held)
			return bytes.NewReader(nil)
		}
		// The body gives its error again once held has been read.
		if err != nil {
			break
		}
	}
	return io.MultiReader(bytes.NewReader(held), b.ReadCloser)
}

func isDropped(text string) bool {
	begins := func(words string) bool { return strings.HasPrefix(text, words) }
	return !strings.Contains(text, "\n") && slices.ContainsFunc(droppedLogErrors, begins)
}

func mayBeDropped(text string) bool {
	isBegun := func(words string) bool { return strings.HasPrefix(words, text) }
	return isDropped(text) || slices.ContainsFunc(droppedLogErrors, isBegun)
}
