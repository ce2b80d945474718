//go:build bench

package bench

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

const followedContainers = 1000

func TestLogsOfManyContainers(t *testing.T) {
	r := playedRig(t, pods{})
	c := r.startReceiver()
	// All are on one played node, which has no inotify instances to run out of.
	exporting := c.config(fmt.Sprint("followersPerNode: ", 2*followedContainers))
	f := r.startConfigured(r.remoteAccount.Kubeconfig, exporting)
	r.restartWith(f, "")
	talkers, trips := r.through(f, pods{}), r.through(f, pods{})
	kubelet := r.playLogs(talkers.namespace)
	talkers.script = runs
	talkers.burst(followedContainers)

	measure := func(config string, followers int64) (trip, peak float64) {
		r.restartWith(f, config)
		r.awaitServing(f)
		sandbox.Eventually(r, func() error {
			if open := kubelet.followers.Load(); open != followers {
				return fmt.Errorf("%d logs are followed, not %d", open, followers)
			}
			return nil
		})
		time.Sleep(settling)
		r.profile(f, fmt.Sprint("followed-", followers), "heap?gc=1")
		return trips.trips(100), f.Usage().Peak
	}
	tripWithout, peakWithout := measure("", 0)
	trip, peak := measure(exporting, followedContainers)
	if lines := len(c.take()); lines < followedContainers {
		t.Fatalf("only %d lines were exported", lines)
	}
	r.count("logs/many/memory", peak-peakWithout)
	r.ratio("logs/many/trip", trip, tripWithout)
}

func TestLogsOfALoudContainer(t *testing.T) {
	r := realRig(t)
	c := r.startReceiver()
	f := r.startConfigured(r.remoteAccount.Kubeconfig, c.config(""))
	// The export begins when the loud log is complete, so that its writer does not set the pace.
	r.restartWith(f, "")
	w := r.through(f, pods{})
	loud := w.logger(logMiB, "true")
	w.script, w.template.(*corev1.Pod).Spec.Containers[0].Command = runs, []string{"sh", "-c", "while :; do echo quiet; sleep 0.02; done"}
	_, wait := w.submit()
	wait()
	w.kubectl(w.remote, logMiB*mib, "logs", loud)
	began := time.Now()
	floor := float64(w.kubectl(w.remote, logMiB*mib, "logs", loud)) / mib / time.Since(began).Seconds()

	r.restartWith(f, c.config(""))
	var loudLines, quietLines []arrival
	collect := func() error {
		for _, line := range c.take() {
			if line.size > 1024 {
				loudLines = append(loudLines, line)
			} else {
				quietLines = append(quietLines, line)
			}
		}
		if len(loudLines) < logMiB*1024 {
			return fmt.Errorf("%d loud lines have arrived", len(loudLines))
		}
		return nil
	}
	sandbox.Eventually(r, collect)
	time.Sleep(4 * time.Second)
	r.must(collect())
	first, last := loudLines[0].received, loudLines[len(loudLines)-1].received
	// The clock starts with the first request, so its lines do not count.
	for loudLines[0].received.Equal(first) {
		loudLines = loudLines[1:]
	}
	r.ratio("logs/loud", float64(len(loudLines))/1024/last.Sub(first).Seconds(), floor)
	r.ratio("logs/loud/quiet", p99(delays(quietLines, first, last)), p99(delays(quietLines, last.Add(time.Second), last.Add(3*time.Second))))
}

// delays are those of the lines that were written between two times, in milliseconds.
func delays(lines []arrival, from, to time.Time) (all []float64) {
	for _, line := range lines {
		if line.written.After(from) && line.written.Before(to) {
			all = append(all, millis(line.received.Sub(line.written)))
		}
	}
	return all
}
