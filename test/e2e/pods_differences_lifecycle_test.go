package e2e

var lifecycleScenarios = []podScenario{
	// Restarts and images.
	{
		name:     "crash-loop",
		pod:      parityPod{script: "echo again; exit 2", spec: "restartPolicy: Always"},
		want:     podOutcome{`0/1 CrashLoopBackOff \d`, "again", "back-off"},
		restless: true,
	},
	{
		name:     "image-pull-fails",
		pod:      parityPod{main: `image: "127.0.0.1:1/none:1"`},
		want:     podOutcome{row: "0/1 (ErrImagePull|ImagePullBackOff) 0", says: "connection refused"},
		restless: true,
	},
	{
		name: "restart-on-failure",
		pod: parityPod{script: "[ -e /v/ran ] || { touch /v/ran; exit 3; }; echo second",
			spec: "restartPolicy: OnFailure, " + scratchVolume, main: scratchMount},
		want:      podOutcome{row: "0/1 Completed 1", output: "second"},
		restarted: true,
	},
	{name: "image-name-invalid", pod: parityPod{main: `image: "Not:An:Image"`}, want: podOutcome{row: "0/1 InvalidImageName 0"}},

	// Later changes.
	{
		name:      "new-image",
		pod:       parityPod{script: "cat /version 2>/dev/null; " + parityServe, spec: "restartPolicy: Always"},
		then:      patchOnceUp(`spec: {containers: [{name: main, image: "` + nextImage + `"}]}`),
		want:      podOutcome{row: "1/1 Running 1", output: "second up"},
		restarted: true,
	},
	{
		name: "new-labels-in-a-volume",
		pod: parityMounting("downwardAPI: {items: [{path: labels, "+fieldRefTo("metadata.labels")+"}]}",
			"echo up; until grep -q new labels; do sleep 0.3; done; cat labels").with("labels: {old: a, kept: b}"),
		then: patchOnceUp("metadata: {labels: {old: null, new: c}}"),
		want: completesWith(`up kept="b" new="c"`),
	},
	{
		name: "deadline-passes",
		pod:  parityPod{script: "trap 'exit 4' TERM; echo up; sleep 86400 & wait", spec: "activeDeadlineSeconds: 3600"},
		then: patchOnceUp("spec: {activeDeadlineSeconds: 1}"),
		want: podOutcome{"0/1 (Error|DeadlineExceeded) 0", "up", "DeadlineExceeded"},
	},
	{
		name: "resize-beyond-the-node",
		pod:  parityPod{script: parityServe, main: "resources: {requests: {cpu: 1m}}"},
		then: patchOnceUp(`spec: {containers: [{name: main, resources: {requests: {cpu: "4000"}}}]}`, "resize"),
		want: podOutcome{runningRow, "up", "Infeasible"},
	},
	{
		name: "resize-that-fits",
		pod: parityPod{main: "resources: {limits: {memory: 32Mi}}",
			script: "echo up; cd /sys/fs/cgroup; until grep -qs 67108864 memory.max memory/memory.limit_in_bytes; " +
				"do sleep 0.3; done; echo larger"},
		then: patchOnceUp("spec: {containers: [{name: main, resources: {limits: {memory: 64Mi}}}]}", "resize"),
		want: completesWith("up larger"),
	},
	{
		name: "ephemeral-container",
		pod:  parityPod{script: parityServe},
		then: patchOnceUp("spec: {ephemeralContainers: ["+parityContainer("debug", "echo $A; exit ${#A}",
			"env: [{name: A, valueFrom: {secretKeyRef: {name: app, key: WORD}}}]")+"]}", "ephemeralcontainers"),
		want: podOutcome{runningRow, "up", "ExitCode:6"},
	},

	// Hooks and deletion.
	{
		name: "pre-stop",
		pod: parityPod{
			script: parityServe, main: `lifecycle: {preStop: {exec: {command: [sh, -c, "echo hooked >/dev/termination-log"]}}}`,
		},
		then:     thenDelete,
		want:     podOutcome{row: completedRow, says: "Message:hooked"},
		restless: true,
	},
	{
		name:     "grace-period-runs-out",
		pod:      parityPod{script: "echo up; sleep 86400 & wait", spec: "terminationGracePeriodSeconds: 1"},
		then:     thenDelete,
		want:     podOutcome{row: failedRow, says: "ExitCode:137"},
		restless: true,
	},
	{
		name:     "terminating",
		pod:      parityPod{script: "echo up; sleep 86400 & wait", spec: "terminationGracePeriodSeconds: 3000"},
		then:     thenDelete,
		want:     podOutcome{row: "1/1 Terminating 0"},
		restless: true,
	},
	{
		name:     "evicted",
		pod:      parityPod{script: parityServe},
		then:     thenEvict,
		want:     podOutcome{row: completedRow, says: "EvictionByEvictionAPI"},
		restless: true,
	},
	{
		name: "post-start",
		pod: parityPod{
			script: "until [ -s /tmp/hook ]; do sleep 0.2; done; cat /tmp/hook; " + untilStopped,
			main:   `lifecycle: {postStart: {exec: {command: [sh, -c, "echo hooked >/tmp/hook"]}}}`},
		want: podOutcome{row: runningRow, output: "hooked"},
	},

	// Probes and gates.
	{
		name: "liveness-probe-kills",
		pod: parityPod{script: "trap 'exit 5' TERM; touch /tmp/sick; sleep 86400 & wait",
			main: `livenessProbe: {exec: {command: [test, "!", -e, /tmp/sick]}, periodSeconds: 1, timeoutSeconds: 60,
  failureThreshold: 1}`},
		want: podOutcome{row: failedRow, says: "ExitCode:5"},
	},
	{
		name: "readiness-probe-passes",
		pod: parityPod{script: "httpd -p 8000 -h /etc; " + untilStopped,
			main: "ports: [{name: web, containerPort: 8000}], " +
				"readinessProbe: {httpGet: {port: web, path: /passwd}, periodSeconds: 1, timeoutSeconds: 60}"},
		want: podOutcome{row: runningRow},
	},
	{
		name: "readiness-probe-fails",
		pod:  parityPod{script: parityServe, main: "readinessProbe: {tcpSocket: {port: 1}}"},
		want: podOutcome{"0/1 Running 0", "up", "Started:*true"},
	},
	{
		name: "startup-probe-waits",
		pod:  parityPod{script: parityServe, main: "startupProbe: {tcpSocket: {port: 1}, failureThreshold: 999}"},
		want: podOutcome{"0/1 Running 0", "up", "Started:*false"},
	},
	{
		name: "readiness-gate-closed",
		pod:  parityPod{script: parityServe, spec: readinessGate},
		want: podOutcome{runningRow, "up", "ReadinessGatesNotReady"},
	},
	{
		name: "readiness-gate-opens",
		pod:  parityPod{script: parityServe, spec: readinessGate},
		then: patchOnceUp(`status: {conditions: [{type: example.com/open, status: "True"}]}`, "status"),
		want: podOutcome{runningRow, "up", "Type:Ready,Status:True"},
	},

	// Several containers.
	{
		name: "init-containers-in-order",
		pod: parityPod{script: "cat /v/log", main: scratchMount, spec: scratchVolume + ", initContainers: [" +
			parityContainer("one", "echo one | tee /v/log", scratchMount) + ", " +
			parityContainer("two", "echo $WORD >>/v/log", scratchMount+", envFrom: [{secretRef: {name: app}}]") + "]"},
		want: completesWith("one sesame"),
	},
	{
		name: "init-container-fails",
		pod:  parityPod{spec: "initContainers: [" + parityContainer("init", "echo broken; exit 9", "") + "]"},
		want: podOutcome{row: "0/1 Init:Error 0", says: "ExitCode:9"},
	},
	{
		name: "init-container-runs",
		pod:  parityPod{spec: "initContainers: [" + parityContainer("init", parityServe, "") + "]"},
		want: podOutcome{row: "0/1 Init:0/1 0", says: "ContainerStateRunning"},
	},
	{
		name: "sidecar-ends-with-main",
		pod: parityPod{script: "until [ -s /v/side ]; do sleep 0.2; done; cat /v/side", main: scratchMount,
			spec: scratchVolume + ", initContainers: [" + parityContainer("side",
				"trap 'exit 0' TERM; echo served >/v/side; sleep 86400 & wait", "restartPolicy: Always, "+scratchMount) + "]"},
		want: podOutcome{row: "0/2 Completed 0", output: "served"},
	},
	{
		name: "one-of-two-ends",
		pod:  parityPod{script: "echo done", spec: "containers: [" + parityContainer("another", parityServe, "") + "]"},
		want: podOutcome{row: "1/2 NotReady 0", output: "done"},
	},

	// Ends.
	{name: "exit-code-and-stderr", pod: parityPod{script: "echo oops >&2; exit 7"}, want: podOutcome{failedRow, "oops", "ExitCode:7"}},
	{
		name: "no-such-command",
		pod:  parityPod{main: "command: [nonesuch]"},
		want: podOutcome{row: "0/1 StartError 0", says: "ExitCode:128"},
	},
	{
		name: "termination-message",
		pod:  parityPod{script: `printf 'größe\n%04000d' 1 >/tmp/why; exit 1`, main: "terminationMessagePath: /tmp/why"},
		want: podOutcome{row: failedRow, says: "Message:größe"},
	},
	{
		name: "termination-message-from-log",
		pod:  parityPod{script: "echo last words; exit 1", main: "terminationMessagePolicy: FallbackToLogsOnError"},
		want: podOutcome{failedRow, "last words", "Message:last words"},
	},
}
