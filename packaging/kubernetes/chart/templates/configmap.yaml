apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "stackweave.labels" . | nindent 4 }}
data:
  stackweave.ini: {{ .Values.config | toYaml | indent 2 | trim }}
