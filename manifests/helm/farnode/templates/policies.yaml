{{- /* The policies come from _policies.tpl, and all releases have them in common. They outlive the one that made them, and farnode leave removes them. */}}
{{- $objects := dict }}
{{- if .Values.admissionPolicies }}
  {{- range include "farnode.policies" . | splitList "---\n" | rest }}
    {{- $object := fromYaml . }}
    {{- with $object.Error }}{{ fail . }}{{ end }}
    {{- $_ := set $objects (print $object.kind " " $object.metadata.name) $object }}
  {{- end }}
{{- end }}

{{- $version := "admissionregistration.k8s.io/v1" }}
{{- range $kind := list "ValidatingAdmissionPolicy" "ValidatingAdmissionPolicyBinding" }}
  {{- range (lookup $version $kind "" "").items }}
    {{- $key := print $kind " " .metadata.name }}
    {{- $owner := .metadata.annotations | default dict }}
    {{- $isOwn := and (eq (get $owner "meta.helm.sh/release-name") $.Release.Name) (eq (get $owner "meta.helm.sh/release-namespace") $.Release.Namespace) }}
    {{- $isCommon := hasKey (.metadata.labels | default dict) "farnode.dev/common" }}
    {{- if or (not $isOwn) .metadata.deletionTimestamp }}
      {{- /* Helm refuses an object that another has made. One that somebody has deleted is still in force, but --wait would wait for it to go. */}}
      {{- $_ := unset $objects $key }}
    {{- else if and $isCommon (not (hasKey $objects $key)) }}
      {{- /* Helm 3 cannot roll back to an object that has stayed on the host and has left the release, so the release holds on to it. */}}
      {{- $metadata := pick .metadata "name" "labels" "annotations" "finalizers" }}
      {{- $_ := set $objects $key (dict "apiVersion" $version "kind" $kind "metadata" $metadata "spec" .spec) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- range $objects }}
---
{{ toYaml . }}
{{- end }}
