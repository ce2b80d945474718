package sandbox

import "fmt"

// MultiKueueQueue is the LocalQueue that StartMultiKueue makes.
const MultiKueueQueue = "peer"

// Every limit that Kueue lets one raise is out of the way.
const multiKueueConfig = `integrations: {frameworks: [ray.io/rayjob]}
clientConnection: {qps: 5000, burst: 10000}
controller: {groupKindConcurrency: {RayJob.ray.io: 50, Workload.kueue.x-k8s.io: 50}}
`

const kueueQueues = `{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: peer}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: peer}, spec: {clusterQueue: peer}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: peer}, spec: {%s namespaceSelector: {},
  resourceGroups: [{coveredResources: [cpu, memory], flavors: [{name: peer,
    resources: [{name: cpu, nominalQuota: 1M}, {name: memory, nominalQuota: 1Pi}]}]}]}}`

const kueueDispatch = `{apiVersion: v1, kind: Secret, metadata: {name: peer, namespace: kube-system}, stringData: {kubeconfig: %q}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: MultiKueueCluster, metadata: {name: peer},
  spec: {clusterSource: {kubeConfig: {locationType: Secret, location: peer}}}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: MultiKueueConfig, metadata: {name: peer}, spec: {clusters: [peer]}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: peer}, spec: {
  controllerName: kueue.x-k8s.io/multikueue, parameters: {apiGroup: kueue.x-k8s.io, kind: MultiKueueConfig, name: peer}}}`

// StartMultiKueue runs Kueue on both clusters until the test ends, to send the RayJobs of a namespace
// from host to remote. Its webhooks are not registered, so a job must come suspended and managed by it.
// It needs root.
func (s *Sandbox) StartMultiKueue(t T, host, remote *Cluster, namespace string) {
	t.Helper()
	s.NeedNodes(t)
	remote.startMultiKueue(t, namespace, "")
	host.startMultiKueue(t, namespace, "admissionChecksStrategy: {admissionChecks: [{name: peer}]},")
	host.Apply(t, namespace, fmt.Sprintf(kueueDispatch, readLog(remote.Kubeconfig)))
	for _, c := range []*Cluster{host, remote} {
		c.Kubectl(t, "wait", "--for=condition=Active", "--timeout=1m", "clusterqueue/peer")
	}
}

func (c *Cluster) startMultiKueue(t T, namespace, checks string) {
	t.Helper()
	c.InstallCRDs(t, RayJob, RayCluster)
	c.runKueue(t, multiKueueConfig)
	c.Apply(t, namespace, fmt.Sprintf(kueueQueues, checks))
}
