package sandbox

import "github.com/farnode/farnode/test/sandbox/internal/image"

// APIClientImage is busybox with the real kubectl, and with test/sandbox/apiclient, which uses client-go.
const APIClientImage = "sandbox.local/apiclient:1"

// LoadAPIClientImage puts APIClientImage on the cluster's node.
func (c *Cluster) LoadAPIClientImage(t T) {
	t.Helper()
	c.needNode(t)
	check(t, c.loadOnce(APIClientImage, []string{"sh"}, func() (image.Layer, error) {
		client, err := c.sandbox.store.TestProgram(c.sandbox.tempDir(t), "apiclient")
		if err != nil {
			return image.Layer{}, err
		}
		return image.NewLayer(c.path("apiclient.tar"), func(b *image.Builder) {
			b.Program(client, "/bin/apiclient")
			b.Program(c.program("kubectl"), "/bin/kubectl")
		})
	}))
}
