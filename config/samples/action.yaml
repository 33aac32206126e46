# yaml-language-server: $schema=../schema/action.json
#
#   docker config create site-promote-2 config/samples/action.yaml
apiVersion: stackop.swarm/v1alpha1
kind: Action
spec:
  stack: site
  verb: promote
  revision: 2
