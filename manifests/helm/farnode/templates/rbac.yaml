{{- /* The rules come from _generated.tpl, and are sorted here into a role for each namespace. docs/reference/rbac.md says what each is for. */}}
{{- $rules := dict }}
{{- range include "farnode.rules" . | fromYamlArray }}
  {{- $_ := set $rules .namespace (append (get $rules .namespace | default list) .rule | uniq) }}
{{- end }}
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
