package kubelet

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
)

func TestLinesAreBatchedButNeverHeldBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, kubelet := io.Pipe()
		reader := newReadAhead(source)
		buffer := make([]byte, 100)
		broken := errors.New("broken")
		for _, lines := range []string{"a\n", "b\nc\nd\n"} {
			for line := range strings.Lines(lines) {
				_, _ = io.WriteString(kubelet, line)
			}
			synctest.Wait()
			if n, err := reader.Read(buffer); err != nil || string(buffer[:n]) != lines {
				t.Errorf("read %q, %v; want %q", buffer[:n], err, lines)
			}
		}
		_, _ = io.WriteString(kubelet, "last\n")
		kubelet.CloseWithError(broken)
		if rest, err := io.ReadAll(reader); string(rest) != "last\n" || !errors.Is(err, broken) {
			t.Errorf("the end is %q, %v", rest, err)
		}
	})
}

func TestASlowReaderHoldsUpTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := strings.NewReader(strings.Repeat("line\n", 1<<18))
		reader := newReadAhead(io.NopCloser(iotest.HalfReader(log)))
		// The test would not end if Close left the reading ahead to wait.
		defer reader.Close()
		synctest.Wait()
		if read := log.Size() - int64(log.Len()); read == 0 || read > readAheadLimit+readAheadStep {
			t.Errorf("%d bytes were read ahead", read)
		}
	})
}
