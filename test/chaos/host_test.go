package chaos

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/chaos/check"
	"github.com/farnode/farnode/test/sandbox"
)

// installation is farnode on one host: two replicas under the shipped rights, and their links.
type installation struct {
	*run
	host             *sandbox.Cluster
	user             client
	workloads        *objectCache
	toHost, toRemote *hookedLink
	replicas         []*replica
	// signalling is held by the fault that stops or starts replicas.
	signalling sync.Mutex
	// traffic is the pod that uses the network, once it runs.
	traffic atomic.Pointer[trafficPod]
}

type replica struct {
	*sandbox.Farnode
	tokens []string
	// busy is held by a fault, so that the replica stays down for as long as that wants.
	busy sync.Mutex
}

// A hook reports whether it has dealt with an exchange.
type hook func(*sandbox.Exchange) bool

// hookedLink is a link on which the faults of a process and those of the link itself each have a hook.
type hookedLink struct {
	*sandbox.Link
	name         string
	trap, tamper atomic.Pointer[hook]
	// tunnels holds each open *tunnel as a key.
	tunnels sync.Map
}

func (r *run) newHookedLink(name string, c *sandbox.Cluster) *hookedLink {
	p := &hookedLink{Link: c.Link(r), name: name}
	p.Hook(func(e *sandbox.Exchange) {
		if e.Object.Subresource == "portforward" {
			p.trackTunnel(e)
		}
		for _, h := range []*hook{p.trap.Load(), p.tamper.Load()} {
			if h != nil && (*h)(e) {
				return
			}
		}
	})
	return p
}

func (r *run) install(index int) *installation {
	host := r.hosts[index]
	s := &installation{
		run: r, host: host, user: r.client(host, check.User),
		toHost: r.newHookedLink("host", host), toRemote: r.newHookedLink("remote", r.remote),
	}
	s.workloads = r.watch(s.user, func(*check.Object, bool) {})
	for i := range 2 {
		actor := check.Actor{Party: check.Farnode, Host: host.Name, Replica: i}
		onHost, onRemote := r.account(host, actor), r.account(r.remote, actor)
		host.GrantClusterWide(r, onHost, box.HostRules(r, r.name, r.networkConfig())...)
		for _, namespace := range r.remoteNamespaces() {
			r.remote.Grant(r, onRemote, namespace, box.RemoteRules(r)...)
		}
		farnode := box.StartFarnode(r, sandbox.FarnodeOptions{
			NodeName: r.name, HostKubeconfig: s.toHost.As(onHost).Kubeconfig, RemoteKubeconfig: s.toRemote.As(onRemote).Kubeconfig,
			Config: r.usualConfig().String(), Binary: r.binary,
		})
		s.replicas = append(s.replicas, &replica{Farnode: farnode, tokens: []string{onHost.Token, onRemote.Token}})
	}
	for i := range secrets {
		_, err := s.user.create(secretKind, metav1.ObjectMeta{Name: secretName(i)}, fields{"stringData": fields{"of": host.Name}})
		r.expect(err)
	}
	// These select no node, and are none of farnode's business.
	r.makeForeign(s.user, podKind, "bystander")
	r.makeForeign(s.user, jobKind, "bystander")
	r.makeForeign(r.stranger, secretKind, secretName(index))
	sandbox.Eventually(r, func() error {
		_, err := host.Client.CoreV1().Nodes().Get(r.ctx, r.name, metav1.GetOptions{})
		return err
	})
	r.background.Go(s.supervise)
	return s
}

// supervise does what a Deployment does. farnode exits, for one, if the host rejects its token as it starts.
func (s *installation) supervise() {
	for pause(s.ctx, 500*time.Millisecond) {
		for i, r := range s.replicas {
			if !r.busy.TryLock() {
				continue
			}
			if !r.Running() {
				lines := strings.Split(strings.TrimSpace(r.Log()), "\n")
				s.Logf("farnode-%s-%d exited: %s", s.host.Name, i, lines[len(lines)-1])
				r.Restart()
			}
			r.busy.Unlock()
		}
	}
}

// leader returns the replica that the lease names, or nil.
func (s *installation) leader() *replica {
	lease, err := s.host.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(s.ctx, "farnode-"+s.name, metav1.GetOptions{})
	s.expect(err)
	for _, r := range s.replicas {
		if err == nil && strings.HasSuffix(*lease.Spec.HolderIdentity, r.KubeletAddress) {
			return r
		}
	}
	return nil
}

// random gives each schedule of faults and each story a source of its own, so that timing changes none of their choices.
func (s *installation) random(purpose string, n int) *rand.Rand {
	return rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Appendln(nil, s.seed, s.host.Name, purpose, n))))
}
