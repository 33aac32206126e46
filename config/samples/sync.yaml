# yaml-language-server: $schema=../schema/sync.json
#
#   docker config create infra-sync-1 config/samples/sync.yaml
apiVersion: source.stackop.swarm/v1alpha1
kind: Sync
spec:
  source: infra
  resubmit: [shop]
