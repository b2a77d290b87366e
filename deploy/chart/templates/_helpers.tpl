{{/* The namespaces that the rights are for, in JSON. An empty list means all. */}}
{{- define "belay.namespaces" }}
{{- $chosen := .Values.rbac.namespaces | default list }}
{{- ternary list $chosen (has "*" $chosen) | toJson }}
{{- end }}
