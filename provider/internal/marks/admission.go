package marks

// PolicyLabel holds the node's name on the admission policies that a running farnode keeps. They lack InstallLabel,
// since join deletes what has that label and is not part of the installation.
const PolicyLabel = Prefix + "policy-of"

// StatusPolicy names the admission policy that keeps the host's operator from writing the status of a node's jobs.
// resource is as in rayjobs.ray.io.
func StatusPolicy(node, resource string) string { return Manager + "-status-" + resource + "-" + node }

// ChildrenPolicy names the admission policy that keeps the host's operator from creating anything for a node's jobs.
func ChildrenPolicy(node, resource string) string {
	return Manager + "-children-" + resource + "-" + node
}

// HostRole names the ClusterRole that is installed for a node on the host.
func HostRole(node string) string { return Manager + "-" + node }
