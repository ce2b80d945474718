package cluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

var errorLine = regexp.MustCompile(`line \d+`)

// readKubeconfig reads one file, and never falls back to the pod's own credentials.
func readKubeconfig(file string) (*rest.Config, error) {
	if _, err := os.ReadFile(filepath.Clean(file)); err != nil {
		return nil, err
	}
	raw, err := clientcmd.LoadFromFile(file)
	if err != nil {
		// The parser's own words can quote the file, and so a token.
		if line := errorLine.FindString(err.Error()); line != "" {
			return nil, fmt.Errorf("%s is not a kubeconfig: bad YAML at %s", file, line)
		}
		return nil, fmt.Errorf("%s is not a kubeconfig", file)
	}
	if err := clientcmd.ResolveLocalPaths(raw); err != nil {
		return nil, err
	}
	if raw.CurrentContext == "" && len(raw.Contexts) == 1 {
		for name := range raw.Contexts {
			raw.CurrentContext = name
		}
	}
	c, err := clientcmd.NewNonInteractiveClientConfig(*raw, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		err = errors.New("it has no current-context that leads to a cluster")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return c, nil
}

// contents returns all that a kubeconfig and the files that it names hold, to see when they change.
func contents(file string, c *rest.Config) (all []string) {
	for _, path := range []string{file, c.BearerTokenFile, c.CertFile, c.KeyFile, c.CAFile} {
		data, _ := os.ReadFile(filepath.Clean(path)) // one that cannot be read counts as empty
		all = append(all, string(data))
	}
	return all
}
