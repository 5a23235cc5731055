apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: judgeguard
  namespace: flux-system
spec:
  interval: 30m
  releaseName: judgeguard
  targetNamespace: judgeguard-system
  storageNamespace: judgeguard-system
  install:
    createNamespace: true
  chart:
    spec:
      chart: ./charts/judgeguard
      # By default, Flux takes a chart from Git anew only when the version in Chart.yaml changes.
      reconcileStrategy: Revision
      sourceRef:
        kind: GitRepository
        name: flux-system
  values:
    image:
      # Where you pushed the image that the Dockerfile builds.
      repository: registry.example.com/judgeguard
