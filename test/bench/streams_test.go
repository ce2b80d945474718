//go:build bench

package bench

import (
	"context"
	"fmt"
	"io"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

const (
	mib         = 1 << 20
	followers   = 200
	followedMiB = 1
	logMiB      = 64
)

// A transfer moves a share of its full size through one cluster's API server, and returns the bytes.
type transfer func(s *side, share float64) int64

func TestStreams(t *testing.T) {
	r := realRig(t)
	f := r.startFarnode(r.remoteAccount.Kubeconfig)
	w := r.through(f, pods{})
	talker, large := w.logger(followedMiB, "sleep 3600"), w.logger(logMiB, "true")

	w.compare(f, "exec", func(s *side, share float64) int64 {
		size := int64(1024 * share)
		return w.kubectl(s, size*mib, "exec", talker, "--", "dd", "if=/dev/zero", "bs=1M", fmt.Sprint("count=", size))
	})
	w.compare(f, "logs", func(s *side, share float64) int64 {
		size := int64(logMiB * mib * share)
		return w.kubectl(s, size, "logs", large, fmt.Sprint("--limit-bytes=", size))
	})
	w.compare(f, "followers", func(s *side, share float64) int64 {
		return w.followers(s, talker, int64(followedMiB*1024*share))
	})
}

// compare has both routes read the same pod, which has one name on both clusters.
func (w *route) compare(f *sandbox.Farnode, name string, move transfer) {
	rate := func(s *side, share float64) float64 {
		began := time.Now()
		return float64(move(s, share)) / mib / time.Since(began).Seconds()
	}
	f.ResetPeak()
	rate(w.host, 0.25)
	small, floor := f.Usage().Peak, rate(w.remote, 1)
	w.profile(f, name, "profile?seconds=2")
	before := f.Usage().CPU
	w.ratio("stream/"+name, rate(w.host, 1), floor)
	w.Logf("farnode took %s of CPU", f.Usage().CPU-before)
	w.ratio("stream/"+name+"/memory", f.Usage().Peak, small)
}

// logger returns a pod that has printed this much, in lines of 1 KiB.
func (w *route) logger(sizeMiB int64, then string) (name string) {
	script := fmt.Sprintf(`yes "$(printf %%01023d 0)" | head -n %d; %s`, sizeMiB*1024, then)
	w.template.(*corev1.Pod).Spec.Containers[0].Command = []string{"sh", "-c", script}
	w.script = runs
	if then == "true" {
		w.script = ends
	}
	// A kubelet rotates the log of a running container every ten seconds, and leaves that of one that has ended.
	for range 5 {
		name, wait := w.submit()
		wait()
		time.Sleep(time.Second)
		stream, err := w.remote.core.CoreV1().Pods(w.namespace).GetLogs(name, &corev1.PodLogOptions{}).Stream(w.ctx)
		w.must(err)
		n, err := io.Copy(io.Discard, stream)
		_ = stream.Close()
		w.must(err)
		if n == sizeMiB*mib {
			return name
		}
		w.must(w.host.core.CoreV1().Pods(w.namespace).Delete(w.ctx, name, metav1.DeleteOptions{}))
	}
	w.Fatalf("no pod kept a log of %d MiB", sizeMiB)
	return ""
}

func (w *route) kubectl(s *side, want int64, args ...string) int64 {
	cmd := s.KubectlCommand(w.ctx, append([]string{"--namespace", w.namespace}, args...)...)
	output, err := cmd.StdoutPipe()
	w.must(err)
	w.must(cmd.Start())
	n, err := io.Copy(io.Discard, output)
	w.must(err)
	w.must(cmd.Wait())
	if n != want {
		w.Fatalf("kubectl %v on %s printed %d bytes of %d", args, s.Name, n, want)
	}
	return n
}

// followers closes no stream until each has delivered its lines.
func (w *route) followers(s *side, pod string, lines int64) int64 {
	ctx, cancel := context.WithTimeout(w.ctx, sandbox.Timeout)
	defer cancel()
	var reading sync.WaitGroup
	for range followers {
		reading.Go(func() {
			stream, err := s.core.CoreV1().Pods(w.namespace).
				GetLogs(pod, &corev1.PodLogOptions{Follow: true, TailLines: &lines}).Stream(ctx)
			if w.expect(err) {
				_, err = io.CopyN(io.Discard, stream, lines*1024)
				w.expect(err)
			}
		})
	}
	reading.Wait()
	w.must(context.Cause(w.ctx))
	return followers * lines * 1024
}
