package install

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/farnode/farnode/provider/internal/cluster"
)

// ReadKubeconfig returns one context of a kubeconfig file, with all that it needs inside it. server may replace its address.
func ReadKubeconfig(file, context, server string) ([]byte, error) {
	raw, err := cluster.LoadKubeconfig(file)
	if err != nil {
		return nil, err
	}
	raw.CurrentContext = cmp.Or(context, raw.CurrentContext)
	if raw.CurrentContext == "" {
		return nil, fmt.Errorf("%s has no current-context; choose one with --remote-context", file)
	}
	if err := cmp.Or(cluster.CheckSecretFields(raw, ""), clientcmdapi.MinifyConfig(raw), clientcmdapi.FlattenConfig(raw)); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	for _, user := range raw.AuthInfos {
		if err := inlineToken(user, file); err != nil {
			return nil, err
		}
	}
	for _, c := range raw.Clusters {
		c.Server = cmp.Or(server, c.Server)
	}
	return clientcmd.Write(*raw)
}

// inlineToken puts the content of a user's token file into the kubeconfig.
func inlineToken(user *clientcmdapi.AuthInfo, kubeconfigFile string) error {
	if user.TokenFile == "" {
		return nil
	}
	// The kubeconfig's author could otherwise have any file of this machine sent to their server.
	if dir, err := filepath.Abs(filepath.Dir(kubeconfigFile)); err != nil || filepath.Dir(user.TokenFile) != dir {
		return fmt.Errorf("%s takes its token from a file that is not beside it; put the token in the kubeconfig", kubeconfigFile)
	}
	token, err := os.ReadFile(user.TokenFile)
	if err != nil {
		// The error has the path, which may be a token in the wrong field.
		return fmt.Errorf("%s: its tokenFile cannot be read: %w", kubeconfigFile, errors.Unwrap(err))
	}
	user.Token = strings.TrimSpace(string(token))
	user.TokenFile = ""
	return nil
}

// ForToken returns a kubeconfig that leads where like does, or else to server, with a token and none of like's credentials.
func ForToken(like *rest.Config, server, token string) ([]byte, error) {
	like = rest.CopyConfig(like)
	if err := rest.LoadTLSFiles(like); err != nil {
		return nil, err
	}
	const name = "remote"
	return clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{name: {
			Server:                   cmp.Or(server, like.Host),
			CertificateAuthorityData: like.CAData,
			TLSServerName:            like.ServerName,
			InsecureSkipTLSVerify:    like.Insecure,
		}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
}

// ReplaceToken returns a kubeconfig that differs from a stored one only in its token.
func ReplaceToken(kubeconfig []byte, old, token string) ([]byte, error) {
	raw, err := cluster.ParseKubeconfig(storedName, kubeconfig)
	if err != nil {
		return nil, err
	}
	for _, user := range raw.AuthInfos {
		if user.Token == old {
			user.Token = token
		}
	}
	return clientcmd.Write(*raw)
}

// storedName is what errors call the kubeconfig in the host's Secret.
const storedName = "the remote's stored kubeconfig"

// Trusted returns how to connect with what ReadKubeconfig or ForToken returned.
func Trusted(kubeconfig []byte) (*rest.Config, error) {
	raw, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil, err
	}
	return cluster.ClientConfig("the remote's kubeconfig", raw)
}

// ErrNotSelfContained is for a stored kubeconfig that only farnode's pods may use.
var ErrNotSelfContained = errors.New(
	"the remote's stored kubeconfig runs a program or names files, which only farnode's pods do on its word")

// Stored returns how to connect with a kubeconfig from the host. Whoever can write that Secret must
// not get to run a program on this machine, or have one of its files sent somewhere.
func Stored(kubeconfig []byte) (*rest.Config, error) {
	raw, err := cluster.ParseKubeconfig(storedName, kubeconfig)
	if err != nil {
		return nil, err
	}
	for _, u := range raw.AuthInfos {
		runsProgram := u.Exec != nil || u.AuthProvider != nil
		namesFiles := u.TokenFile != "" || u.ClientCertificate != "" || u.ClientKey != ""
		if runsProgram || namesFiles {
			return nil, ErrNotSelfContained
		}
	}
	for _, c := range raw.Clusters {
		if c.CertificateAuthority != "" {
			return nil, ErrNotSelfContained
		}
	}
	return cluster.ClientConfig(storedName, raw)
}

// CheckServer refuses an address that cannot lead to the remote from a pod.
func CheckServer(server string) error {
	// join keeps --remote-server in an annotation.
	if strings.Contains(server, "@") {
		return errors.New("the remote's address must not hold a user name or a password")
	}
	address, err := url.Parse(server)
	if err != nil || address.Host == "" {
		return errors.New("the remote's address is not a URL such as https://10.0.0.1:6443; give one with --remote-server")
	}
	ip := net.ParseIP(address.Hostname())
	isThisMachine := ip.IsLoopback() || ip.IsUnspecified() || address.Hostname() == "localhost"
	if isThisMachine {
		return fmt.Errorf("the remote's address %s means this machine, which the host's pods cannot reach; give theirs with --remote-server",
			address.Host)
	}
	return nil
}
