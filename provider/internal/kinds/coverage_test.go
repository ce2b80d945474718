package kinds

import (
	"reflect"
	"slices"
	"testing"
)

func wheres(suspects []Suspect) (all []string) {
	for _, s := range suspects {
		all = append(all, s.Where)
	}
	return all
}

func TestAFieldIsSuspectByItsNameOrItsShape(t *testing.T) {
	for concern, specs := range map[Concern]map[string]string{
		PodSpec: {"{groups: [{containers: [{name: a}]}, {containers: [{name: b}]}]}": "groups[]"},
		HostSetting: {
			"{auth: {secretRef: {name: a}}}":            "auth.secretRef",
			"{tls: [{hosts: [a], secretName: a}]}":      "tls[].secretName",
			"{imagePullSecrets: [a]}":                   "imagePullSecrets",
			"{logConfigMap: a}":                         "logConfigMap",
			"{storage: {claimName: a, size: 1Gi}}":      "storage.claimName",
			"{existingPVC: a}":                          "existingPVC",
			"{storageClassName: a}":                     "storageClassName",
			"{priorityClass: a}":                        "priorityClass",
			"{serviceAccountName: a}":                   "serviceAccountName",
			"{schedulerName: a}":                        "schedulerName",
			"{gang: {queue: a}}":                        "gang.queue",
			"{runtimeRef: {name: a}}":                   "runtimeRef",
			"{roles: {Worker: {secretName: a}}}":        "roles.Worker.secretName",
			"{collector: {env: [{name: A, value: b}]}}": "collector.env",
			"{envFrom: [{secretRef: {name: a}}]}":       "envFrom",
			"{extraVolumes: [{name: a}]}":               "extraVolumes",
			"{sidecars: [{name: a}]}":                   "sidecars",
			"{nodeSelector: {a: b, c: d}}":              "nodeSelector",
			"{placement: {topologyKey: a}}":             "placement.topologyKey",
			"{tolerations: [{operator: Exists}]}":       "tolerations",
			"{podSecurityContext: {runAsUser: 0}}":      "podSecurityContext",
			"{hostNetwork: true}":                       "hostNetwork",
			"{hook: {httpGet: {host: a}}}":              "hook.httpGet",
			"{nfs: {server: a}}":                        "nfs",
			// By shape alone.
			"{password: {name: a, key: b}}":                            "password",
			"{sources: [{kind: Bucket, name: a}]}":                     "sources[]",
			"{settings: [{name: A, from: {secretKeyRef: {name: a}}}]}": "settings[].from.secretKeyRef",
		},
		Exposure: {
			"{enableIngress: true}":                  "enableIngress",
			"{ui: {serviceType: a, servicePort: 1}}": "ui.serviceType",
			"{web: {service: {type: a}}}":            "web.service.type",
			"{web: {expose: LoadBalancer}}":          "web.expose",
			"{web: {externalIPs: [a]}}":              "web.externalIPs",
		},
		Image:    {"{helperImage: a, imagePullPolicy: Always}": "helperImage"},
		LoneName: {"{login: {name: a}}": "login"},
	} {
		for spec, where := range specs {
			want := []Suspect{{"spec." + where, concern}}
			if got := new(Definition).Suspects(object(t, "spec: "+spec)); !slices.Equal(got, want) {
				t.Errorf("%s: got %v, want %v", spec, got, want)
			}
		}
	}
}

func TestWhatOnlyLooksLikeANameIsNotSuspect(t *testing.T) {
	for _, spec := range []string{
		"{replicas: 2, mainClass: Main, router: a, environment: prod, env: prod, reclaim: a}",
		"{secretType: a, secretMountPath: /a, subdomainPolicy: Shared, persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain}}",
		"{rotateSecrets: true, maxClaims: 3, automountServiceAccountToken: true, shareProcessNamespace: true}",
		"{secretName: '', nodeSelector: {}, env: [], hostNetwork: false, ingress: {enabled: false}, affinity: null}",
		"{schedulerName: default-scheduler, serviceType: ClusterIP}",
		"{conf: {fs.s3a.secret: a, redis-secret: a, AWS_SECRET: a, Secret: a}}",
		"{podLabels: {secret: a, name: a}, annotations: {name: a}, metadata: {namespace: a}}",
		"{resources: {claims: [{name: a}], limits: {pvc: '1'}}, volumeMounts: [{name: a, mountPath: /a}], groups: [{name: a}]}",
	} {
		if got := new(Definition).Suspects(object(t, "spec: "+spec)); got != nil {
			t.Errorf("%s: got %v", spec, got)
		}
	}
}

func TestAPathCoversOnlyWhatItTakesCareOf(t *testing.T) {
	const tls = "{ingress: {className: a, tls: [{secretName: a}]}}"
	for _, c := range []struct {
		definition, spec string
		want             []string
	}{
		{"pods: [{template: spec.t}]", "{t: {spec: {containers: [{name: a}], nodeSelector: {a: b}}}}", nil},
		{"podFields: {containers: [spec.p.containers]}", "{p: {containers: [{name: a}], nodeName: a}}", []string{"spec.p.nodeName"}},
		{"references: [{to: Secret, path: spec.secretRef.name}]", "{secretRef: {name: a, key: b}}", nil},
		{"references: [{to: Secret, path: spec.secretRef.name}]", "{secretRef: {name: a, namespace: b}}", []string{"spec.secretRef.namespace"}},
		{"references: [{to: Secret, path: spec.*.login}]", "{secretRef: {name: a}}", []string{"spec.secretRef"}},
		{"harmless: [{path: spec.options, because: they are words}]", "{options: {secret: a}, secret: a}", []string{"spec.secret"}},
		{"rewrites: {addresses: [spec.conf.*]}", "{conf: {secret: a, more: {secret: a}}}", []string{"spec.conf.more.secret"}},
		{"services: []", tls, []string{"spec.ingress", "spec.ingress.tls[].secretName"}},
		// With allow.exposedServices, the Secret's name would pass.
		{"services: [{ingress: [spec.ingress]}]", tls, []string{"spec.ingress.tls[].secretName"}},
		{"services: [{ingress: [spec.ingress]}], refuse: [{path: spec.ingress, because: it is so}]", tls, nil},
	} {
		d, err := parseWith(t, "{"+c.definition+"}")
		if err != nil {
			t.Fatal(err)
		}
		job := object(t, "spec: "+c.spec)
		if got := wheres(d.Suspects(job)); !slices.Equal(got, c.want) {
			t.Errorf("%s in %s: got %v, want %v", c.definition, c.spec, got, c.want)
		}
		if !reflect.DeepEqual(job, object(t, "spec: "+c.spec)) {
			t.Errorf("%s has changed to %v", c.spec, job)
		}
	}
}

func TestASchemaIsJudgedByItsTypesAndNotByTheKeysOfItsMaps(t *testing.T) {
	crd := crdWithSpec(t, `{properties: {
    rotateSecrets: {type: boolean}, secrets: {type: array, items: {type: string}}, conf: {additionalProperties: {type: string}},
    roles: {additionalProperties: {properties: {token: {properties: {name: {type: string}, key: {type: string}}}}}},
    open: {x-kubernetes-preserve-unknown-fields: true}}}`)
	want := []Suspect{{"spec.open." + openField, Undescribed}, {"spec.roles.*.token", HostSetting}, {"spec.secrets", HostSetting}}
	if got := (&Definition{Resource: toyResource}).SuspectsIn(crd); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
