{{- if .Values.controller.enabled }}
{{- $name := printf "%s-%s-controller" .Release.Namespace .Release.Name }}
{{- $account := printf "%s-controller" .Release.Name }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" $account "namespace" .Release.Namespace) | toJson }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
---
# The controller reads no Secret and writes no workload with its own rights. It acts as each resource's service account.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
rules:
  - {apiGroups: [belay.dev], resources: [belayreleases], verbs: [get, list, watch, patch]}
  - {apiGroups: [belay.dev], resources: [belayreleases/status], verbs: [patch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [impersonate]
    {{- with .Values.controller.serviceAccounts }}
    resourceNames: {{ toJson . }}
    {{- end }}
  # It uninstalls nothing for a resource that is only going with its namespace.
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
{{- range .Values.controller.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ . | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: {{ $subjects }}
{{- else }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: {{ $subjects }}
{{- end }}
---
# Nor does it for one that is only going with the CRD.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-crd
rules:
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [belayreleases.belay.dev], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-crd
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-crd}
subjects: {{ $subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $account }}-election
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $account }}-election
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $account }}-election}
subjects: {{ $subjects }}
---
# Kubernetes' role edit can act as any service account of its namespace already, so it gains nothing by this.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-edit
  labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}
rules:
  - {apiGroups: [belay.dev], resources: [belayreleases], verbs: [create, update, patch, delete, deletecollection]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-view
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
  - {apiGroups: [belay.dev], resources: [belayreleases], verbs: [get, list, watch]}
{{- end }}
