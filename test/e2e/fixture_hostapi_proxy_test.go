package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/farnode/farnode/test/player"
	"github.com/farnode/farnode/test/sandbox"
)

const apiServerName = "kubernetes.default.svc"

// An apiCaller is the test in the place of a remote pod's program: it has the pod's address and the pod's token.
type apiCaller struct {
	process player.Process
	token   string
	// standIn and ca are how a listed account's pod finds the proxy.
	standIn string
	ca      []byte
	// entrance is a port on loopback whose connections go on from the pod's network to the stand-in.
	entrance string
}

// awaitCaller waits until a remote pod runs. One that has been told nothing of the proxy takes that from a pod which has.
func (r *rig) awaitCaller(name string, informed *apiCaller) *apiCaller {
	r.Helper()
	c := &apiCaller{}
	var pod *corev1.Pod
	sandbox.Eventually(r, func() (err error) {
		if pod, err = r.remotePod(name); err == nil {
			c.process, err = player.FindProcess(pod.Status)
		}
		return err
	})
	token, err := os.ReadFile(c.process.File("root/var/run/secrets/kubernetes.io/serviceaccount/token"))
	r.must(err)
	if c.token = string(token); informed != nil {
		c.standIn, c.ca = informed.standIn, informed.ca
	} else {
		c.ca, err = os.ReadFile(c.process.File("root/var/run/secrets/kubernetes.io/serviceaccount/ca.crt"))
		r.must(err)
		c.standIn, err = player.Resolve(pod.Spec, apiServerName, 443)
		r.must(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	r.Cleanup(func() { _ = listener.Close() })
	c.entrance = listener.Addr().String()
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go c.carry(conn)
		}
	}()
	return c
}

func (c *apiCaller) carry(client net.Conn) {
	defer client.Close()
	server, err := c.process.Dial(c.standIn, 30*time.Second)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// with returns the caller with another token.
func (c *apiCaller) with(token string) *apiCaller {
	other := *c
	other.token = token
	return &other
}

// client has connections of its own.
func (c *apiCaller) client() kubernetes.Interface {
	return kubernetes.NewForConfigOrDie(&rest.Config{
		Host: "https://" + c.entrance, BearerToken: c.token, QPS: -1, Dial: new(net.Dialer).DialContext,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.ca, ServerName: apiServerName},
	})
}

// A kubectlStream is a kubectl that runs as a caller, in the host namespace.
type kubectlStream struct {
	input io.Writer
	// lines are what it prints, until it ends.
	lines <-chan string
}

func (r *rig) startKubectlAs(c *apiCaller, environment string, args ...string) kubectlStream {
	r.Helper()
	file := filepath.Join(r.TempDir(), "kubeconfig")
	r.must(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:  map[string]*clientcmdapi.Cluster{"a": {Server: "https://" + c.entrance, TLSServerName: apiServerName, CertificateAuthorityData: c.ca}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"a": {Token: c.token}},
		Contexts:  map[string]*clientcmdapi.Context{"a": {Cluster: "a", AuthInfo: "a", Namespace: r.namespace}}, CurrentContext: "a",
	}, file))
	command := r.host.KubectlCommand(r.Context(), append([]string{"--kubeconfig", file}, args...)...)
	command.Env = append(command.Environ(), strings.Fields(environment)...)
	input, err := command.StdinPipe()
	r.must(err)
	output, err := command.StdoutPipe()
	r.must(err)
	command.Stderr = command.Stdout
	r.must(command.Start())
	r.Cleanup(func() { _ = command.Wait() })
	lines := make(chan string, 1000)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(output); scanner.Scan(); {
			lines <- scanner.Text()
		}
	}()
	return kubectlStream{input, lines}
}

// awaitLine waits for a line that holds a text, and returns it. With no text, it waits for the end.
func (r *rig) awaitLine(s kubectlStream, text string) string {
	r.Helper()
	var printed []string
	for timeout := time.After(sandbox.Timeout); ; {
		select {
		case line, open := <-s.lines:
			if !open && text != "" {
				r.Fatalf("kubectl has ended without %q: %q", text, printed)
			}
			if found := text != "" && strings.Contains(line, text); found || !open {
				return line
			}
			printed = append(printed, line)
		case <-timeout:
			r.Fatalf("kubectl has neither ended nor printed %q: %q", text, printed)
		}
	}
}

// checkEchoes is for a kubectl that runs cat.
func (r *rig) checkEchoes(s kubectlStream, text string) {
	r.Helper()
	_, err := fmt.Fprintln(s.input, text)
	r.must(err)
	r.awaitLine(s, text)
}
