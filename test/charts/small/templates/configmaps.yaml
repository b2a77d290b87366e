{{- range until 5 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-{{ . }}
data:
  round: {{ $.Values.round | quote }}
{{- end }}
