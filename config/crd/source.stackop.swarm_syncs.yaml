---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.20.1
  name: syncs.source.stackop.swarm
spec:
  group: source.stackop.swarm
  names:
    kind: Sync
    listKind: SyncList
    plural: syncs
    singular: sync
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Sync asks a Source to fetch now. It is Done once that has happened.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: SyncSpec names the Source.
            properties:
              resubmit:
                description: |-
                  Resubmit names stacks to submit even if they have not changed in git.
                  That undoes a rollback, a hotfix or a delete.
                items:
                  type: string
                type: array
              source:
                type: string
            required:
            - source
            type: object
        required:
        - metadata
        - spec
        type: object
    served: true
    storage: true
