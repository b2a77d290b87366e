{{- /*
Once a cluster has Belay's CRD, a run pauses if its account may not read the cluster's policy. The CRD stays after an
uninstall, so this role does too.
*/}}
{{- $name := printf "%s-%s-policy-reader" .Release.Namespace .Release.Name }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  annotations: {helm.sh/resource-policy: keep}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [belay-policy], verbs: [get]}
  - {apiGroups: [conventions.carto.run], resources: [clusterpodconventions], verbs: [list]}
  - {apiGroups: [cert-manager.io], resources: [certificaterequests], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  annotations: {helm.sh/resource-policy: keep}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
