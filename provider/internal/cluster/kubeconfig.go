package cluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/farnode/farnode/provider/internal/filewatch"
)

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

// filesOf returns a kubeconfig and the files that it names.
func filesOf(file string, c *rest.Config) []string {
	return []string{file, c.BearerTokenFile, c.CertFile, c.KeyFile, c.CAFile}
}

// fileContents is all that a kubeconfig and the files that it names hold, to see when they change.
type fileContents struct{ kubeconfig, token, cert, key, ca string }

func readContents(kubeconfig string, c *rest.Config) fileContents {
	read := filewatch.Read(filesOf(kubeconfig, c)...)
	return fileContents{kubeconfig: read[0], token: read[1], cert: read[2], key: read[3], ca: read[4]}
}
