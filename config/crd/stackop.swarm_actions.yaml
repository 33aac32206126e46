---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.20.1
  name: actions.stackop.swarm
spec:
  group: stackop.swarm
  names:
    kind: Action
    listKind: ActionList
    plural: actions
    singular: action
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Action is a person's request. It takes effect once, and only
          on revisions older than itself.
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
            description: ActionSpec says what to do, and to what.
            properties:
              revision:
                description: |-
                  Revision is the newest valid one by default. For rollback it is the one
                  to go back to, by default the last before the newest that reached Ready.
                minimum: 1
                type: integer
              service:
                description: Service limits hold and release to one service.
                type: string
              stack:
                type: string
              verb:
                description: Verb is what an Action asks for.
                enum:
                - promote
                - abort
                - retry
                - rollback
                - hold
                - release
                - delete
                type: string
            required:
            - stack
            - verb
            type: object
        required:
        - metadata
        - spec
        type: object
    served: true
    storage: true
