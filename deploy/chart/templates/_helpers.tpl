{{/* The namespaces that the rights are for, in JSON. An empty list means all. */}}
{{- define "belay.namespaces" }}
{{- $chosen := .Values.rbac.namespaces | default list }}
{{- ternary list $chosen (has "*" $chosen) | toJson }}
{{- end }}

{{/* Not empty if there are workers. Beside a controller, there are only if their rights have been chosen. */}}
{{- define "belay.hasWorkers" }}
{{- $haveRights := or .Values.rbac.namespaces .Values.rbac.impersonateServiceAccount }}
{{- if and .Values.temporal.address (or $haveRights (not .Values.controller.enabled)) }}true{{ end }}
{{- end }}

{{- define "belay.image" }}
{{- if not (kindIs "string" (.Values.image | default "")) }}
{{- fail "image is one text with the tag in it, such as registry.example/belay:1" }}
{{- end }}
{{- .Values.image | default (print "ghcr.io/belay/belay:" .Chart.AppVersion) }}
{{- end }}
