package translate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
)

func rulesAllowing(t *testing.T, allow string) Rules {
	t.Helper()
	r := eastRules()
	r.Config.Allow = *fromYAML[config.Allow](t, "{"+allow+"}")
	return r
}

// settingOf returns the key that a refusal must name, for a setting such as "hostPorts: true".
func settingOf(allow string) string {
	if key, _, found := strings.Cut(allow, ":"); found {
		return "allow." + key + " "
	}
	return ""
}

// containerFields has, for fields of a container, the setting that they need. Those with none are harmless.
var containerFields = map[string]string{
	"securityContext: {capabilities: {add: [SYS_ADMIN]}}":                          "capabilities: [SYS_ADMIN]",
	"securityContext: {capabilities: {add: [cap_sys_ptrace]}}":                     "capabilities: [SYS_*]",
	"securityContext: {capabilities: {add: [CHOWN, NET_RAW]}}":                     "capabilities: [NET_RAW]",
	"securityContext: {capabilities: {add: [ALL]}}":                                "capabilities: ['*']",
	"securityContext: {capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}}":      "",
	"securityContext: {privileged: true, capabilities: {add: [SYS_ADMIN]}}":        "privileged: true",
	"securityContext: {procMount: Unmasked}":                                       "privileged: true",
	"securityContext: {seccompProfile: {type: Unconfined}}":                        "privileged: true",
	"securityContext: {appArmorProfile: {type: Unconfined}}":                       "privileged: true",
	"securityContext: {seLinuxOptions: {type: spc_t}}":                             "privileged: true",
	"securityContext: {seLinuxOptions: {role: sysadm_r}}":                          "privileged: true",
	"securityContext: {seLinuxOptions: {level: s0}, procMount: Default}":           "",
	"securityContext: {seccompProfile: {type: Localhost, localhostProfile: mine}}": "",
	"ports: [{containerPort: 80, hostPort: 80}]":                                   "hostPorts: true",
	"ports: [{containerPort: 80}]":                                                 "",
	"livenessProbe: {httpGet: {host: example.com, port: 80}}":                      "hostNamespaces: true",
	"readinessProbe: {tcpSocket: {host: example.com, port: 80}}":                   "hostNamespaces: true",
	"startupProbe: {httpGet: {host: example.com, port: 80}}":                       "hostNamespaces: true",
	"lifecycle: {postStart: {httpGet: {host: example.com, port: 80}}}":             "hostNamespaces: true",
	"lifecycle: {preStop: {httpGet: {host: example.com, port: 80}}}":               "hostNamespaces: true",
	"livenessProbe: {httpGet: {port: 80}}, lifecycle: {preStop: {exec: {}}}":       "",
}

// podFields is the same for fields of a pod spec.
var podFields = map[string]string{
	"hostNetwork: true, containers: [{ports: [{containerPort: 80, hostPort: 80}]}]": "hostNamespaces: true",
	"securityContext: {sysctls: [{name: kernel.msgmax}]}":                           "privileged: true",
	"securityContext: {sysctls: [{name: kernel/msgmax}]}":                           "privileged: true",
	"securityContext: {sysctls: [{name: kernel/shm_rmid_forced}]}":                  "",
	"securityContext: {sysctls: [{name: net.ipv4.tcp_keepalive_time}]}":             "",
	"securityContext: {seccompProfile: {type: Unconfined}}":                         "privileged: true",
	"securityContext: {appArmorProfile: {type: Unconfined}}":                        "privileged: true",
	"securityContext: {seLinuxOptions: {type: spc_t}}":                              "privileged: true",
	"securityContext: {windowsOptions: {hostProcess: true}}":                        "privileged: true",
	"securityContext: {runAsUser: 0, seccompProfile: {type: RuntimeDefault}}":       "",
	"volumes: [{nfs: {server: example.com, path: /}}]":                              "volumeDrivers: [nfs]",
	"volumes: [{csi: {driver: a.example.com}}]":                                     "volumeDrivers: ['*.example.com']",
	"volumes: [{iscsi: {targetPortal: example.com}}]":                               "volumeDrivers: [iscsi]",
	"volumes: [{gitRepo: {repository: example.com}}]":                               "volumeDrivers: [gitRepo]",
	"volumes: [{awsElasticBlockStore: {volumeID: a}}]":                              "volumeDrivers: [awsElasticBlockStore]",
	"volumes: [{emptyDir: {}, nfs: {server: example.com, path: /}}]":                "volumeDrivers: [nfs]",
	"volumes: [{emptyDir: {}}, {image: {reference: a}}, {downwardAPI: {}}]":         "",
}

// checkNeeds wants a refusal by default and under settings that are only alike, and none under the one that it names.
func checkNeeds(t *testing.T, what, allow string, translate func(Rules) error) {
	t.Helper()
	checkRefusal(t, what, translate(eastRules()), settingOf(allow))
	checkRefusal(t, what+" with others allowed",
		translate(rulesAllowing(t, "hostPath: true, capabilities: [IPC_LOCK], volumeDrivers: [rbd]")), settingOf(allow))
	checkRefusal(t, what+" with "+allow, translate(rulesAllowing(t, allow)), "")
}

