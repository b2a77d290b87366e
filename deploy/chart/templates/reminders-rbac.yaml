{{- if and .Values.controller.enabled .Values.controller.reminders }}
{{- $name := printf "%s-%s-reminders" .Release.Namespace .Release.Name }}
{{- $account := printf "%s-reminders" .Release.Name }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" $account "namespace" .Release.Namespace) | toJson }}
# Reminders are also for runs that no BelayRelease has started, and only their journals tell of those. The controller
# reads them as this account, which has no pod, and which no BelayRelease can name.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, list]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
{{- /* With the role view, it sees whether the objects of a paused run have become ready. */}}
{{- range $suffix, $role := dict "" $name "-view" "view" }}
{{- range $.Values.controller.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}{{ $suffix }}
  namespace: {{ . | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects: {{ $subjects }}
{{- else }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}{{ $suffix }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects: {{ $subjects }}
{{- end }}
{{- end }}
---
# The controller notes the reminders that it has sent in a ConfigMap that has the account's name.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $account }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $account }}
rules:
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [{{ $account }}], verbs: [impersonate]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $account }}], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $account }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $account }}}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name }}-controller, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
