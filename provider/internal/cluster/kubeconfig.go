package cluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/farnode/farnode/provider/internal/filewatch"
)

// kubeconfigSource is where the way to a cluster is read from, at the start and after each change.
type kubeconfigSource struct {
	files []string
	read  func() (*rest.Config, error)
}

func kubeconfigFile(file string) kubeconfigSource {
	return kubeconfigSource{[]string{file}, func() (*rest.Config, error) { return readKubeconfig(file) }}
}

// readKubeconfig reads one file, and never falls back to the pod's own credentials.
func readKubeconfig(file string) (*rest.Config, error) {
	raw, err := LoadKubeconfig(file)
	if err != nil {
		return nil, err
	}
	return ClientConfig(file, raw)
}

// LoadKubeconfig reads one file. Its errors quote nothing of it.
func LoadKubeconfig(file string) (*clientcmdapi.Config, error) {
	data, err := os.ReadFile(filepath.Clean(file))
	if err != nil {
		return nil, err
	}
	if _, err := ParseKubeconfig(file, data); err != nil {
		return nil, err
	}
	// Only this call notes where each entry is from, which relative paths need.
	raw, err := clientcmd.LoadFromFile(file)
	if err != nil {
		return nil, fmt.Errorf("%s changed while it was read", file)
	}
	pickOnlyContext(raw)
	return raw, clientcmd.ResolveLocalPaths(raw)
}

func pickOnlyContext(raw *clientcmdapi.Config) {
	if raw.CurrentContext == "" && len(raw.Contexts) == 1 {
		for name := range raw.Contexts {
			raw.CurrentContext = name
		}
	}
}

// ClientConfig returns how to connect with a kubeconfig's current context. name is for errors.
func ClientConfig(name string, raw *clientcmdapi.Config) (*rest.Config, error) {
	pickOnlyContext(raw)
	c, err := Connection(clientcmd.NewNonInteractiveClientConfig(*raw, "", &clientcmd.ConfigOverrides{}, nil), "")
	if clientcmd.IsEmptyConfig(err) {
		err = errors.New("it has no current-context that leads to a cluster")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return c, nil
}

// filesOf returns the files that a kubeconfig names, and then its own. It has several if KUBECONFIG lists them.
func filesOf(kubeconfigs []string, c *rest.Config) []string {
	return append([]string{c.BearerTokenFile, c.CertFile, c.KeyFile, c.CAFile}, kubeconfigs...)
}

// fileContents is all that a kubeconfig and the files that it names hold, to see when they change.
type fileContents struct{ kubeconfig, token, cert, key, ca string }

func readContents(kubeconfigs []string, c *rest.Config) fileContents {
	read := filewatch.Read(filesOf(kubeconfigs, c)...)
	return fileContents{token: read[0], cert: read[1], key: read[2], ca: read[3], kubeconfig: strings.Join(read[4:], "\n")}
}
