package e2e

var runtimeScenarios = []podScenario{
	// Names and the process.
	{
		name: "hostname-of-a-pod-whose-name-is-longer-than-a-host-name-may-be-by-far",
		pod:  parityPod{script: "hostname"},
		want: completesWith("hostname-of-a-pod-whose-name-is-longer-than-a-host-name-may-be"),
	},
	{
		name: "own-hostname-aliases-and-dns",
		pod: parityPod{script: "hostname; grep db$ /etc/hosts; cat /etc/resolv.conf",
			spec: "hostname: chosen, hostAliases: [{ip: 192.0.2.7, hostnames: [db]}], " +
				"dnsPolicy: None, dnsConfig: {nameservers: [127.0.0.1], searches: [example.test]}"},
		want: completesWith("chosen 192.0.2.7 db search example.test nameserver 127.0.0.1"),
	},
	{
		name: "arguments-directory-and-terminal",
		pod: parityPod{
			script: "pwd; echo $0 $1; [ -t 0 ] && echo terminal", main: "args: [a, b], workingDir: /etc, stdin: true, tty: true",
		},
		want: completesWith("/etc a b terminal"),
	},
	{
		name: "account-without-a-token",
		pod:  parityPod{script: "ls /var/run/secrets 2>/dev/null || echo none", spec: "serviceAccountName: tokenless"},
		want: completesWith("none"),
	},

	// Security contexts.
	{
		name: "user-and-groups",
		pod: parityPod{script: "id -u; id -G; stat -c %g /v", main: scratchMount,
			spec: scratchVolume + ", securityContext: {runAsUser: 1000, runAsGroup: 2000, fsGroup: 3000, supplementalGroups: [4000]}"},
		want: completesWith("1000 2000 3000 4000 3000"),
	},
	{
		name: "locked-down",
		pod: parityPod{script: "touch /x 2>/dev/null || echo read-only; grep -E 'CapEff|NoNewPrivs' /proc/self/status",
			main: "securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}"},
		want: completesWith("read-only CapEff: 0+ NoNewPrivs: 1"),
	},
	{
		name: "root-is-forbidden",
		pod:  parityPod{spec: "securityContext: {runAsNonRoot: true}"},
		want: podOutcome{row: "0/1 CreateContainerConfigError 0", says: "runAsNonRoot"},
	},
	{
		name: "kubelet-rejects-a-sysctl",
		pod:  parityPod{spec: `securityContext: {sysctls: [{name: net.core.somaxconn, value: "99"}]}`},
		want: podOutcome{row: "0/1 SysctlForbidden 0"},
	},

	// Scheduling.
	{
		name: "scheduling-gate-lifted",
		pod:  parityPod{script: "echo free", spec: "schedulingGates: [{name: example.com/wait}]"},
		then: func(r *rig, name string) { parityPatch(r, name, "spec: {schedulingGates: null}") },
		want: completesWith("free"),
	},
	{
		name: "match-label-keys",
		pod: parityPod{script: "echo placed", metadata: "labels: {app: keys, hash: abc}", spec: `
		topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway,
  labelSelector: {matchLabels: {app: keys}}, matchLabelKeys: [hash]}],
		affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname,
  labelSelector: {matchLabels: {app: keys}}, matchLabelKeys: [hash]}]}}`},
		want: completesWith("placed"),
	},
	{
		name: "affinity-names-its-namespace",
		pod: parityPod{script: "echo placed", metadata: "labels: {app: near}", spec: `
		affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname,
  labelSelector: {matchLabels: {app: near}}, namespaces: [$NAMESPACE]}]}}`},
		want: completesWith("placed"),
	},

	// What docs/concepts/differences.md lists.
	{
		name:    "secret-missing",
		pod:     podPrintingEnv("secretKeyRef: {name: none, key: K}"),
		want:    podOutcome{row: "0/1 CreateContainerConfigError 0"},
		differs: &podOutcome{row: "0/1 MissingReference 0", says: `Secret "none" not found`},
	},
	{
		name:    "key-missing",
		pod:     parityMounting("configMap: {name: app, items: [{key: none, path: none}]}", ""),
		want:    podOutcome{row: "0/1 ContainerCreating 0"},
		differs: &podOutcome{row: "0/1 MissingReference 0", says: `has no key "none"`},
	},
	{
		name:    "claim-not-mapped",
		pod:     parityMounting("persistentVolumeClaim: {claimName: none}", ""),
		want:    podOutcome{row: "0/1 Pending 0", says: `"none" not found`},
		differs: &podOutcome{row: "0/1 Refused 0", says: "mappings.claims"},
	},
	{
		name:    "no-node-fits",
		pod:     parityPod{spec: "nodeSelector: {example.com/gpu: none}"},
		want:    podOutcome{row: "0/1 Pending 0", says: "Unschedulable"},
		differs: &podOutcome{row: "0/1 Pending 0", says: "0/1 nodes are available: 1 node(s) didn't match"},
	},
	{
		name: "where-it-runs",
		pod: parityPod{spec: "hostname: one, subdomain: ring",
			script: "echo $A $(cat /var/run/secrets/kubernetes.io/serviceaccount/namespace) $(hostname -f)",
			main:   podPrintingEnv(fieldRefTo("spec.nodeName")).main},
		want:    completesWith("HOST-NODE NAMESPACE one.ring.NAMESPACE.svc.cluster.local"),
		differs: new(completesWith("REMOTE-NODE REMOTE-NAMESPACE one.ring.REMOTE-NAMESPACE.svc.cluster.local")),
	},
	{
		name: "all-annotations",
		pod: parityMounting("downwardAPI: {items: [{path: all, "+fieldRefTo("metadata.annotations")+"}]}",
			"cat all").with(`annotations: {note: "two\nlines"}`),
		want:    completesWith(`kubernetes.io/config.seen=\S+ kubernetes.io/config.source="api" note="two\\nlines"`),
		differs: new(completesWith(`note="two\\nlines"`)),
	},
}
