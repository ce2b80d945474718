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

{{- $ownMounts := dict }}
{{- range .Values.extraVolumeMounts }}{{ $_ = set $ownMounts (clean .mountPath) . }}{{ end }}
{{- /* A volume of the user's at /tmp takes the place of the scratch space. */}}
{{- range $container.volumeMounts }}
  {{- if hasKey $ownMounts .mountPath }}{{ $_ = set $container "volumeMounts" (without $container.volumeMounts .) }}{{ end }}
{{- end }}
{{- with include "farnode.logClaim" . }}
  {{- $_ = set $pod.spec "volumes" (append $pod.spec.volumes (dict "name" "kept-logs" "persistentVolumeClaim" (dict "claimName" .))) }}
  {{- $_ = set $container "volumeMounts" (append $container.volumeMounts (dict "name" "kept-logs" "mountPath" "/var/lib/farnode")) }}
  {{- $_ = set $container "args" (concat $container.args (list "--log-keep-dir" "/var/lib/farnode")) }}
  {{- $_ = set $pod.spec.securityContext "fsGroupChangePolicy" "OnRootMismatch" }}
  {{- /* OpenShift gives each pod a group, and refuses any other. */}}
  {{- if not ($.Capabilities.APIVersions.Has "security.openshift.io/v1") }}{{ $_ = set $pod.spec.securityContext "fsGroup" 65532 }}{{ end }}
  {{- if not $.Values.logVolume.readWriteMany }}
    {{- $_ = set $deployment.spec "replicas" 1 }}
    {{- $_ = set $deployment.spec.strategy "rollingUpdate" (dict "maxSurge" 0 "maxUnavailable" 1) }}
  {{- end }}
{{- else }}
  {{- $dir := dig "logs" "keep" "dir" "" .Values.config }}
  {{- $writable := empty $dir }}
  {{- range $path, $mount := $ownMounts }}
    {{- if and $dir (not $mount.readOnly) (hasPrefix (print $path "/") (print (clean $dir) "/")) }}{{ $writable = true }}{{ end }}
  {{- end }}
  {{- if not $writable }}
    {{- fail "config.logs.keep.dir is set, and farnode's pods would have no volume there; set logVolume, mount one with extraVolumeMounts, or take the key out" }}
  {{- end }}
{{- end }}

{{- $_ = set $container "env" (concat $container.env (.Values.extraEnv | default list)) }}
{{- $_ = set $container "volumeMounts" (concat $container.volumeMounts (.Values.extraVolumeMounts | default list)) }}
{{- $_ = set $pod.spec "containers" (concat $pod.spec.containers (.Values.extraContainers | default list)) }}
{{- $_ = set $pod.spec "volumes" (concat $pod.spec.volumes (.Values.extraVolumes | default list)) }}
{{ toYaml $deployment }}
