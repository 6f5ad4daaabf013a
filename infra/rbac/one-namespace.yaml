# Lets certfleet read and change the Secrets of one namespace: kubectl apply -n NAMESPACE -f one-namespace.yaml
# List the same namespaces under `namespaces` when you register the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: certfleet
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: certfleet }
subjects:
  - { kind: ServiceAccount, name: certfleet, namespace: certfleet }
