{{- define "farnode.node" -}}
{{ .Values.nodeName | default .Release.Name }}
{{- end }}

{{- define "farnode.metadata" -}}
name: {{ include "farnode.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "farnode.labels" . | nindent 2 }}
{{- end }}

{{/* The name of the claim for kept logs, or nothing. */}}
{{- define "farnode.logClaim" -}}
{{- with .Values.logVolume }}
  {{- if and .size .existingClaim }}{{ fail "give logVolume.size or logVolume.existingClaim, not both" }}{{ end }}
  {{- if and .readWriteMany (not .existingClaim) }}{{ fail "logVolume.readWriteMany needs logVolume.existingClaim" }}{{ end }}
  {{- if .size }}logs-{{ include "farnode.name" $ }}{{ else }}{{ .existingClaim | default "" }}{{ end }}
{{- end }}
{{- end }}

{{/* The ConfigMap's data, as JSON. */}}
{{- define "farnode.files" -}}
{{- $config := merge (dict "apiVersion" "farnode.dev/v1alpha1" "kind" "Config") (deepCopy .Values.config) }}
{{- $files := dict }}
{{- range $name, $text := .Values.plugins }}
  {{- $_ := set $files (print "plugins." $name) $text }}
  {{- $_ = set $config "pluginDirs" (append ($config.pluginDirs | default list) "plugins" | uniq) }}
{{- end }}
{{- set $files "config.yaml" (print (toYaml $config) "\n") | toJson }}
{{- end }}

{{/* Changes with what a running farnode cannot take up: some keys of the config, and the plugins' files. join has the same. */}}
{{- define "farnode.restartChecksum" -}}
{{- $files := include "farnode.files" . | fromJson }}
{{- $config := get $files "config.yaml" | fromYaml }}
{{- $fixed := omit $files "config.yaml" }}
{{- range $key := include "farnode.restartKeys" . | splitList " " }}
  {{- $path := splitList "." $key }}
  {{- $section := $config }}
  {{- range initial $path }}{{ $section = get $section . | default dict }}{{ end }}
  {{- if hasKey $section (last $path) }}{{ $_ := set $fixed $key (get $section (last $path)) }}{{ end }}
{{- end }}
{{- toJson $fixed | sha256sum }}
{{- end }}

{{/* The documents in the files of the value plugins, as a JSON list. */}}
{{- define "farnode.ownPlugins" -}}
{{- $documents := list }}
{{- range $name, $text := .Values.plugins }}
  {{- range regexSplit "(?m)^---.*$" $text -1 }}
    {{- $document := fromYaml . }}
    {{- if $document.Error }}{{ fail (printf "plugins: %s: %s" $name $document.Error) }}{{ end }}
    {{- if $document.plugin }}{{ $documents = append $documents $document }}{{ end }}
  {{- end }}
{{- end }}
{{- toJson $documents }}
{{- end }}

{{/* For each built-in plugin whose name or kind one of those has, the name of that one, as a JSON map. */}}
{{- define "farnode.successors" -}}
{{- $successors := dict }}
{{- $own := include "farnode.ownPlugins" . | fromJsonArray }}
{{- range $builtin := include "farnode.builtinKinds" . | fromYamlArray }}
  {{- range $own }}
    {{- $samePlural := eq (dig "resource" "plural" "" .) $builtin.resource.plural }}
    {{- $sameKind := and (eq (dig "resource" "group" "" .) $builtin.resource.group) (or $samePlural (eq (dig "resource" "kind" "" .) $builtin.resource.kind)) }}
    {{- if or (eq .plugin $builtin.plugin) (and $sameKind (not (hasKey $successors $builtin.plugin))) }}
      {{- $_ := set $successors $builtin.plugin .plugin }}
    {{- end }}
  {{- end }}
{{- end }}
{{- toJson $successors }}
{{- end }}

{{/* The kind definitions that are present, on or off, and the built-in ones among them, as JSON. */}}
{{- define "farnode.knownKinds" -}}
{{- $successors := include "farnode.successors" . | fromJson }}
{{- $builtin := list }}
{{- range include "farnode.builtinKinds" . | fromYamlArray }}
  {{- if not (hasKey $successors .plugin) }}{{ $builtin = append $builtin . }}{{ end }}
{{- end }}
{{- $present := $builtin }}
{{- range include "farnode.ownPlugins" . | fromJsonArray }}
  {{- if eq (.kind | default "") "KindDefinition" }}{{ $present = append $present . }}{{ end }}
{{- end }}
{{- dict "builtin" $builtin "present" $present | toJson }}
{{- end }}

{{/* The group and plural of each kind whose plugin is off and has no work, as a JSON list. */}}
{{- define "farnode.resourcesOff" -}}
{{- $followed := include "farnode.resources" . | fromJsonArray }}
{{- $present := (include "farnode.knownKinds" . | fromJson).present }}
{{- $names := list }}
{{- range $present }}{{ $names = append $names .plugin }}{{ end }}
{{- $off := list }}
{{- range $name := $names | uniq | sortAlpha }}
  {{- range $present }}
    {{- $resource := pick .resource "group" "plural" }}
    {{- if and (eq .plugin $name) (not (has $resource $followed)) }}{{ $off = append $off $resource }}{{ end }}
  {{- end }}
{{- end }}
{{- uniq $off | toJson }}
{{- end }}

{{/* The kind definitions of the enabled plugins, and of those that still have work, as a JSON list. */}}
{{- define "farnode.kinds" -}}
{{- $successors := include "farnode.successors" . | fromJson }}
{{- $known := include "farnode.knownKinds" . | fromJson }}
{{- $builtin := $known.builtin }}
{{- $present := $known.present }}
{{- $own := .Values.config.enabledPlugins }}
{{- $flyte := dig "tasks" "task-plugins" "enabled-plugins" nil .Values.config }}
{{- $listed := list }}
{{- range $name := regexSplit "[\\s,]+" (ternary $own $flyte (kindIs "slice" $own) | default list | join " " | lower) -1 }}
  {{- if or (kindIs "slice" $own) (has $name (include "farnode.flytePlugins" $ | splitList " ")) }}
    {{- $listed = append $listed (get $successors $name | default $name) }}
  {{- end }}
{{- end }}
{{- $names := list }}
{{- range $present }}{{ $names = append $names .plugin }}{{ end }}
{{- $enabled := list }}
{{- range $name := $names | uniq | sortAlpha }}
  {{- range $present }}
    {{- /* Flyte's list switches off only built-in plugins. */}}
    {{- $off := or (kindIs "slice" $own) (and (kindIs "slice" $flyte) (has . $builtin)) }}
    {{- if and (eq .plugin $name) (or (has $name $listed) (not $off)) }}{{ $enabled = append $enabled . }}{{ end }}
  {{- end }}
{{- end }}
{{- concat $enabled (include "farnode.formerKinds" (dict "root" . "present" $present "enabled" $enabled) | fromJsonArray) | toJson }}
{{- end }}

{{/*
The definitions of kinds that are turned off and still have work, as a JSON list. The Node lists those.
farnode writes that list, so a kind counts only while the ClusterRole has its rules.
*/}}
{{- define "farnode.formerKinds" -}}
{{- $node := lookup "v1" "Node" "" (include "farnode.node" .root) }}
{{- $role := lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" (include "farnode.name" .root) }}
{{- $granted := list }}
{{- range $rule := $role.rules }}
  {{- range $rule.resources }}
    {{- if and (hasSuffix "/status" .) (first $rule.apiGroups) }}
      {{- $granted = append $granted (print (trimSuffix "/status" .) "." (first $rule.apiGroups)) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- range .enabled }}{{ $granted = without $granted (print .resource.plural "." .resource.group) }}{{ end }}
{{- $former := list }}
{{- range $kind := (dig "metadata" "annotations" "farnode.dev/in-use" "{}" $node | fromJson).kinds }}
  {{- range ternary $.present (list (fromYaml ($kind.definition | default ""))) (empty $kind.definition) }}
    {{- $resource := print (dig "resource" "plural" "" .) "." (dig "resource" "group" "" .) }}
    {{- if and (eq $resource $kind.resource) (has $resource $granted) }}{{ $former = append $former . }}{{ end }}
  {{- end }}
{{- end }}
{{- uniq $former | toJson }}
{{- end }}

{{/* The node's admission policies on the host that are for none of those kinds, as a JSON list of names. */}}
{{- define "farnode.leftoverPolicies" -}}
{{- $node := include "farnode.node" . }}
{{- $names := list }}
{{- range (lookup "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicy" "" "").items }}
  {{- if eq (dig "metadata" "labels" "farnode.dev/policy-of" "" .) $node }}{{ $names = append $names .metadata.name }}{{ end }}
{{- end }}
{{- range include "farnode.resources" . | fromJsonArray }}
  {{- $names = without $names (printf "farnode-status-%s.%s-%s" .plural .group $node) (printf "farnode-children-%s.%s-%s" .plural .group $node) }}
{{- end }}
{{- toJson $names }}
{{- end }}

{{/* The group and plural of each of those kinds, once for all its versions, as a JSON list. */}}
{{- define "farnode.resources" -}}
{{- $resources := list }}
{{- range include "farnode.kinds" . | fromJsonArray }}{{ $resources = append $resources (pick .resource "group" "plural") }}{{ end }}
{{- uniq $resources | toJson }}
{{- end }}

{{/* Those among them that are not built in. */}}
{{- define "farnode.ownResources" -}}
{{- $own := include "farnode.resources" . | fromJsonArray }}
{{- range include "farnode.builtinKinds" . | fromYamlArray }}{{ $own = without $own (pick .resource "group" "plural") }}{{ end }}
{{- toJson $own }}
{{- end }}
