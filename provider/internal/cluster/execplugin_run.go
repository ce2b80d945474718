package cluster

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/term"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	credentialv1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"
)

// A plugin is ended after pluginTimeout, or after loginTimeout where it may ask a person.
const pluginTimeout, loginTimeout = 20 * time.Second, 3 * time.Minute

const credentialKind = "ExecCredential"

// pluginCommand is how to run an exec plugin. Both versions of the protocol have the same fields.
type pluginCommand struct {
	path, apiVersion, installHint string
	args, env                     []string
	// onTerminal says that farnode has one, and interactive that the plugin gets it as its standard input.
	onTerminal, interactive bool
	timeout                 time.Duration
}

func pluginCommandOf(c *rest.Config) (pluginCommand, error) {
	given := c.ExecProvider
	p := pluginCommand{path: given.Command, apiVersion: given.APIVersion, installHint: given.InstallHint, args: given.Args, timeout: pluginTimeout}
	if v1 := credentialv1.SchemeGroupVersion.String(); p.apiVersion != v1 && p.apiVersion != v1+"beta1" {
		return p, fmt.Errorf("its exec plugin has the apiVersion %q; want %s", p.apiVersion, v1)
	}
	p.onTerminal = term.IsTerminal(int(os.Stdin.Fd())) || term.IsTerminal(int(os.Stderr.Fd()))
	p.interactive = term.IsTerminal(int(os.Stdin.Fd())) && given.InteractiveMode != clientcmdapi.NeverExecInteractiveMode
	if p.onTerminal {
		// A login in a browser needs no standard input.
		p.timeout = loginTimeout
	}
	if !p.interactive && given.InteractiveMode == clientcmdapi.AlwaysExecInteractiveMode {
		return p, errors.New("its exec plugin has interactiveMode: Always, and standard input is not a terminal")
	}
	request, err := credentialRequest(c, p.interactive)
	for _, variable := range given.Env {
		p.env = append(p.env, variable.Name+"="+variable.Value)
	}
	p.env = append(p.env, "KUBERNETES_EXEC_INFO="+string(request))
	return p, err
}

func credentialRequest(c *rest.Config, interactive bool) ([]byte, error) {
	request := credentialv1.ExecCredential{
		TypeMeta: metav1.TypeMeta{APIVersion: c.ExecProvider.APIVersion, Kind: credentialKind},
		Spec:     credentialv1.ExecCredentialSpec{Interactive: interactive},
	}
	if c.ExecProvider.ProvideClusterInfo {
		about, err := rest.ConfigToExecCluster(c)
		if err != nil {
			return nil, err
		}
		request.Spec.Cluster = &credentialv1.Cluster{}
		if err := credentialv1.Convert_clientauthentication_Cluster_To_v1_Cluster(about, request.Spec.Cluster, nil); err != nil {
			return nil, err
		}
	}
	return json.Marshal(request)
}

// run returns errors that go on from "the plugin", and quote nothing of its output.
func (p pluginCommand) run(ctx context.Context) (issuedCredential, error) {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, p.path, p.args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), p.env...), os.Stderr
	if p.interactive {
		cmd.Stdin = os.Stdin
	}
	// An agent that the plugin leaves running may hold its output open.
	cmd.WaitDelay = time.Second
	reap := endWithChildren(cmd, p.onTerminal)
	output, err := cmd.Output()
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return p.parse(output)
	case ctx.Err() != nil:
		reap()
		return issuedCredential{}, fmt.Errorf("did not finish within %s, and was ended", p.timeout)
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return issuedCredential{}, errors.New(strings.TrimSpace("is not installed. " + p.installHint))
	default:
		return issuedCredential{}, fmt.Errorf("failed: %w", err)
	}
}

func (p pluginCommand) parse(output []byte) (issuedCredential, error) {
	var answer credentialv1.ExecCredential
	if yaml.Unmarshal(output, &answer) != nil || answer.APIVersion != p.apiVersion || answer.Status == nil {
		return issuedCredential{}, errors.New("did not print an ExecCredential of the kubeconfig's apiVersion")
	}
	status := answer.Status
	issued := issuedCredential{token: status.Token, cert: status.ClientCertificateData, key: status.ClientKeyData}
	if hasOnlyToken := issued.token != "" && issued.cert+issued.key == ""; !hasOnlyToken {
		if _, err := tls.X509KeyPair([]byte(issued.cert), []byte(issued.key)); err != nil {
			return issuedCredential{}, errors.New("printed neither a token alone nor a certificate with its key")
		}
	}
	if status.ExpirationTimestamp != nil {
		issued.expires = status.ExpirationTimestamp.Time
	}
	return issued, nil
}
