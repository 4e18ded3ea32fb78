---
# What gpufleet_canary_command needs besides deploy/rbac.yml: kubectl apply -f deploy/rbac-canary.yml
# Whoever creates pods in a namespace can read its secrets, so keep nothing else in this one.
apiVersion: v1
kind: Namespace
metadata:
  name: gpufleet-canary
  labels:
    # No privileged pods and no host paths.
    pod-security.kubernetes.io/enforce: baseline
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gpufleet-canary
  namespace: gpufleet-canary
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpufleet-canary
  namespace: gpufleet-canary
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpufleet-canary}
subjects:
  - {kind: ServiceAccount, name: gpufleet, namespace: gpufleet}
