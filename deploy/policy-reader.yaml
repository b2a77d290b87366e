# Lets every account read the cluster's conventions, so that none deploys without them for want of a right.
apiVersion: v1
kind: Namespace
metadata:
  name: belay-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: belay-policy-reader
  namespace: belay-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [belay-policy]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: belay-policy-reader
  namespace: belay-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: belay-policy-reader}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: belay-convention-reader
rules:
  - apiGroups: [conventions.carto.run]
    resources: [clusterpodconventions]
    verbs: [list]
  # For the authorities of their servers. A request has no private key.
  - apiGroups: [cert-manager.io]
    resources: [certificaterequests]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: belay-convention-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: belay-convention-reader}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
