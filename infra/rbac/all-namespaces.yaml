# Lets certfleet read and change every Secret in the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: certfleet
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: certfleet }
subjects:
  - { kind: ServiceAccount, name: certfleet, namespace: certfleet }
