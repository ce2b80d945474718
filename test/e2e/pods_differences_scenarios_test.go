package e2e

import "strings"

// parityObjects are in both namespaces. A Secret and a ConfigMap share a name, and must not be mixed up.
var parityObjects = `{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {USER: ada, WORD: sesame}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {MODE: fast, WORD: plain}, binaryData: {blob: AP8K}}
---
{apiVersion: v1, kind: Secret, metadata: {name: tls}, type: kubernetes.io/tls, immutable: true, stringData: {tls.crt: public, tls.key: private}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + parityLongName + `}, data: {KEY: long}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: tokenless}, automountServiceAccountToken: false}`

var parityLongName = strings.Repeat("a.long-name.", 20) + "end"

const (
	parityCompleted = "0/1 Completed 0"
	parityFailed    = "0/1 Error 0"
	parityRunning   = "1/1 Running 0"

	// parityFiles prints the name, mode and content of each file in a volume.
	parityFiles  = `for f in $(find -L * -type f 2>/dev/null | sort); do echo $f $(stat -Lc %a $f) $(cat $f); done; echo end`
	parityVolume = "volumes: [{name: v}]"
	parityMount  = "volumeMounts: [{name: v, mountPath: /v}]"
	parityGate   = "readinessGates: [{conditionType: example.com/open}]"
)

func parityPrints(output string) parityOutcome {
	return parityOutcome{row: parityCompleted, output: output}
}

// parityEnv returns a pod that prints the variables A, B and so on, which come from these sources.
func parityEnv(sources ...string) parityPod {
	pod := parityPod{script: "echo", main: "env: ["}
	for i, source := range sources {
		name := string(rune('A' + i))
		pod.script += " ${" + name + "-unset}"
		pod.main += "{name: " + name + ", valueFrom: {" + source + "}}, "
	}
	pod.main += "]"
	return pod
}

func parityField(path string) string { return `fieldRef: {fieldPath: "` + path + `"}` }

func (p parityPod) with(metadata string) parityPod {
	p.metadata = metadata
	return p
}

// The slowest scenarios come first.
var parityScenarios = []parityScenario{
	// Restarts and images.
	{name: "crash-loop", pod: parityPod{script: "echo again; exit 2", spec: "restartPolicy: Always"},
		want: parityOutcome{`0/1 CrashLoopBackOff \d`, "again", "back-off"}, restless: true},
	{name: "image-pull-fails", pod: parityPod{main: `image: "127.0.0.1:1/none:1"`},
		want: parityOutcome{row: "0/1 (ErrImagePull|ImagePullBackOff) 0", says: "connection refused"}, restless: true},
	{name: "restart-on-failure", pod: parityPod{script: "[ -e /v/ran ] || { touch /v/ran; exit 3; }; echo second", spec: "restartPolicy: OnFailure, " + parityVolume, main: parityMount},
		want: parityOutcome{row: "0/1 Completed 1", output: "second"}, restarted: true},
	{name: "image-name-invalid", pod: parityPod{main: `image: "Not:An:Image"`}, want: parityOutcome{row: "0/1 InvalidImageName 0"}},

	// Later changes.
	{name: "new-image", restarted: true, pod: parityPod{script: "cat /version 2>/dev/null; " + parityServe, spec: "restartPolicy: Always"},
		then: parityOnceUp(`spec: {containers: [{name: main, image: "` + parityNextImage + `"}]}`), want: parityOutcome{row: "1/1 Running 1", output: "second up"}},
	{name: "new-labels-in-a-volume", pod: parityMounting("downwardAPI: {items: [{path: labels, "+parityField("metadata.labels")+"}]}",
		"echo up; until grep -q new labels; do sleep 0.3; done; cat labels").with("labels: {old: a, kept: b}"),
		then: parityOnceUp("metadata: {labels: {old: null, new: c}}"), want: parityPrints(`up kept="b" new="c"`)},
	{name: "deadline-passes", pod: parityPod{script: "trap 'exit 4' TERM; echo up; sleep 86400 & wait", spec: "activeDeadlineSeconds: 3600"},
		then: parityOnceUp("spec: {activeDeadlineSeconds: 1}"), want: parityOutcome{"0/1 (Error|DeadlineExceeded) 0", "up", "DeadlineExceeded"}},
	{name: "resize-beyond-the-node", pod: parityPod{script: parityServe, main: "resources: {requests: {cpu: 1m}}"},
		then: parityOnceUp(`spec: {containers: [{name: main, resources: {requests: {cpu: "4000"}}}]}`, "resize"), want: parityOutcome{parityRunning, "up", "Infeasible"}},
	{name: "resize-that-fits", pod: parityPod{main: "resources: {limits: {memory: 32Mi}}",
		script: "echo up; cd /sys/fs/cgroup; until grep -qs 67108864 memory.max memory/memory.limit_in_bytes; do sleep 0.3; done; echo larger"},
		then: parityOnceUp("spec: {containers: [{name: main, resources: {limits: {memory: 64Mi}}}]}", "resize"), want: parityPrints("up larger")},
	{name: "ephemeral-container", pod: parityPod{script: parityServe}, want: parityOutcome{parityRunning, "up", "ExitCode:6"},
		then: parityOnceUp("spec: {ephemeralContainers: ["+parityContainer("debug", "echo $A; exit ${#A}", "env: [{name: A, valueFrom: {secretKeyRef: {name: app, key: WORD}}}]")+"]}", "ephemeralcontainers")},

	// Hooks and deletion.
	{name: "pre-stop", then: parityDelete, restless: true, want: parityOutcome{row: parityCompleted, says: "Message:hooked"},
		pod: parityPod{script: parityServe, main: `lifecycle: {preStop: {exec: {command: [sh, -c, "echo hooked >/dev/termination-log"]}}}`}},
	{name: "grace-period-runs-out", pod: parityPod{script: "echo up; sleep 86400 & wait", spec: "terminationGracePeriodSeconds: 1"},
		then: parityDelete, restless: true, want: parityOutcome{row: parityFailed, says: "ExitCode:137"}},
	{name: "terminating", pod: parityPod{script: "echo up; sleep 86400 & wait", spec: "terminationGracePeriodSeconds: 3000"},
		then: parityDelete, restless: true, want: parityOutcome{row: "1/1 Terminating 0"}},
	{name: "evicted", pod: parityPod{script: parityServe}, then: parityEvict, restless: true, want: parityOutcome{row: parityCompleted, says: "EvictionByEvictionAPI"}},
	{name: "post-start", want: parityOutcome{row: parityRunning, output: "hooked"}, pod: parityPod{
		script: "until [ -s /tmp/hook ]; do sleep 0.2; done; cat /tmp/hook; " + untilStopped, main: `lifecycle: {postStart: {exec: {command: [sh, -c, "echo hooked >/tmp/hook"]}}}`}},

	// Probes and gates.
	{name: "liveness-probe-kills", want: parityOutcome{row: parityFailed, says: "ExitCode:5"}, pod: parityPod{script: "trap 'exit 5' TERM; touch /tmp/sick; sleep 86400 & wait",
		main: `livenessProbe: {exec: {command: [test, "!", -e, /tmp/sick]}, periodSeconds: 1, timeoutSeconds: 60, failureThreshold: 1}`}},
	{name: "readiness-probe-passes", want: parityOutcome{row: parityRunning}, pod: parityPod{script: "httpd -p 8000 -h /etc; " + untilStopped,
		main: "ports: [{name: web, containerPort: 8000}], readinessProbe: {httpGet: {port: web, path: /passwd}, periodSeconds: 1, timeoutSeconds: 60}"}},
	{name: "readiness-probe-fails", pod: parityPod{script: parityServe, main: "readinessProbe: {tcpSocket: {port: 1}}"}, want: parityOutcome{"0/1 Running 0", "up", "Started:*true"}},
	{name: "startup-probe-waits", pod: parityPod{script: parityServe, main: "startupProbe: {tcpSocket: {port: 1}, failureThreshold: 999}"}, want: parityOutcome{"0/1 Running 0", "up", "Started:*false"}},
	{name: "readiness-gate-closed", pod: parityPod{script: parityServe, spec: parityGate}, want: parityOutcome{parityRunning, "up", "ReadinessGatesNotReady"}},
	{name: "readiness-gate-opens", pod: parityPod{script: parityServe, spec: parityGate},
		then: parityOnceUp(`status: {conditions: [{type: example.com/open, status: "True"}]}`, "status"), want: parityOutcome{parityRunning, "up", "Type:Ready,Status:True"}},

	// Several containers.
	{name: "init-containers-in-order", want: parityPrints("one sesame"), pod: parityPod{script: "cat /v/log", main: parityMount, spec: parityVolume + ", initContainers: [" +
		parityContainer("one", "echo one | tee /v/log", parityMount) + ", " +
		parityContainer("two", "echo $WORD >>/v/log", parityMount+", envFrom: [{secretRef: {name: app}}]") + "]"}},
	{name: "init-container-fails", pod: parityPod{spec: "initContainers: [" + parityContainer("init", "echo broken; exit 9", "") + "]"}, want: parityOutcome{row: "0/1 Init:Error 0", says: "ExitCode:9"}},
	{name: "init-container-runs", pod: parityPod{spec: "initContainers: [" + parityContainer("init", parityServe, "") + "]"}, want: parityOutcome{row: "0/1 Init:0/1 0", says: "ContainerStateRunning"}},
	{name: "sidecar-ends-with-main", want: parityOutcome{row: "0/2 Completed 0", output: "served"}, pod: parityPod{script: "until [ -s /v/side ]; do sleep 0.2; done; cat /v/side", main: parityMount,
		spec: parityVolume + ", initContainers: [" + parityContainer("side", "trap 'exit 0' TERM; echo served >/v/side; sleep 86400 & wait", "restartPolicy: Always, "+parityMount) + "]"}},
	{name: "one-of-two-ends", pod: parityPod{script: "echo done", spec: "containers: [" + parityContainer("another", parityServe, "") + "]"}, want: parityOutcome{row: "1/2 NotReady 0", output: "done"}},

	// Ends.
	{name: "exit-code-and-stderr", pod: parityPod{script: "echo oops >&2; exit 7"}, want: parityOutcome{parityFailed, "oops", "ExitCode:7"}},
	{name: "no-such-command", pod: parityPod{main: "command: [nonesuch]"}, want: parityOutcome{row: "0/1 StartError 0", says: "ExitCode:128"}},
	{name: "termination-message", pod: parityPod{script: `printf 'größe\n%04000d' 1 >/tmp/why; exit 1`, main: "terminationMessagePath: /tmp/why"}, want: parityOutcome{row: parityFailed, says: "Message:größe"}},
	{name: "termination-message-from-log", pod: parityPod{script: "echo last words; exit 1", main: "terminationMessagePolicy: FallbackToLogsOnError"}, want: parityOutcome{parityFailed, "last words", "Message:last words"}},

	// Secrets and ConfigMaps in the environment.
	{name: "env-keys", pod: parityEnv("secretKeyRef: {name: app, key: WORD}", "configMapKeyRef: {name: app, key: WORD}", "secretKeyRef: {name: tls, key: tls.crt}",
		"configMapKeyRef: {name: "+parityLongName+", key: KEY}"), want: parityPrints("sesame plain public long")},
	{name: "env-keys-optional", pod: parityEnv("secretKeyRef: {name: none, key: K, optional: true}", "configMapKeyRef: {name: none, key: K, optional: true}",
		"secretKeyRef: {name: app, key: none, optional: true}", "configMapKeyRef: {name: app, key: MODE, optional: true}"), want: parityPrints("unset unset unset fast")},
	{name: "env-from", want: parityPrints("ada sesame fast plain fast-ada"), pod: parityPod{script: "echo $USER $WORD $C_MODE $C_WORD $BOTH", main: `env: [{name: BOTH, value: "$(C_MODE)-$(USER)"}],
		envFrom: [{secretRef: {name: app}}, {configMapRef: {name: app}, prefix: C_}, {secretRef: {name: none, optional: true}}, {configMapRef: {name: none, optional: true}}]`}},

	// Secrets and ConfigMaps in volumes.
	{name: "secret-volume", pod: parityMounting("secret: {secretName: tls, defaultMode: 0400}", parityFiles), want: parityPrints("tls.crt 400 public tls.key 400 private end")},
	{name: "secret-items", pod: parityMounting("secret: {secretName: app, optional: true, items: [{key: WORD, path: in/word, mode: 0440}, {key: none, path: none}]}", parityFiles),
		want: parityPrints("in/word 440 sesame end")},
	{name: "config-map-volume", pod: parityMounting("configMap: {name: app}", "ls; cat MODE; od -An -tx1 blob"), want: parityPrints("MODE WORD blob fast 00 ff 0a")},
	{name: "config-map-items", pod: parityMounting("configMap: {name: app, items: [{key: blob, path: b}]}", "ls; od -An -tx1 b"), want: parityPrints("b 00 ff 0a")},
	{name: "optional-volumes-and-pull-secret", want: parityPrints("/c: /s:"), pod: parityPod{script: "ls /c /s", main: "volumeMounts: [{name: s, mountPath: /s}, {name: c, mountPath: /c}]",
		spec: "imagePullSecrets: [{name: none}], volumes: [{name: s, secret: {secretName: none, optional: true}}, {name: c, configMap: {name: none, optional: true}}]"}},
	{name: "sub-paths", want: parityPrints("sesamefast"), pod: parityPod{script: "cat /word /mode", spec: "volumes: [{name: s, secret: {secretName: app}}, {name: c, configMap: {name: app}}]",
		main: `env: [{name: KEY, value: MODE}], volumeMounts: [{name: s, mountPath: /word, subPath: WORD}, {name: c, mountPath: /mode, subPathExpr: "$(KEY)"}]`}},
	{name: "projected", pod: parityMounting(`projected: {defaultMode: 0444, sources: [{secret: {name: app}}, {configMap: {name: app, items: [{key: MODE, path: mode}]}},
		{secret: {name: none, optional: true}}, {downwardAPI: {items: [{path: where, `+parityField("metadata.namespace")+`}]}}]}`, parityFiles),
		want: parityPrints("USER 444 ada WORD 444 sesame mode 444 fast where 444 NAMESPACE end")},

	// The downward API.
	{name: "downward-env", pod: parityEnv(parityField("metadata.name"), parityField("metadata.namespace"), parityField("metadata.uid"),
		parityField("metadata.labels['team']"), parityField("metadata.annotations['note']"), parityField("metadata.labels['none']")).with("labels: {team: ml}, annotations: {note: hi}"),
		want: parityPrints("downward-env NAMESPACE UID ml hi")},
	{name: "downward-keys-that-stay-on-the-host", pod: parityEnv(parityField("metadata.labels['kueue.x-k8s.io/podset']"), parityField("metadata.annotations['kueue.x-k8s.io/workload']")).
		with("labels: {kueue.x-k8s.io/podset: workers}, annotations: {kueue.x-k8s.io/workload: job-1}"), want: parityPrints("workers job-1")},
	{name: "downward-resources", want: parityPrints("200 64"), pod: parityPod{script: "echo $CPU $MEMORY", main: `resources: {requests: {cpu: 1m}, limits: {cpu: 200m, memory: 64Mi}},
		env: [{name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1m}}}, {name: MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}]`}},

	// Names and the process.
	{name: "hostname-of-a-pod-whose-name-is-longer-than-a-host-name-may-be-by-far", pod: parityPod{script: "hostname"}, want: parityPrints("hostname-of-a-pod-whose-name-is-longer-than-a-host-name-may-be")},
	{name: "own-hostname-aliases-and-dns", want: parityPrints("chosen 192.0.2.7 db search example.test nameserver 127.0.0.1"), pod: parityPod{script: "hostname; grep db$ /etc/hosts; cat /etc/resolv.conf",
		spec: "hostname: chosen, hostAliases: [{ip: 192.0.2.7, hostnames: [db]}], dnsPolicy: None, dnsConfig: {nameservers: [127.0.0.1], searches: [example.test]}"}},
	{name: "arguments-directory-and-terminal", want: parityPrints("/etc a b terminal"), pod: parityPod{script: "pwd; echo $0 $1; [ -t 0 ] && echo terminal", main: "args: [a, b], workingDir: /etc, stdin: true, tty: true"}},
	{name: "account-without-a-token", pod: parityPod{script: "ls /var/run/secrets 2>/dev/null || echo none", spec: "serviceAccountName: tokenless"}, want: parityPrints("none")},

	// Security contexts.
	{name: "user-and-groups", want: parityPrints("1000 2000 3000 4000 3000"), pod: parityPod{script: "id -u; id -G; stat -c %g /v", main: parityMount,
		spec: parityVolume + ", securityContext: {runAsUser: 1000, runAsGroup: 2000, fsGroup: 3000, supplementalGroups: [4000]}"}},
	{name: "locked-down", want: parityPrints("read-only CapEff: 0+ NoNewPrivs: 1"), pod: parityPod{script: "touch /x 2>/dev/null || echo read-only; grep -E 'CapEff|NoNewPrivs' /proc/self/status",
		main: "securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}"}},
	{name: "root-is-forbidden", pod: parityPod{spec: "securityContext: {runAsNonRoot: true}"}, want: parityOutcome{row: "0/1 CreateContainerConfigError 0", says: "runAsNonRoot"}},
	{name: "kubelet-rejects-a-sysctl", pod: parityPod{spec: `securityContext: {sysctls: [{name: net.core.somaxconn, value: "99"}]}`}, want: parityOutcome{row: "0/1 SysctlForbidden 0"}},

	// Scheduling.
	{name: "scheduling-gate-lifted", pod: parityPod{script: "echo free", spec: "schedulingGates: [{name: example.com/wait}]"},
		then: func(r *rig, name string) { parityPatch(r, name, "spec: {schedulingGates: null}") }, want: parityPrints("free")},
	{name: "match-label-keys", want: parityPrints("placed"), pod: parityPod{script: "echo placed", metadata: "labels: {app: keys, hash: abc}", spec: `
		topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: keys}}, matchLabelKeys: [hash]}],
		affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: keys}}, matchLabelKeys: [hash]}]}}`}},
	{name: "affinity-names-its-namespace", want: parityPrints("placed"), pod: parityPod{script: "echo placed", metadata: "labels: {app: near}", spec: `
		affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: near}}, namespaces: [$NAMESPACE]}]}}`}},

	// What docs/concepts/differences.md lists.
	{name: "secret-missing", pod: parityEnv("secretKeyRef: {name: none, key: K}"),
		want: parityOutcome{row: "0/1 CreateContainerConfigError 0"}, differs: &parityOutcome{row: "0/1 MissingReference 0", says: `Secret "none" not found`}},
	{name: "key-missing", pod: parityMounting("configMap: {name: app, items: [{key: none, path: none}]}", ""),
		want: parityOutcome{row: "0/1 ContainerCreating 0"}, differs: &parityOutcome{row: "0/1 MissingReference 0", says: `has no key "none"`}},
	{name: "claim-not-mapped", pod: parityMounting("persistentVolumeClaim: {claimName: none}", ""),
		want: parityOutcome{row: "0/1 Pending 0", says: `"none" not found`}, differs: &parityOutcome{row: "0/1 Refused 0", says: "mappings.claims"}},
	{name: "no-node-fits", pod: parityPod{spec: "nodeSelector: {example.com/gpu: none}"},
		want: parityOutcome{row: "0/1 Pending 0", says: "Unschedulable"}, differs: &parityOutcome{row: "0/1 Pending 0", says: "0/1 nodes are available: 1 node(s) didn't match"}},
	{name: "where-it-runs", want: parityPrints("HOST-NODE NAMESPACE one.ring.NAMESPACE.svc.cluster.local"),
		differs: new(parityPrints("REMOTE-NODE REMOTE-NAMESPACE one.ring.REMOTE-NAMESPACE.svc.cluster.local")), pod: parityPod{spec: "hostname: one, subdomain: ring",
			script: "echo $A $(cat /var/run/secrets/kubernetes.io/serviceaccount/namespace) $(hostname -f)", main: parityEnv(parityField("spec.nodeName")).main}},
	{name: "all-annotations", pod: parityMounting("downwardAPI: {items: [{path: all, "+parityField("metadata.annotations")+"}]}", "cat all").with(`annotations: {note: "two\nlines"}`),
		want: parityPrints(`kubernetes.io/config.seen=\S+ kubernetes.io/config.source="api" note="two\\nlines"`), differs: new(parityPrints(`note="two\\nlines"`))},
}
