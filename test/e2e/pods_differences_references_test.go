package e2e

var referenceScenarios = []podScenario{
	// Secrets and ConfigMaps in the environment.
	{
		name: "env-keys",
		pod: podPrintingEnv("secretKeyRef: {name: app, key: WORD}",
			"configMapKeyRef: {name: app, key: WORD}", "secretKeyRef: {name: tls, key: tls.crt}",
			"configMapKeyRef: {name: "+longObjectName+", key: KEY}"),
		want: completesWith("sesame plain public long"),
	},
	{
		name: "env-keys-optional",
		pod: podPrintingEnv("secretKeyRef: {name: none, key: K, optional: true}", "configMapKeyRef: {name: none, key: K, optional: true}",
			"secretKeyRef: {name: app, key: none, optional: true}", "configMapKeyRef: {name: app, key: MODE, optional: true}"),
		want: completesWith("unset unset unset fast"),
	},
	{
		name: "env-from",
		pod: parityPod{script: "echo $USER $WORD $C_MODE $C_WORD $BOTH", main: `env: [{name: BOTH, value: "$(C_MODE)-$(USER)"}],
		envFrom: [{secretRef: {name: app}}, {configMapRef: {name: app}, prefix: C_}, {secretRef: {name: none, optional: true}},
  {configMapRef: {name: none, optional: true}}]`},
		want: completesWith("ada sesame fast plain fast-ada"),
	},

	// Secrets and ConfigMaps in volumes.
	{
		name: "secret-volume",
		pod:  parityMounting("secret: {secretName: tls, defaultMode: 0400}", printFiles),
		want: completesWith("tls.crt 400 public tls.key 400 private end"),
	},
	{
		name: "secret-items",
		pod: parityMounting("secret: {secretName: app, optional: true, "+
			"items: [{key: WORD, path: in/word, mode: 0440}, {key: none, path: none}]}", printFiles),
		want: completesWith("in/word 440 sesame end"),
	},
	{
		name: "config-map-volume",
		pod:  parityMounting("configMap: {name: app}", "ls; cat MODE; od -An -tx1 blob"),
		want: completesWith("MODE WORD blob fast 00 ff 0a"),
	},
	{
		name: "config-map-items",
		pod:  parityMounting("configMap: {name: app, items: [{key: blob, path: b}]}", "ls; od -An -tx1 b"),
		want: completesWith("b 00 ff 0a"),
	},
	{
		name: "optional-volumes-and-pull-secret",
		pod: parityPod{script: "ls /c /s", main: "volumeMounts: [{name: s, mountPath: /s}, {name: c, mountPath: /c}]",
			spec: "imagePullSecrets: [{name: none}], volumes: [{name: s, secret: {secretName: none, optional: true}}, " +
				"{name: c, configMap: {name: none, optional: true}}]"},
		want: completesWith("/c: /s:"),
	},
	{
		name: "sub-paths",
		pod: parityPod{script: "cat /word /mode",
			spec: "volumes: [{name: s, secret: {secretName: app}}, {name: c, configMap: {name: app}}]",
			main: `env: [{name: KEY, value: MODE}], volumeMounts: [{name: s, mountPath: /word, subPath: WORD},
  {name: c, mountPath: /mode, subPathExpr: "$(KEY)"}]`},
		want: completesWith("sesamefast"),
	},
	{
		name: "projected",
		pod: parityMounting(`projected: {defaultMode: 0444,
  sources: [{secret: {name: app}}, {configMap: {name: app, items: [{key: MODE, path: mode}]}},
		{secret: {name: none, optional: true}}, {downwardAPI: {items: [{path: where, `+fieldRefTo("metadata.namespace")+`}]}}]}`,
			printFiles),
		want: completesWith("USER 444 ada WORD 444 sesame mode 444 fast where 444 NAMESPACE end"),
	},

	// The downward API.
	{
		name: "downward-env",
		pod: podPrintingEnv(fieldRefTo("metadata.name"), fieldRefTo("metadata.namespace"), fieldRefTo("metadata.uid"),
			fieldRefTo("metadata.labels['team']"), fieldRefTo("metadata.annotations['note']"),
			fieldRefTo("metadata.labels['none']")).with("labels: {team: ml}, annotations: {note: hi}"),
		want: completesWith("downward-env NAMESPACE UID ml hi"),
	},
	{
		name: "downward-keys-that-stay-on-the-host",
		pod: podPrintingEnv(fieldRefTo("metadata.labels['kueue.x-k8s.io/podset']"),
			fieldRefTo("metadata.annotations['kueue.x-k8s.io/workload']")).
			with("labels: {kueue.x-k8s.io/podset: workers}, annotations: {kueue.x-k8s.io/workload: job-1}"),
		want: completesWith("workers job-1"),
	},
	{
		name: "downward-resources",
		pod: parityPod{script: "echo $CPU $MEMORY", main: `resources: {requests: {cpu: 1m}, limits: {cpu: 200m, memory: 64Mi}},
		env: [{name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1m}}},
  {name: MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}]`},
		want: completesWith("200 64"),
	},
}
