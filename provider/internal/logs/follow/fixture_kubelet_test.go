package follow

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// kubelet is a model of the remote's API server and its kubelets, after ReadLogs in k8s.io/cri-client.
type kubelet struct {
	// mu guards all fields, and those of its pods, files and streams.
	mu      sync.Mutex
	changed chan struct{}
	// skew is how far its clock is ahead of farnode's.
	skew    time.Duration
	pods    map[string]*remotePod
	streams map[*stream]bool
	// inotify is how many instances a node has, and watchers how many are taken on each.
	inotify  int
	watchers map[string]int
	// answer, if set, may fail a request. onOpen may give a stream a fault.
	answer func(pod string) error
	onOpen func(*stream)

	requests, gets, mostWatchers int
	sent                         int
}

type remotePod struct {
	// shown is what the API server has, and actual what the kubelet has.
	shown, actual *corev1.Pod
	containers    map[string]*container
	current       *container
}

type container struct {
	file    *file
	running bool
}

type file struct {
	records []record
	next    *file
}

type record struct {
	at   time.Time
	text string
}

func (k *kubelet) locked(f func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	f()
	close(k.changed)
	k.changed = make(chan struct{})
}

func (k *kubelet) now() time.Time { return time.Now().Add(k.skew).UTC() }

func (k *kubelet) Pod(_ context.Context, key types.NamespacedName) (*corev1.Pod, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.gets++
	if pod := k.pods[key.Name]; pod != nil {
		return pod.shown, nil
	}
	return nil, nil
}

func (k *kubelet) Log(ctx context.Context, key types.NamespacedName, options *corev1.PodLogOptions) (io.ReadCloser, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.requests++
	if k.answer != nil {
		if err := k.answer(key.Name); err != nil {
			return nil, err
		}
	}
	pod := k.pods[key.Name]
	if pod == nil {
		return nil, apierrors.NewNotFound(corev1.Resource("pods"), key.Name)
	}
	status := pod.actual.Status.ContainerStatuses[0]
	id := status.ContainerID
	if last := status.LastTerminationState.Terminated; options.Previous && last == nil {
		return nil, apierrors.NewBadRequest("previous terminated container not found")
	} else if options.Previous {
		id = last.ContainerID
	}
	c := pod.containers[id]
	if c == nil {
		return io.NopCloser(strings.NewReader("unable to retrieve container logs for " + id)), nil
	}
	s := &stream{kubelet: k, ctx: ctx, pod: key.Name, node: pod.actual.Spec.NodeName, options: options, container: c, file: c.file, isNewLine: true, budget: -1}
	if options.TailLines != nil {
		s.next = max(0, len(c.file.records)-int(*options.TailLines))
	}
	if k.streams[s] = true; k.onOpen != nil {
		k.onOpen(s)
	}
	return s, nil
}

var (
	errReset = errors.New("connection reset by peer")
	// errStall is a stream that brings nothing more, and does not end.
	errStall = errors.New("stall")
)

type stream struct {
	kubelet   *kubelet
	ctx       context.Context
	pod, node string
	options   *corev1.PodLogOptions
	container *container
	file      *file
	next      int
	isNewLine bool
	out       bytes.Buffer
	watches   bool
	ended     bool
	// After budget more bytes, unless that is -1, it meets its fault.
	budget int
	fault  error
}

func (s *stream) Read(data []byte) (int, error) {
	for s.ctx.Err() == nil {
		s.kubelet.mu.Lock()
		n, err := s.try(data)
		s.kubelet.sent += n
		changed := s.kubelet.changed
		s.kubelet.mu.Unlock()
		if n > 0 || err != nil {
			return n, err
		}
		select {
		case <-changed:
		case <-s.ctx.Done():
		}
	}
	return 0, s.ctx.Err()
}

func (s *stream) try(data []byte) (int, error) {
	if s.budget == 0 && errors.Is(s.fault, errStall) {
		return 0, nil
	} else if s.budget == 0 {
		return 0, s.fault
	}
	s.fill()
	if s.out.Len() == 0 && !s.ended {
		return 0, nil
	}
	if s.budget > 0 {
		data = data[:min(len(data), s.budget, max(s.out.Len(), 1))]
		s.budget -= min(len(data), s.out.Len())
	}
	return s.out.Read(data)
}

func (s *stream) fill() {
	for !s.ended {
		for _, r := range s.file.records[s.next:] {
			if since := s.options.SinceTime; since == nil || !r.at.Before(since.Rfc3339Copy().Time) {
				if s.isNewLine {
					s.out.WriteString(r.at.Format("2006-01-02T15:04:05.000000000Z07:00 "))
				}
				s.out.WriteString(r.text)
			}
			s.isNewLine = strings.HasSuffix(r.text, "\n")
		}
		s.next = len(s.file.records)
		k := s.kubelet
		switch {
		case !s.options.Follow:
			s.ended = true
		case !s.watches && k.watchers[s.node] >= k.inotify:
			s.out.WriteString("failed to create fsnotify watcher: too many open files")
			s.ended = true
		case !s.watches:
			s.watches = true
			k.watchers[s.node]++
			k.mostWatchers = max(k.mostWatchers, k.watchers[s.node])
		case s.file.next != nil:
			s.file, s.next = s.file.next, 0
		case !s.container.running:
			s.ended = true
		default:
			return
		}
	}
}

func (s *stream) Close() error {
	s.kubelet.locked(func() {
		if delete(s.kubelet.streams, s); s.watches {
			s.kubelet.watchers[s.node]--
		}
	})
	return nil
}

// breakStreams has each open stream meet a fault after so many more bytes.
func (k *kubelet) breakStreams(budget int, fault error) {
	k.locked(func() {
		for s := range k.streams {
			s.budget, s.fault = budget, fault
		}
	})
}

func (k *kubelet) followed() (pods []string) {
	k.locked(func() {
		for s := range k.streams {
			if s.watches {
				pods = append(pods, s.pod)
			}
		}
	})
	slices.Sort(pods)
	return pods
}

func (k *kubelet) count(of *int) (n int) {
	k.locked(func() { n = *of })
	return n
}

// write adds a line as a runtime does, in records of at most 16 KiB.
func (c *container) write(at time.Time, text string) {
	for part := range slices.Chunk([]byte(text), recordSize) {
		c.file.records = append(c.file.records, record{at, string(part)})
		at = at.Add(time.Microsecond)
	}
}

// start runs the pod's container, or runs it again.
func (p *remotePod) start(now time.Time) {
	p.actual = p.actual.DeepCopy()
	status := &p.actual.Status.ContainerStatuses[0]
	if status.State.Terminated != nil {
		status.LastTerminationState = status.State
		status.RestartCount++
	}
	status.ContainerID = fmt.Sprintf("containerd://%s-%d", p.actual.UID, status.RestartCount)
	status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(now.Truncate(time.Second))}}
	p.current = &container{file: &file{}, running: true}
	p.containers[status.ContainerID] = p.current
}

func (p *remotePod) exit(now time.Time) {
	p.actual = p.actual.DeepCopy()
	status := &p.actual.Status.ContainerStatuses[0]
	status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ContainerID: status.ContainerID, ExitCode: 1, StartedAt: status.State.Running.StartedAt, FinishedAt: metav1.NewTime(now.Truncate(time.Second)),
	}}
	if p.current.running = false; p.actual.Spec.RestartPolicy == corev1.RestartPolicyNever {
		p.actual.Status.Phase = corev1.PodFailed
	}
}
