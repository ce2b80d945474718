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

// installation is farnode for one node of one host: two replicas under the shipped rights, and their links.
type installation struct {
	*run
	host             *sandbox.Cluster
	node             string
	user             client
	workloads        *objectCache
	toHost, toRemote *hookedLink
	replicas         []*replica
	// signalling is held by the fault that stops or starts replicas.
	signalling sync.Mutex
	// traffic is the pod that uses the network, once it runs.
	traffic atomic.Pointer[trafficPod]

	// second is the other member of the pool. Only the first has that, the stories and the network.
	second *installation
	// drills are shared by both members, and nil without a pool.
	drills *drills
	// cordoned is held for as long as the node is to stay so.
	cordoned sync.Mutex
}

type replica struct {
	*sandbox.Farnode
	tokens []string
	// busy is held by a fault, so that the replica stays down for as long as that wants.
	busy sync.Mutex
	// killedInDrill says that its last exit needs no explaining.
	killedInDrill atomic.Bool
	actor         check.Actor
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

func (s *installation) newHookedLink(name string, c *sandbox.Cluster) *hookedLink {
	p := &hookedLink{Link: c.Link(s), name: name}
	p.Hook(func(e *sandbox.Exchange) {
		if e.Object.Subresource == "portforward" {
			p.trackTunnel(e)
		}
		if s.drills != nil && s.strikeDrill(e, c == s.host) {
			return
		}
		if s.drills != nil && c == s.remote {
			s.bindAtDelete(e)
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
	s := &installation{run: r, host: host, node: r.name, user: r.client(host, check.User)}
	s.workloads = r.watch(s.user, func(*check.Object, bool) {})
	if r.poolShare > 0 {
		s.drills = &drills{kind: []string{podKind, jobKind}[index], kills: map[moment]int{}}
		s.second = &installation{run: r, host: host, node: r.secondName(), drills: s.drills}
		s.second.start(r.secondConfig(), r.secondName())
	}
	s.start(r.usualConfig(), r.remoteNamespaces()[:2]...)
	for i := range secrets {
		_, err := s.user.create(secretKind, metav1.ObjectMeta{Name: secretName(i)}, fields{"stringData": fields{"of": host.Name}})
		r.expect(err)
	}
	// These select no node, and are none of farnode's business.
	r.makeForeign(s.user, podKind, "bystander")
	r.makeForeign(s.user, jobKind, "bystander")
	r.makeForeign(r.stranger, secretKind, secretName(index))
	return s
}

// start returns when the node is there.
func (s *installation) start(c config, remoteNamespaces ...string) {
	s.toHost, s.toRemote = s.newHookedLink("host", s.host), s.newHookedLink("remote", s.remote)
	for i := range 2 {
		actor := check.Actor{Party: check.Farnode, Host: s.host.Name, Node: s.node, Replica: i}
		onHost, onRemote := s.account(s.host, actor), s.account(s.remote, actor)
		s.host.GrantClusterWide(s, onHost, box.HostRules(s, s.node, c.pool+c.network)...)
		for _, namespace := range remoteNamespaces {
			s.remote.Grant(s, onRemote, namespace, box.RemoteRules(s)...)
		}
		farnode := box.StartFarnode(s, sandbox.FarnodeOptions{
			NodeName: s.node, HostKubeconfig: s.toHost.As(onHost).Kubeconfig, RemoteKubeconfig: s.toRemote.As(onRemote).Kubeconfig,
			Config: c.String(), Binary: s.binary,
		})
		s.replicas = append(s.replicas, &replica{Farnode: farnode, actor: actor, tokens: []string{onHost.Token, onRemote.Token}})
	}
	sandbox.Eventually(s, func() error {
		_, err := s.host.Client.CoreV1().Nodes().Get(s.ctx, s.node, metav1.GetOptions{})
		return err
	})
	s.background.Go(s.supervise)
	if s.drills != nil {
		s.background.Go(s.keepUncordoned)
	}
}

// supervise does what a Deployment does. farnode exits, for one, if the host rejects its token as it starts.
func (s *installation) supervise() {
	for pause(s.ctx, 500*time.Millisecond) {
		for _, r := range s.replicas {
			if !r.busy.TryLock() {
				continue
			}
			if !r.Running() {
				if !r.killedInDrill.Swap(false) {
					lines := strings.Split(strings.TrimSpace(r.Log()), "\n")
					s.Logf("%s exited: %s", r.actor, lines[len(lines)-1])
				}
				r.Restart()
			}
			r.busy.Unlock()
		}
	}
}

// leader returns the replica that the lease names, or nil.
func (s *installation) leader() *replica {
	lease, err := s.host.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(s.ctx, "farnode-"+s.node, metav1.GetOptions{})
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
