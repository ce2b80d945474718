package e2e

import (
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// applyShippedPolicy applies one of the policies that join would, for this host namespace alone.
func (r *rig) applyShippedPolicy(role string) {
	r.Helper()
	r.applyOwnPolicy(role, r.installLabels(), r.namespace)
}

// applyAccountPolicies applies the fence and the certificate policy, which bind only the farnodes of one namespace.
func (r *rig) applyAccountPolicies(namespace string) {
	r.Helper()
	for _, role := range []string{"fence", "certificate"} {
		r.applyOwnPolicy(role, r.installLabels(), "", "--namespace", namespace)
	}
}

func (r *rig) installLabels() map[string]string {
	return map[string]string{"app.kubernetes.io/name": "farnode", "farnode.dev/node": r.node}
}

// applyOwnPolicy applies a policy that join prints with these flags, and its binding, which holds only in a namespace if one is given.
// Tests share the host, so both are named after the node, and go with the test.
func (r *rig) applyOwnPolicy(role string, labels map[string]string, onlyIn string, flags ...string) {
	r.Helper()
	name := "farnode-" + role + "-" + r.node
	for key, object := range r.objectsIn(r.shell().do(append([]string{"join", r.node, "--dry-run=host"}, flags...)...)) {
		if !strings.Contains(key, "/farnode-common-"+role+"-") {
			continue
		}
		object["metadata"] = map[string]any{"name": name, "labels": labels}
		if spec := object["spec"].(map[string]any); object["kind"] == "ValidatingAdmissionPolicyBinding" {
			spec["policyName"] = name
			if onlyIn != "" {
				here := map[string]any{"matchLabels": map[string]string{corev1.LabelMetadataName: onlyIn}}
				spec["matchResources"] = map[string]any{"namespaceSelector": here}
			}
		}
		manifest, err := json.Marshal(object)
		r.must(err)
		r.applyClusterWide(r.host, string(manifest))
	}
}
