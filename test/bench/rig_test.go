//go:build bench

package bench

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/farnode/farnode/test/sandbox"
)

// rig is a host and a remote for one repeat.
type rig struct {
	*testing.T
	// ctx ends with the test, or with the first error of anything in the background.
	ctx          context.Context
	abort        context.CancelCauseFunc
	host, remote *side
	// remoteAccount is that of every farnode.
	remoteAccount *sandbox.User
	// limitOnHost writes as the farnode of the played node would.
	limitOnHost *side
}

// side is one cluster. Its clients are a service account's, as farnode's are, and use protobuf where they can.
type side struct {
	*sandbox.Cluster
	core    kubernetes.Interface
	dynamic dynamic.Interface
}

// playedRig has no real node. Its host keeps its scheduler, which contends with whoever binds a pod.
func playedRig(t *testing.T, kinds ...kind) *rig {
	r := newRig(t, func(name string) *sandbox.Cluster {
		c := box.ControlPlane(t, name)
		c.InstallCRDs(t, sandbox.RayJob)
		return c
	})
	r.remote.StopScheduler(t)
	r.addPlayedNode(r.host)
	r.addPlayedNode(r.remote)
	for _, k := range kinds {
		r.play(k)
	}
	return r
}

func realRig(t *testing.T) *rig {
	box.NeedNodes(t)
	return newRig(t, func(name string) *sandbox.Cluster {
		if name == "host" {
			return box.ControlPlane(t, name)
		}
		return box.PrivateCluster(t, name)
	})
}

func newRig(t *testing.T, start func(name string) *sandbox.Cluster) *rig {
	r := &rig{T: t}
	r.ctx, r.abort = context.WithCancelCause(t.Context())
	var starting sync.WaitGroup
	starting.Go(func() { box.FarnodeBinary(t) })
	for name, s := range map[string]**side{"host": &r.host, "remote": &r.remote} {
		starting.Go(func() {
			c := start(name)
			*s = connect(c, c.Admin(t))
		})
	}
	starting.Wait()
	if t.Failed() {
		t.FailNow()
	}
	r.equip()
	return r
}

func connect(c *sandbox.Cluster, user *sandbox.User) *side {
	typed := rest.CopyConfig(user.Config)
	typed.ContentType = runtime.ContentTypeProtobuf
	return &side{c, kubernetes.NewForConfigOrDie(typed), dynamic.NewForConfigOrDie(user.Config)}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err, "; in the background: ", context.Cause(r.ctx))
	}
}

// expect is must for any goroutine.
func (r *rig) expect(err error) bool {
	if err != nil {
		r.abort(err)
	}
	return err == nil
}

// namespace is on both sides, and is never deleted: that would slow what is measured next.
func (r *rig) namespace() string {
	name := sandbox.UniqueName(r)
	r.addNamespace(r.host, name)
	r.addNamespace(r.remote, name)
	return name
}

func (r *rig) addNamespace(s *side, name string) {
	_, err := s.core.CoreV1().Namespaces().
		Create(r.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	r.must(err)
	sandbox.Eventually(r, func() error {
		_, err := s.core.CoreV1().ServiceAccounts(name).Get(r.ctx, "default", metav1.GetOptions{})
		return err
	})
}

// startFarnode gives it no setting but its addresses, and returns when it serves.
func (r *rig) startFarnode(remoteKubeconfig string) *sandbox.Farnode {
	return r.startConfigured(remoteKubeconfig, "")
}

// startConfigured takes a config file after its header.
func (r *rig) startConfigured(remoteKubeconfig, config string) *sandbox.Farnode {
	node := sandbox.UniqueName(r)
	options := sandbox.FarnodeOptions{NodeName: node, HostKubeconfig: r.hostAccount(node, config).Kubeconfig, RemoteKubeconfig: remoteKubeconfig}
	if config != "" {
		options.Config = "apiVersion: farnode.dev/v1alpha1\nkind: Config\n" + config
	}
	if *profilesFlag != "" {
		options.Flags = []string{"--profiling"}
	}
	f := box.StartFarnode(r, options)
	r.awaitServing(f)
	return f
}

func (r *rig) awaitServing(f *sandbox.Farnode) {
	sandbox.Eventually(r, func() error {
		r.must(context.Cause(r.ctx))
		node, err := r.host.core.CoreV1().Nodes().Get(r.ctx, f.NodeName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for _, c := range node.Status.Conditions {
			if c.Type == "KubeletAPIReady" && c.Status == corev1.ConditionTrue {
				return fetch(io.Discard, f, "/readyz")
			}
		}
		return fmt.Errorf("node %s does not serve yet", f.NodeName)
	})
}

// profile saves one of farnode's profiles in the background, if the run asks for them.
func (r *rig) profile(f *sandbox.Farnode, name, query string) {
	if *profilesFlag == "" {
		return
	}
	file, err := os.Create(filepath.Join(*profilesFlag, name+".pprof"))
	r.must(err)
	go func() {
		defer file.Close()
		for fetch(io.Discard, f, "/healthz") != nil && f.Running() {
			time.Sleep(10 * time.Millisecond)
		}
		if err := fetch(file, f, "/debug/pprof/"+query); err != nil {
			fmt.Fprintln(os.Stderr, "no profile", name+":", err)
		}
	}()
}

// direct keeps the user's HTTP proxy out.
var direct = &http.Client{Transport: &http.Transport{}}

func fetch(to io.Writer, f *sandbox.Farnode, path string) error {
	response, err := direct.Get("http://" + f.MetricsAddress + path)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", path, response.Status)
	}
	_, err = io.Copy(to, response.Body)
	return err
}
