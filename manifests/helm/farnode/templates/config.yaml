{{- if eq (empty .Values.kubeconfig) (empty .Values.existingSecret) }}
{{- fail "give the remote's kubeconfig once: with --set-file kubeconfig=FILE, or as existingSecret" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "farnode.metadata" . | nindent 2 }}
data: {{- include "farnode.files" . | fromJson | toYaml | nindent 2 }}
{{- with .Values.kubeconfig }}
{{- /* farnode rotate replaces the token in the Secret and revokes the one in the value, so only a changed value is stored. */}}
{{- $stored := lookup "v1" "Secret" $.Release.Namespace (include "farnode.name" $) }}
{{- $unchanged := eq (sha256sum .) (dig "metadata" "annotations" "farnode.dev/config-checksum" "" $stored) }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "farnode.metadata" $ | nindent 2 }}
  annotations: {farnode.dev/config-checksum: {{ sha256sum . | quote }}}
data:
  kubeconfig: {{ ternary (dig "data" "kubeconfig" (b64enc .) $stored) (b64enc .) $unchanged }}
{{- else }}
{{ end }}
