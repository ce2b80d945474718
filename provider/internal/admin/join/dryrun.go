package join

import (
	"fmt"
	"io"

	"github.com/farnode/farnode/provider/internal/admin/crds"
	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/kinds"
)

const (
	remoteHeader = `# For the remote: an account for farnode's node %[1]q and its rights. Nothing runs there.
# Once it is applied, this writes the kubeconfig to hand over, with the settings that printed this:
#   farnode join %[1]s --remote-context CONTEXT --remote-only %[1]s.kubeconfig
`
	hostHeader = `# For the host. The remote's kubeconfig is left out; store it with:
#   kubectl -n %[2]s create secret generic %[3]s --from-file kubeconfig=%[1]s.kubeconfig
`
)

// PrintRemote prints what join would apply on the remote.
func PrintRemote(out io.Writer, p install.Plan) error {
	objects := p.Remote(rbac.Remote(&p.Config, p.Definitions))
	// A namespace that is borrowed must not come under a tool that prunes what it has applied.
	if p.Config.Remote.Namespace == "" {
		for _, namespace := range p.RemoteNamespaces() {
			if namespace.GetName() == p.Account().Namespace {
				objects = append([]install.Object{namespace}, objects...)
			}
		}
	}
	if _, err := fmt.Fprintf(out, remoteHeader, p.Config.NodeName); err != nil {
		return err
	}
	return install.Print(out, objects...)
}

// PrintHost prints what join would apply on the host, with common policies in place of its shared ones.
func PrintHost(out io.Writer, p install.Plan, fromFiles map[string]*kinds.CRD) error {
	// Any other namespace may be in use, and must keep its Pod Security level.
	var objects []install.Object
	if p.Namespace == install.DefaultNamespace {
		objects = append(objects, p.HostNamespace())
	}
	for _, kind := range crds.Kinds(p.Definitions) {
		if crd := fromFiles[kind.Name()]; crd != nil {
			version := kind.Among(crd.ServedVersions()).Resource.Version
			objects = append(objects, install.Object{Unstructured: crds.ForHost(crd, version)})
		}
	}
	if _, err := fmt.Fprintf(out, hostHeader, p.Config.NodeName, p.Namespace, install.Name(p.Config.NodeName)); err != nil {
		return err
	}
	return install.Print(out, append(objects, p.Host()...)...)
}
