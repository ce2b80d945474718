{{- /*
The policies come from _policies.tpl, and all releases have them in common. Helm refuses an object that another release has made,
so this one leaves out those that are there already. They outlive the release that made them, and farnode leave removes them.
*/}}
{{- if .Values.admissionPolicies }}
{{- range include "farnode.policies" . | splitList "---\n" | rest }}
  {{- $policy := fromYaml . }}
  {{- with $policy.Error }}{{ fail . }}{{ end }}
  {{- $live := lookup $policy.apiVersion $policy.kind "" $policy.metadata.name }}
  {{- $owner := dig "metadata" "annotations" dict $live }}
  {{- $isOwn := and (eq (get $owner "meta.helm.sh/release-name") $.Release.Name) (eq (get $owner "meta.helm.sh/release-namespace") $.Release.Namespace) }}
  {{- /* One that somebody has deleted is still in force, but --wait would wait for it to go. */}}
  {{- $isDeleted := dig "metadata" "deletionTimestamp" "" $live }}
  {{- if or (empty $live) (and $isOwn (not $isDeleted)) }}
---
{{ toYaml $policy }}
  {{- end }}
{{- end }}
{{- end }}
