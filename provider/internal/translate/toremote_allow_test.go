package translate

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestAJobThatWouldNowBeRefusedCanBeSteeredButGainsNothing(t *testing.T) {
	const sent = `{suspend: false, entrypoint: run, rayClusterSpec: {headGroupSpec: {serviceType: LoadBalancer, enableIngress: false},
  workerGroupSpecs: [{groupName: g, replicas: 1, template: {spec: {hostPID: false, nodeSelector: {disk: fast}, containers: [
    {name: c, image: old, securityContext: {runAsUser: 1, capabilities: {add: [IPC_LOCK]}}}]}}}]}}`
	ray, last := builtinKind("ray"), payloadWith(t, sent)
	wider := rulesAllowing(t, "exposedServices: true, capabilities: [IPC_LOCK]")
	copied := must(wider.Resource(ray, last, last)).Object
	for _, c := range []struct {
		replace []string
		refusal string
	}{
		{replace: []string{"suspend: false", "suspend: true"}},
		{replace: []string{"replicas: 1", "replicas: 0"}},
		// Kueue takes its selectors back as it suspends.
		{replace: []string{"suspend: false", "suspend: true", "nodeSelector: {disk: fast},", ""}},
		{[]string{"image: old", "image: new"}, "allow.capabilities"},
		{[]string{"runAsUser: 1", "runAsUser: 0"}, "allow.capabilities"},
		{[]string{"entrypoint: run", "entrypoint: other"}, "allow.capabilities"},
		{[]string{"hostPID: false", "hostPID: true"}, "allow.hostNamespaces"},
		{[]string{"template: {", "template: {metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/c: unconfined}}, "},
			"allow.privileged"},
	} {
		host := payloadWith(t, strings.NewReplacer(c.replace...).Replace(sent))
		edit, err := eastRules().ResourceEdit(ray, host, last, host, copied)
		checkRefusal(t, c.replace[1], err, c.refusal)
		if err == nil {
			checkSame(t, c.replace[1], edit.Object.Object["spec"], must(wider.Resource(ray, host, host)).Object.Object["spec"])
		}
	}
}

func TestAnEditCannotExposeAJob(t *testing.T) {
	ray, last := builtinKind("ray"), payloadWith(t, rayHead("serviceType: ClusterIP, enableIngress: false"))
	copied := must(eastRules().Resource(ray, last, last)).Object
	edit := func(fields string) (Copy[*unstructured.Unstructured], error) {
		host := payloadWith(t, rayHead(fields))
		return eastRules().ResourceEdit(ray, host, last, host, copied)
	}
	_, err := edit("serviceType: LoadBalancer")
	checkRefusal(t, "a load balancer", err, "allow.exposedServices")
	closed := must(edit("serviceType: NodePort, enableIngress: true"))
	checkSame(t, "spec", closed.Object.Object["spec"], last.Object["spec"])
	checkSame(t, "notes", len(closed.Notes), 1)
}
