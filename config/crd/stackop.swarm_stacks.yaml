---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.20.1
  name: stacks.stackop.swarm
spec:
  group: stackop.swarm
  names:
    kind: Stack
    listKind: StackList
    plural: stacks
    singular: stack
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Stack is one revision of a stack's manifest.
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
            description: StackSpec is what the swarm should run, and how to get there.
            properties:
              adopt:
                description: Adopt allows taking over services that `docker stack
                  deploy` made.
                type: boolean
              compose:
                description: |-
                  Compose is the stack's Compose file, as a mapping or as one string.
                  It means what it means to `docker stack deploy`.
                x-kubernetes-preserve-unknown-fields: true
              drift:
                description: Drift says what to do about changes that others make.
                  The default is Correct.
                enum:
                - Correct
                - Report
                type: string
              historyLimit:
                description: HistoryLimit is how many old revisions are kept. The
                  default is 10.
                maximum: 100
                minimum: 0
                type: integer
              images:
                description: Images says when a tag is resolved to a digest. The default
                  is Pinned.
                enum:
                - Pinned
                - Refresh
                - Unresolved
                type: string
              prune:
                description: Prune removes our services that left the manifest, once
                  the revision is Ready.
                type: boolean
              rollout:
                description: Rollout holds the defaults for every service.
                properties:
                  bake:
                    description: Bake is how long the stable service is watched and
                      checked after promotion. The default is none.
                    type: string
                  canaries:
                    description: Canaries is the number of canary tasks, beside the
                      stable ones. The default is 1.
                    minimum: 1
                    type: integer
                  checks:
                    description: Checks must all pass, throughout the soak.
                    items:
                      description: Check is one test of a new version. Exactly one
                        of its fields is set.
                      properties:
                        http:
                          description: HTTPCheck is asked of each task of the new
                            version, from inside its network.
                          properties:
                            body:
                              description: Body is text that a good answer contains.
                              type: string
                            headers:
                              additionalProperties:
                                type: string
                              description: Headers are as readable as the manifest
                                is. Put a credential in a secret.
                              type: object
                            headersSecret:
                              description: 'HeadersSecret names one of the stack''s
                                secrets, which holds a "Name: value" header on each
                                line.'
                              type: string
                            maxFailures:
                              description: MaxFailures is how many bad answers are
                                tolerated, from all tasks together. The default is
                                none.
                              minimum: 0
                              type: integer
                            maxLatency:
                              description: MaxLatency is how long a good answer may
                                take. The default is 5s.
                              type: string
                            path:
                              description: Path is / by default.
                              type: string
                            port:
                              maximum: 65535
                              minimum: 1
                              type: integer
                            status:
                              description: Status is the one that a good answer has.
                                By default it is any below 400.
                              maximum: 599
                              minimum: 200
                              type: integer
                            tokenSecret:
                              description: TokenSecret names one of the stack's secrets,
                                which holds a bearer token.
                              type: string
                          required:
                          - port
                          type: object
                        job:
                          description: JobCheck runs once in the canary's networks,
                            with CANARY_HOST set, and must exit 0.
                          properties:
                            command:
                              description: Command replaces the image's CMD, as `command`
                                does in a Compose file.
                              items:
                                type: string
                              type: array
                            image:
                              type: string
                          required:
                          - image
                          type: object
                        prometheus:
                          description: PrometheusCheck passes while every sample of
                            an instant query is within its bounds.
                          properties:
                            headers:
                              additionalProperties:
                                type: string
                              description: Headers are as readable as the manifest
                                is. Put a credential in a secret.
                              type: object
                            headersSecret:
                              description: 'HeadersSecret names one of the stack''s
                                secrets, which holds a "Name: value" header on each
                                line.'
                              type: string
                            max:
                              type: number
                            min:
                              type: number
                            query:
                              description: |-
                                Query sees only data from after the check began. It may name the attempt with {{canary.service}},
                                {{canary.tasks}} and {{canary.addresses}}, and the stable service likewise with {{stable.service}} and so on.
                              type: string
                            tokenSecret:
                              description: TokenSecret names one of the stack's secrets,
                                which holds a bearer token.
                              type: string
                            url:
                              description: URL is the server's address, as the canary's
                                networks see it.
                              type: string
                          required:
                          - query
                          - url
                          type: object
                      type: object
                    type: array
                  copyLabels:
                    description: CopyLabels names more service labels that a canary
                      in the proxy needs, such as the key of a Traefik constraint.
                    items:
                      type: string
                    type: array
                  deadline:
                    description: Deadline is how long each stage may go without progress.
                      The default is 5m.
                    type: string
                  preview:
                    description: Preview lets people reach a canary on purpose, even
                      an Isolated one.
                    properties:
                      header:
                        description: Header has Traefik send the canary the requests
                          that carry this header, with any value.
                        type: string
                      host:
                        description: Host has Traefik serve the canary under this
                          host name.
                        type: string
                      ports:
                        description: Ports are published by the canary, and need no
                          proxy. They have Compose's syntax, short or long.
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                  promote:
                    description: Promote is Auto by default. Under Manual, a canary
                      that has passed waits for a person.
                    enum:
                    - Auto
                    - Manual
                    type: string
                  proxyDelay:
                    description: |-
                      ProxyDelay is how long a proxy may take to notice that a canary has
                      joined it or left it. The default is 20s, which covers Traefik's 15s poll.
                    type: string
                  retries:
                    description: Retries is how often a failed canary is replaced
                      before the revision fails. The default is 1.
                    minimum: 0
                    type: integer
                  soak:
                    description: Soak is how long the canaries must stay healthy.
                      The default is 30s.
                    type: string
                  steps:
                    description: Steps move a growing share of Traefik's traffic to
                      the canary.
                    items:
                      description: Step is one stage of a weighted rollout.
                      properties:
                        pause:
                          description: Pause waits for a person after the soak.
                          type: boolean
                        soak:
                          description: Soak is the rollout's soak by default, or nothing
                            in a step that only pauses.
                          type: string
                        weight:
                          description: |-
                            Weight is the canary's share of the traffic, in percent. A step without
                            one keeps the share of the step before it.
                          maximum: 99
                          minimum: 1
                          type: integer
                      type: object
                    type: array
                  strategy:
                    description: 'Strategy is Auto by default: a canary, unless a
                      second copy could do harm or prove nothing.'
                    enum:
                    - Auto
                    - Canary
                    - Rolling
                    - BlueGreen
                    type: string
                  traffic:
                    description: Traffic is Isolated by default, or Shared where there
                      are steps.
                    enum:
                    - Isolated
                    - Shared
                    type: string
                required:
                - checks
                - copyLabels
                - steps
                type: object
              variables:
                additionalProperties:
                  type: string
                description: Variables is the only source of ${VAR} in the Compose
                  file.
                type: object
            required:
            - compose
            - rollout
            type: object
        required:
        - metadata
        - spec
        type: object
    served: true
    storage: true
