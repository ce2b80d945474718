// Package sandbox runs real Kubernetes clusters on one Linux machine, for tests and the demo.
//
// A cluster is etcd, an API server, a controller manager and a scheduler. As root it also gets a
// network of its own and a real node: kubelet, containerd, kube-proxy and DNS. The sandbox gets
// these programs itself, and leaves nothing behind however its program ends.
//
// A test package enters the sandbox in TestMain:
//
//	var box *sandbox.Sandbox
//
//	func TestMain(m *testing.M) {
//		sandbox.Main(func(s *sandbox.Sandbox) int { box = s; return m.Run() })
//	}
//
// Tests share clusters, and stay apart by having their own namespace, node name and links:
//
//	t.Parallel()
//	box.NeedNodes(t) // only if pods must really run
//	host, east := box.Cluster(t, "host"), box.Cluster(t, "east")
//	namespace := sandbox.Namespace(t, host, east)
//
//	account := east.ServiceAccount(t, namespace, "farnode", sandbox.Rule("", "pods pods/log", "*"))
//	link := east.Link(t)
//	farnode := box.StartFarnode(t, sandbox.FarnodeOptions{
//		HostKubeconfig:   host.Admin(t).Kubeconfig,
//		RemoteKubeconfig: link.As(account).Kubeconfig,
//		Flags:            []string{"--remote-namespace", namespace},
//	})
//
//	host.Apply(t, namespace, manifest) // with sandbox.BusyboxImage and farnode.NodeName
//	sandbox.Eventually(t, func() error { ... host.Client ... })
//	logs := host.Kubectl(t, "logs", "--namespace", namespace, "hello")
//	requests := east.Audit(t, sandbox.By(account))
//
// A [Link] fails on request: Cut, Refuse, Reset, Delay, Answer, then Mend. Its hook picks single requests:
//
//	link.Hook(func(e *sandbox.Exchange) {
//		if e.Verb == "create" && e.Object.Resource == "pods" && e.Forward() == http.StatusCreated {
//			farnode.Kill()
//			e.Drop()
//		}
//	})
//
// [Cluster.InstallCRDs] installs the real CRDs of the kinds that farnode forwards, and
// [Cluster.NeedKubeRay] and [Cluster.NeedTrainingOperator] run their real operators.
//
// farnode runs beside the test, and reaches the pods and Services of a cluster named "host" as if it ran there. No cluster
// has a route to another's. For farnode's network, see [Cluster.LoadRelayImage], [NetworkConfig] and [Cluster.LoadPeerImage].
//
// A test that changes a whole cluster, by removing a CRD or by [Cluster.Cut], starts its own with
// [Sandbox.ControlPlane] or [Sandbox.PrivateCluster].
//
// "make sandbox" keeps clusters up, and prints the FARNODE_SANDBOX setting with which test runs reuse them.
package sandbox
