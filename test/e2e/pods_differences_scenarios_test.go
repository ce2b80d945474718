package e2e

import (
	"slices"
	"strings"
)

// scenarioObjects are in both namespaces. A Secret and a ConfigMap share a name, and must not be mixed up.
var scenarioObjects = `{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {USER: ada, WORD: sesame}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {MODE: fast, WORD: plain}, binaryData: {blob: AP8K}}
---
{apiVersion: v1, kind: Secret, metadata: {name: tls}, type: kubernetes.io/tls, immutable: true,
  stringData: {tls.crt: public, tls.key: private}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + longObjectName + `}, data: {KEY: long}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: tokenless}, automountServiceAccountToken: false}`

var longObjectName = strings.Repeat("a.long-name.", 20) + "end"

const (
	completedRow = "0/1 Completed 0"
	failedRow    = "0/1 Error 0"
	runningRow   = "1/1 Running 0"

	// printFiles prints the name, mode and content of each file in a volume.
	printFiles    = `for f in $(find -L * -type f 2>/dev/null | sort); do echo $f $(stat -Lc %a $f) $(cat $f); done; echo end`
	scratchVolume = "volumes: [{name: v}]"
	scratchMount  = "volumeMounts: [{name: v, mountPath: /v}]"
	readinessGate = "readinessGates: [{conditionType: example.com/open}]"
)

func completesWith(output string) podOutcome {
	return podOutcome{row: completedRow, output: output}
}

// podPrintingEnv returns a pod that prints the variables A, B and so on, which come from these sources.
func podPrintingEnv(sources ...string) parityPod {
	pod := parityPod{script: "echo", main: "env: ["}
	for i, source := range sources {
		name := string(rune('A' + i))
		pod.script += " ${" + name + "-unset}"
		pod.main += "{name: " + name + ", valueFrom: {" + source + "}}, "
	}
	pod.main += "]"
	return pod
}

func fieldRefTo(path string) string { return `fieldRef: {fieldPath: "` + path + `"}` }

func (p parityPod) with(metadata string) parityPod {
	p.metadata = metadata
	return p
}

// The slowest scenarios come first.
var podScenarios = slices.Concat(lifecycleScenarios, referenceScenarios, runtimeScenarios)
