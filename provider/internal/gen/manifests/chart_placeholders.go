package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// Placeholders stand in a plan for what only Helm knows. Those for numbers are numbers that nothing else has.
const (
	nodePlaceholder        = "@NODE@"
	namespacePlaceholder   = "@NAMESPACE@"
	imagePlaceholder       = "@IMAGE@"
	logFormatPlaceholder   = "@LOG_FORMAT@"
	leasesPlaceholder      = "@LEASES@"
	signerPlaceholder      = "@SIGNER@"
	checksumPlaceholder    = "@CHECKSUM@"
	filePlaceholder        = "@FILE@"
	groupPlaceholder       = "@GROUP@"
	pluralPlaceholder      = "@PLURAL@"
	listedPlaceholder      = "@LISTED@"
	policyPlaceholder      = "@POLICY@"
	accountPlaceholder     = "@ACCOUNT@"
	accountHomePlaceholder = "@ACCOUNT_HOME@"
	headersPlaceholder     = "@HEADERS_SECRET@"
	tlsPlaceholder         = "@TLS_SECRET@"
	replicasPlaceholder    = 61001
	kubeletPortPlaceholder = 61002
	metricsPortPlaceholder = 61003
)

// setPlaceholders covers every setting whose value appears in a rule, a policy or the Deployment.
// A new one needs a line here and one in expressions, and a test fails until it has them.
func setPlaceholders(plan *install.Plan) {
	plan.Namespace = namespacePlaceholder
	plan.Image = imagePlaceholder
	plan.LogFormat = logFormatPlaceholder
	plan.Replicas = replicasPlaceholder
	plan.Files = map[string]string{install.ConfigKey: "", install.PluginPrefix + filePlaceholder: ""}
	plan.Definitions = []*kinds.Definition{{Resource: resourcePlaceholder}}
	plan.Config.NodeName = nodePlaceholder
	plan.Config.Host.LeaseNamespace = leasesPlaceholder
	plan.Config.KubeletAPI.SignerName = signerPlaceholder
	plan.Config.KubeletAPI.Address = "" // The chart's deployment.yaml adds it, if it is set.
	plan.Config.KubeletAPI.Port = kubeletPortPlaceholder
	plan.Config.Logs.Export.HeadersSecret, plan.Config.Logs.Export.TLSSecret = headersPlaceholder, tlsPlaceholder
	plan.Config.MetricsAddress = ":" + strconv.Itoa(metricsPortPlaceholder)
}

var resourcePlaceholder = kinds.Resource{Group: groupPlaceholder, Plural: pluralPlaceholder}

// expressions are the Helm pipelines that the placeholders stand for.
var expressions = map[string]string{
	nodePlaceholder:      `include "farnode.node" $`,
	namespacePlaceholder: `$.Release.Namespace`,
	imagePlaceholder:     `print $.Values.image.repository ":" ($.Values.image.tag | default $.Chart.AppVersion)`,
	logFormatPlaceholder: `$.Values.logFormat`,
	leasesPlaceholder:    configValue("host.leaseNamespace"),
	signerPlaceholder:    configValue("kubeletAPI.signerName") + " | default " + strconv.Quote(rbac.DefaultSigner),
	headersPlaceholder:   configValue("logs.export.headersSecret"),
	tlsPlaceholder:       configValue("logs.export.tlsSecret"),
	checksumPlaceholder:  `include "farnode.restartChecksum" $`,

	strconv.Itoa(replicasPlaceholder):    `$.Values.replicas`,
	strconv.Itoa(kubeletPortPlaceholder): configValue("kubeletAPI.port"),
	strconv.Itoa(metricsPortPlaceholder): configValue("metricsAddress") +
		` | splitList ":" | last | required "config.metricsAddress must be like :8080, since the probes use it"`,

	// These are the variables of loops.
	filePlaceholder:   `$file`,
	groupPlaceholder:  `$resource.group | default ""`,
	pluralPlaceholder: `$resource.plural | required "a resource in a kind definition lacks its plural"`,
	listedPlaceholder: `$namespace`,
	policyPlaceholder: `$policy`,
	// With no namespace or no name, the rule would be for every account.
	accountHomePlaceholder: `$account.namespace | required "an entry of config.network.hostAPI lacks its namespace"`,
	accountPlaceholder:     `$account.serviceAccount | required "an entry of config.network.hostAPI lacks its serviceAccount"`,
}

// loops repeat an item of a list that holds their placeholder.
var loops = map[string]string{
	filePlaceholder: `range $file, $_ := $.Values.plugins`,
}

// configValue returns a pipeline for a string or a number in the config, which falls back to farnode's default.
func configValue(key rbac.Key) string {
	defaults := config.Default()
	return dig(key, fmt.Sprintf("%#v", key.Field(&defaults).Interface()))
}

func dig(key rbac.Key, fallback string) string {
	return `dig "` + strings.ReplaceAll(string(key), ".", `" "`) + `" ` + fallback + " $.Values.config"
}
