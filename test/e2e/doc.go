// Package e2e tests farnode on real clusters.
//
// It is one package because its tests run in parallel and share the clusters host, east and west, each of
// which starts when it is first asked for. A file's name starts with its feature, and
// "make test-e2e FEATURE=faults" runs the tests of one.
//
//	budgets          the host's PodDisruptionBudgets, when a remote is drained
//	capacity         what the node offers, from a quota or from the remote's nodes
//	config           overlays, rewrites, layers, reloading, and a change under running work
//	customresources  what holds for every kind: forwarding, edits, status, waiting, CRDs, an operator on the host
//	doctor           farnode doctor
//	events           the remote's events on the host
//	faults           crashes, failover, outages, restores, drift, backoff, creates and ends in doubt, a kubeconfig that leads to another cluster
//	flyte            Flyte's real propeller, whose tasks use a store on the host
//	install          join, rotate, leave, the image, the chart, kustomize, release archives
//	kinds            each built-in kind, with its real CRD and where possible its real operator
//	kubelet          logs, exec, attach, port-forward, stats, the serving certificate
//	lifecycle        deadlines, TTLs, deletion, loss, a deleted remote namespace, copies that stop or lose their marks, and objects that are not farnode's
//	logs             logs that outlive their copies, and their export
//	monitoring       metrics, logs, the dashboard and the alerts
//	network          the host's Services from the remote and back, the relays, faults of the tunnels
//	node             registration, conditions, cordon and drain, and the host's own workloads
//	placement        routes, the node's taint, and work that no node takes
//	plugins          enabled plugins, new kinds, faulty plugins, the guide
//	pods             forwarding, later changes, each cluster's admission, differences from a local pod
//	pool             where a pool puts work, the order of what waits, and hand-backs
//	references       the Secrets and ConfigMaps that a workload uses, and those that stay on the host
//	sandbox          the test clusters themselves, with no farnode
//	security         namespaces, tenants, service accounts, mappings, credentials, records, NetworkPolicies
//	services         copies of the host's Services, and their names in a shared namespace
//	shadows          the host's view of an operator's pods
//	status           farnode status
//	tutorial         the commands of the tutorial
//	upgrade          from an old release, with jobs running
//	versions         fields that the remote drops, and the supported range. versions.txt lists the tests of make test-versions
//	volumes          the twins of claims: their guards, a resize, pools, and leave
//	webhook          farnode's admission webhook, through reloads, failovers and outages
//
// The files named fixture hold no test, only what several features share:
//
//	fixture_rig        one farnode under the shipped RBAC rules; start here
//	fixture_checks     assertions, and readings of pods
//	fixture_audit      the check of farnode's requests that ends every test
//	fixture_pods       pods written in YAML, patches, and waits for their output
//	fixture_played     TFJobs and pods whose operator the test plays
//	fixture_pool       several farnodes in one pool, and work that takes GPUs
//	fixture_resources  custom resources of one kind, by name
//	fixture_jobs       custom resources from a manifest, and waits on their status
//	fixture_shadows    waits for shadows, and checks of them
//	fixture_admission  a webhook that the test serves, and waits for admission to take effect
//	fixture_injectors  stand-ins for the admission of Istio, Linkerd and OpenShift
//	fixture_network    pods that serve and make connections on request, and waits for relays
//	fixture_volumes    claims, classes and their twins
//	fixture_shell      farnode's commands, run as a user would
//	fixture_console    kubectl with open input and output, or on a terminal
//	fixture_streams    followed logs, and pods that end on request
package e2e