func TestWhatGoesBeyondTheBaselineNeedsItsSettingInAPodAndInATemplate(t *testing.T) {
	check := func(spec, allow string) {
		checkNeeds(t, "a pod with "+spec, allow, func(r Rules) error {
			_, err := r.Pod(podWith(t, "{"+spec+"}"))
			return err
		})
		job := payloadWith(t, "{tfReplicaSpecs: {Worker: {template: {spec: {"+spec+"}}}}}")
		checkNeeds(t, "a job with "+spec, allow, func(r Rules) error {
			_, err := r.Resource(builtinKind("tensorflow"), job, job)
			return err
		})
	}
	for spec, allow := range podFields {
		check(spec, allow)
	}
	for fields, allow := range containerFields {
		check("containers: [{name: c, "+fields+"}]", allow)
		check("initContainers: [{name: c, "+fields+"}]", allow)
	}
}

func TestAPodWithAnUnsafeSysctlFailsWithTheKubeletsReason(t *testing.T) {
	for spec, want := range map[string]fault.Reason{
		"{securityContext: {sysctls: [{name: kernel.msgmax}]}}": fault.SysctlForbidden,
		"{hostPID: true}": fault.Refused,
	} {
		_, err := eastRules().Pod(podWith(t, spec))
		checkSame(t, spec, fault.As(err).Reason, want)
	}
}

func TestAnEphemeralContainerIsJudgedAloneAndLikeAnyOther(t *testing.T) {
	for fields, allow := range containerFields {
		host := podWith(t, "{ephemeralContainers: [{name: c, "+fields+"}]}")
		copied := must(eastRules().Pod(host)).Object
		// The pod was sent when its volume was allowed.
		host.Spec.Volumes = podWith(t, "{volumes: [{nfs: {}}]}").Spec.Volumes
		checkNeeds(t, fields, allow, func(r Rules) error {
			_, err := r.EphemeralContainer(host, copied, host.Spec.EphemeralContainers[0])
			return err
		})
	}
}

func TestAnOperatorsOwnFieldsNeedTheSameSettings(t *testing.T) {
	const (
		unconfined = "container.apparmor.security.beta.kubernetes.io/c: unconfined"
		collector  = "{rayClusterSpec: {historyServerOptions: {collectorOptions: {securityContext: %s}}}}"
	)
	for _, c := range []struct{ plugin, spec, allow string }{
		{"spark", "{driver: {podSecurityContext: {sysctls: [{name: kernel.msgmax}]}}}", "privileged: true"},
		{"spark", "{executor: {podSecurityContext: {windowsOptions: {hostProcess: true}}}}", "privileged: true"},
		{"spark", "{executor: {securityContext: {capabilities: {add: [SYS_ADMIN]}}}}", "capabilities: [SYS_ADMIN]"},
		{"spark", "{driver: {lifecycle: {preStop: {httpGet: {host: example.com}}}}}", "hostNamespaces: true"},
		{"spark", "{driver: {sidecars: [{ports: [{hostPort: 80}]}]}}", "hostPorts: true"},
		{"spark", "{volumes: [{nfs: {server: example.com}}]}", "volumeDrivers: [nfs]"},
		{"spark", "{sparkConf: {spark.kubernetes.driver.volumes.nfs.v.options.server: example.com}}", "volumeDrivers: [nfs]"},
		{"spark", "{sparkConf: {spark.kubernetes.executor.volumes.nfs.v.options.server: example.com}}", "volumeDrivers: [nfs]"},
		{"spark", "{driver: {annotations: {" + unconfined + "}}}", "privileged: true"},
		{"spark", "{sparkConf: {spark.kubernetes.executor.annotation." + unconfined + "}}", "privileged: true"},
		{"spark", "{driver: {podSecurityContext: {}, securityContext: {capabilities: {}}, hostNetwork: false}}", ""},
		{"dask", "{job: {metadata: {annotations: {" + unconfined + "}}, spec: {}}}", "privileged: true"},
		{"ray", "{rayClusterSpec: {workerGroupSpecs: [{template: {spec: {}}}, {template: {metadata: {annotations: {" + unconfined +
			"}}, spec: {}}}]}}", "privileged: true"},
		{"ray", fmt.Sprintf(collector, "{privileged: true}"), "privileged: true"},
	} {
		job := payloadWith(t, c.spec)
		checkNeeds(t, c.spec, c.allow, func(r Rules) error {
			_, err := r.Resource(builtinKind(c.plugin), job, job)
			return err
		})
	}
}

func TestAnOverlayMayAddWhatAUserMayNot(t *testing.T) {
	r := eastRules()
	r.Adapt = func(d *kinds.Definition, _, copied map[string]any) (map[string]any, error) {
		return PatchPodSpecs(d, copied, func(spec map[string]any) (map[string]any, error) {
			spec["hostIPC"] = true
			return spec, nil
		})
	}
	checkSame(t, "hostIPC", must(r.Pod(podWith(t, "{}"))).Object.Spec.HostIPC, true)
}

func TestAPodThatWouldNowBeRefusedStillTakesAChange(t *testing.T) {
	host := podWith(t, "{containers: [{name: c, ports: [{hostPort: 80}]}]}")
	copied := must(rulesAllowing(t, "hostPorts: true").Pod(host)).Object
	r := eastRules()
	r.Adapt = func(_ *kinds.Definition, _, copied map[string]any) (map[string]any, error) { return copied, nil }
	host.Labels = map[string]string{"new": "label"}
	patches, err := r.podEdit(editMetadata)(host, copied)
	if err != nil || len(patches) != 1 || !strings.Contains(string(patches[0].Data), `"new":"label"`) {
		t.Errorf("got %s and %v", patches, err)
	}
}
