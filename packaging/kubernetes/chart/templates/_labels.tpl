{{- define "stackweave.labels" -}}
app.kubernetes.io/name: stackweave
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}
