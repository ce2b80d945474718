{{- /* docs/reference/rbac.md says what each rule is for. */}}
{{- $generated := include "farnode.generated" . | fromJson }}
{{- $config := .Values.config }}
{{- $rights := $generated.always }}

{{- $tenants := dig "host" "namespaces" list $config }}
{{- if or (not $tenants) (kindIs "map" (dig "host" "namespaceSelector" nil $config)) (regexMatch "[*?[\\\\]" (join " " $tenants)) }}
  {{- $tenants = list "" }}
{{- end }}
{{- range $tenants }}{{ $rights = append $rights (dict "namespace" . "rule" $generated.secrets) }}{{ end }}

{{- if not (or (dig "kubeletAPI" "certFile" "" $config) (dig "kubeletAPI" "selfSigned" false $config)) }}
  {{- $rights = concat $rights $generated.certificates }}
{{- end }}
{{- if dig "webhook" "enabled" false $config }}{{ $rights = concat $rights $generated.webhook }}{{ end }}

{{- range include "farnode.kinds" . | fromJsonArray }}
  {{- $rights = concat $rights (toJson $generated.kind | replace "@GROUP@" .resource.group | replace "@PLURAL@" .resource.plural | fromJsonArray) }}
  {{- range .podOwners }}
    {{- $rights = concat $rights (toJson $generated.owner | replace "@GROUP@" (.group | default "") | replace "@PLURAL@" .plural | fromJsonArray) }}
  {{- end }}
{{- end }}

{{- $rules := dict }}
{{- range $rights }}{{ $_ := set $rules .namespace (append (get $rules .namespace | default list) .rule | uniq) }}{{ end }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "farnode.metadata" . | nindent 2 }}
{{- range $namespace, $granted := $rules }}
{{- $role := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- range $kind := list $role (print $role "Binding") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ include "farnode.name" $ }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "farnode.labels" $ | nindent 4 }}
{{- if eq $kind $role }}
rules: {{- toYaml $granted | nindent 0 }}
{{- else }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $role }}, name: {{ include "farnode.name" $ }}}
subjects:
- {kind: ServiceAccount, name: {{ include "farnode.name" $ }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
{{- end }}
