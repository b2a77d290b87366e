{{- if include "belay.hasWorkers" . }}
{{- $name := printf "%s-%s" .Release.Namespace .Release.Name }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" .Release.Name "namespace" .Release.Namespace) | toJson }}
{{- $role := .Values.rbac.clusterRole }}
{{- if not (or .Values.rbac.namespaces .Values.rbac.impersonateServiceAccount) }}
{{- fail "Anyone who can reach Temporal can act with the workers' rights, so choose those: list the namespaces in rbac.namespaces, or name an account in rbac.impersonateServiceAccount. For every namespace, set rbac.namespaces to [\"*\"]. For the controller and no workers, set controller.enabled." }}
{{- end }}
{{- $namespaces := include "belay.namespaces" . | fromJsonArray }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
{{- with .Values.rbac.impersonateServiceAccount }}
{{- $role = printf "%s-impersonator" $name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
rules:
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [{{ . | quote }}], verbs: [impersonate]}
{{- else }}
---
# What a run reads outside its namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [belay-policy], verbs: [get]}
  - {apiGroups: [conventions.carto.run], resources: [clusterpodconventions], verbs: [list]}
  - {apiGroups: [cert-manager.io], resources: [certificaterequests], verbs: [list]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list]}
  {{- if not $namespaces }}
  - {apiGroups: [""], resources: [namespaces], verbs: [create]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: {{ $subjects }}
{{- end }}
{{- range $namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-{{ $role | sha256sum | trunc 6 }}
  namespace: {{ . | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role | quote }}}
subjects: {{ $subjects }}
{{- else }}
---
# A binding's role cannot be changed, so its name changes with it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-{{ $role | sha256sum | trunc 6 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role | quote }}}
subjects: {{ $subjects }}
{{- end }}
{{- end }}
