# yaml-language-server: $schema=../schema/source.json
#
#   docker config create infra-v1 config/samples/source.yaml
apiVersion: source.stackop.swarm/v1alpha1
kind: Source
metadata:
  name: infra
spec:
  git:
    url: https://git.example/ops/infra.git
    branch: main
    interval: 1m
    # For a private repository, add `token:` with the output of `stackop seal`.
  stacks:
    - name: edge
      files: [edge/compose.yml]
    - name: shop
      files: [shop/compose.yml, shop/prod.yml]
      envFiles: [shop/prod.env]
      after: [edge]
      adopt: true
      prune: true
      sops: true
  discover: apps/*/compose.yml
