package sandbox

// TorchImage holds real PyTorch, for CPUs. LoadTorchImage puts it on a node.
const TorchImage = "sandbox.local/torch:1"

// The build against OpenBLAS is far smaller than the default one.
var torchPackages = []string{"python=3.12", "pytorch-cpu=2.13.0", "libblas=*=*openblas"}

// LoadTorchImage puts TorchImage on the cluster's node.
func (c *Cluster) LoadTorchImage(t T) {
	t.Helper()
	c.LoadCondaImage(t, TorchImage, torchPackages...)
}
