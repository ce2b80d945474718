package doctor

import "context"

// checks run in this order. To add one, write check_NAME.go and its test, and list it here
// and in the table in docs/reference/commands.md.
var checks = []check{
	{name: "config", run: checkConfig},
	{name: "deployment", run: checkDeployment},
	{name: "policies", run: checkPolicies},
	{name: "node", run: checkNode},
	{name: "watches", run: checkWatches, needsNode: true},
	{name: "conditions", run: checkConditions, needsNode: true},
	{name: "reach", run: checkReach},
	{name: "credentials", run: checkCredentials},
	{name: "versions", run: checkVersions},
	{name: "clocks", run: checkClocks},
	{name: "rights, crds", run: noteUnknownConfig},
	{name: "host rights", run: checkHostRights, needsConfig: true},
	{name: "host rights", run: checkFormerHostRights, needsConfig: true},
	{name: "plugins", run: checkPlugins, needsConfig: true},
	{name: "crds", run: checkCRDs, needsConfig: true},
	{name: "remote rights", run: checkRemoteRights, needsConfig: true},
	{name: "remote rights", run: checkFormerRemoteRights, needsConfig: true},
	{name: "dry run", run: checkTrial, needsConfig: true},
	{name: "mappings", run: checkMappings, needsConfig: true},
	{name: "pool", run: checkPool, needsNode: true},
	{name: "pool", run: checkHandBacks, needsConfig: true},
	{name: "capacity", run: checkCapacity, needsConfig: true, needsNode: true},
	{name: "host operators", run: checkHostOperators, needsConfig: true},
	{name: "host operators", run: checkLeftoverPolicies, needsConfig: true, needsNode: true},
	{name: "host quotas", run: checkHostQuotas, needsConfig: true},
	{name: "kueue", run: checkKueue, needsConfig: true},
	{name: "network", run: checkNetwork, needsConfig: true},
	{name: "host api", run: checkHostAPI, needsConfig: true},
	{name: "logs", run: checkKeptLogs, needsConfig: true},
	{name: "log export", run: checkLogExport, needsConfig: true},
	{name: "volumes", run: checkVolumes, needsConfig: true},
	{name: "start-up", run: checkStartUp, needsNode: true},
	{name: "daemonsets", run: checkDaemonSets, needsNode: true},
	{name: "stray pods", run: checkStrays, needsNode: true},
	{name: "topology", run: checkTopology, needsNode: true},
	{name: "eviction guard", run: checkEvictionGuard, needsNode: true},
	{name: "cloud", run: checkCloud, needsNode: true},
	{name: "autoscaler", run: checkAutoscaler, needsNode: true},
	{name: "dns autoscaler", run: checkDNSAutoscaler, needsNode: true},
	{name: "address", run: checkAddress, needsNode: true},
	{name: "mesh", run: checkMesh},
	{name: "openshift", run: checkOpenShift},
	{name: "schedulers", run: checkSchedulers},
	{name: "drain", run: checkDrain, needsNode: true},
	{name: "certificate", run: checkCertificate},
	{name: "probe pod", run: checkProbe},
}

type check struct {
	// name is what users see, unless a finding has its own.
	name string
	// run returns nothing if the check does not apply, or has nothing to say.
	run func(context.Context, *Doctor) []Finding
	// needsConfig leaves the check out while the node's config is unknown.
	needsConfig bool
	// needsNode leaves it out while the host has no such Node.
	needsNode bool
}
