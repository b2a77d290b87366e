{{- if .Values.console.enabled }}
{{- $name := printf "%s-%s-console" .Release.Namespace .Release.Name }}
{{- $account := printf "%s-console" .Release.Name }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" $account "namespace" .Release.Namespace) | toJson }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-reviewer
rules:
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-reviewer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-reviewer}
subjects: {{ $subjects }}
---
# It keeps the sessions that have been signed out in a ConfigMap, which it creates itself so that no upgrade resets it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $account }}-sign-outs
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $account }}-sign-outs], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $account }}-sign-outs
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $account }}-sign-outs}
subjects: {{ $subjects }}
---
# It reads BelayReleases, and journals and records, which are Secrets. It does all else as each namespace's deploying account.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, list]}
  - {apiGroups: [belay.dev], resources: [belayreleases], verbs: [list]}
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [{{ .Values.rbac.impersonateServiceAccount | quote }}], verbs: [impersonate]}
{{- range include "belay.namespaces" . | fromJsonArray | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if . }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ $name }}
  {{- with . }}
  namespace: {{ . | quote }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: {{ $subjects }}
{{- end }}
{{- range $role, $verbs := dict "viewer" "get" "approver" "get, approve" "operator" "get, approve, decide, fix" "overrider" "get, override" }}
---
# For people. Bind it in a namespace, or for the whole cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $.Release.Name }}-{{ $role }}
rules:
  - {apiGroups: [belay.dev], resources: [releases], verbs: [{{ $verbs }}]}
{{- end }}
{{- end }}
