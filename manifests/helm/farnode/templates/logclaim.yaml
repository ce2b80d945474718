{{- with (.Values.logVolume | default dict).size }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "farnode.logClaim" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "farnode.labels" $ | nindent 4 }}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: {{ quote . }}}
{{- end }}
