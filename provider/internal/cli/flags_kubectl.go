package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault/spelling"
)

// commandQPS lets doctor ask about a few hundred permissions without waiting.
const commandQPS = 200

// kubectlFlags say which cluster is the host, as kubectl's do.
type kubectlFlags struct {
	kubeconfig, context, namespace string
	timeout                        time.Duration
}

func addKubectlFlags(set *pflag.FlagSet) *kubectlFlags {
	f := &kubectlFlags{}
	set.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: $KUBECONFIG, then ~/.kube/config)")
	set.StringVar(&f.context, "context", "", "`context` of the host (default: the current one)")
	set.StringVarP(&f.namespace, "namespace", "n", "", "host `namespace` of farnode's own pods (default: where they are, or farnode)")
	set.DurationVar(&f.timeout, "request-timeout", 15*time.Second, "how long one request may take")
	return f
}

func (f *kubectlFlags) loader(context string) (clientcmd.ClientConfig, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	if err := cluster.CheckKubeconfigs(rules); err != nil {
		return nil, err
	}
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context}), nil
}

func (f *kubectlFlags) contexts() []string {
	loader, err := f.loader("")
	if err != nil {
		return nil
	}
	raw, _ := loader.RawConfig() // One that cannot be read has no contexts.
	return slices.Sorted(maps.Keys(raw.Contexts))
}

// credentials returns those of a context, or of the current one.
func (f *kubectlFlags) credentials(context string) (*rest.Config, error) {
	loader, err := f.loader(context)
	if err != nil {
		return nil, err
	}
	known := f.contexts()
	misspelt := context != "" && len(known) > 0 && !slices.Contains(known, context)
	if misspelt {
		return nil, fmt.Errorf("the kubeconfig has no context %q; %s", context, spelling.Hint(context, known))
	}
	c, err := cluster.Connection(loader, context)
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no kubeconfig with a current context is found; give --kubeconfig or --context, or set KUBECONFIG")
	}
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig: %w", err)
	}
	return c, nil
}

func (f *kubectlFlags) host() (*cluster.Host, error) {
	credentials, err := f.credentials(f.context)
	if err != nil {
		return nil, err
	}
	host, err := cluster.HostAt(credentials, commandQPS)
	if err != nil {
		return nil, err
	}
	host.SetTimeout(f.timeout)
	return host, nil
}

// workingNamespace is the one that kubectl would use on the host.
func (f *kubectlFlags) workingNamespace() (namespace string) {
	if loader, err := f.loader(f.context); err == nil {
		namespace, _, _ = loader.Namespace()
	}
	return cmp.Or(namespace, "default")
}
