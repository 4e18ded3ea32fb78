---
# The account that gpufleet needs in a cluster, and no more: kubectl apply -f deploy/rbac.yml
# For observe mode and the inventory plugin, the gpufleet-observe binding is enough.
apiVersion: v1
kind: Namespace
metadata:
  name: gpufleet
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpufleet
  namespace: gpufleet
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpufleet-observe
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list]
  # Whether a replica's replacement is ready, and whether a job would outlive an eviction.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [list]
  - apiGroups: [kubeflow.org]
    resources: [pytorchjobs, tfjobs, paddlejobs, jaxjobs]
    verbs: [list]
  - apiGroups: [batch.volcano.sh]
    resources: [jobs]
    verbs: [list]
  # GPUs that are handed out through DRA.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, resourceslices]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpufleet-act
rules:
  # Cordon and taint a node; ask a pod for a checkpoint.
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [get, patch]
  # Move a pod; tell its owner.
  - apiGroups: [""]
    resources: [pods/eviction, events]
    verbs: [create]
  # Whether a whole group may leave.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  # Start a replacement for an inference replica.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, patch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
  # Only for gpufleet_low_priority_queues.
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues]
    verbs: [get, patch]
  # Only for forced deletion. Without this rule, gpufleet cannot get past a disruption budget.
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpufleet-observe
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpufleet-observe}
subjects:
  - {kind: ServiceAccount, name: gpufleet, namespace: gpufleet}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpufleet-act
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpufleet-act}
subjects:
  - {kind: ServiceAccount, name: gpufleet, namespace: gpufleet}
