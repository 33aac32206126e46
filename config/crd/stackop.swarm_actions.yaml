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
              imagesOnly:
                description: ImagesOnly has a rollback put the old revision's images
                  into the newest valid manifest.
                type: boolean
              now:
                description: |-
                  Now leaves the soak, steps, bake and approval out of the rollout that a
                  rollback or a retry starts, or out of the rest of the one that is promoted.
                type: boolean
              replicas:
                description: Replicas is the count to scale to.
                maximum: 10000
                minimum: 0
                type: integer
              reset:
                description: Reset has scale return to the manifest's count.
                type: boolean
              revision:
                description: |-
                  Revision is the newest valid one by default. For rollback it is the one
                  to go back to, by default the last before the newest that reached Ready.
                minimum: 1
                type: integer
              service:
                description: Service is the one to scale. It also limits hold, release,
                  restart and a reset to one service.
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
                - scale
                - restart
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
