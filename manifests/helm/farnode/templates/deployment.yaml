{{- /* The Deployment comes from _generated.tpl. This lays over it the values that shape the pod and are not in farnode's config. */}}
{{- $deployment := include "farnode.deployment" . | fromYaml }}
{{- with $deployment.Error }}{{ fail . }}{{ end }}
{{- $pod := $deployment.spec.template }}
{{- $container := first $pod.spec.containers }}

{{- $_ := mergeOverwrite $pod.metadata.annotations (.Values.podAnnotations | default dict) }}
{{- with dig "kubeletAPI" "address" "" .Values.config }}{{ $_ = set $pod.metadata.annotations "farnode.dev/address" . }}{{ end }}
{{- range $key, $value := pick .Values "nodeSelector" "tolerations" "priorityClassName" }}
  {{- if $value }}{{ $_ = set $pod.spec $key $value }}{{ end }}
{{- end }}
{{- range .Values.image.pullSecrets }}
  {{- $_ = set $pod.spec "imagePullSecrets" (append ($pod.spec.imagePullSecrets | default list) (dict "name" .)) }}
{{- end }}
{{- range $pod.spec.volumes }}
  {{- if and (eq .name "remote") $.Values.existingSecret }}{{ $_ = set .secret "secretName" $.Values.existingSecret }}{{ end }}
{{- end }}
{{- $_ = set $container "resources" .Values.resources }}

{{- $_ = set $container "env" (concat $container.env (.Values.extraEnv | default list)) }}
{{- $_ = set $container "volumeMounts" (concat $container.volumeMounts (.Values.extraVolumeMounts | default list)) }}
{{- $_ = set $pod.spec "containers" (concat $pod.spec.containers (.Values.extraContainers | default list)) }}
{{- $_ = set $pod.spec "volumes" (concat $pod.spec.volumes (.Values.extraVolumes | default list)) }}
{{ toYaml $deployment }}
