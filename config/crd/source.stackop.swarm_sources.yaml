---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.20.1
  name: sources.source.stackop.swarm
spec:
  group: source.stackop.swarm
  names:
    kind: Source
    listKind: SourceList
    plural: sources
    singular: source
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Source deploys stacks from a git repository. The newest config
          of a name is in force.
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
            description: SourceSpec says where the files are, and which stacks they
              make.
            properties:
              commitStatus:
                description: CommitStatus reports each commit's result to the forge.
                properties:
                  api:
                    description: API is the base URL of the forge's API. By default
                      it is worked out from the repository's URL.
                    type: string
                  context:
                    description: Context names the status. The default is stackop/NAME.
                    type: string
                  forge:
                    description: Forge may be left out for github.com, gitlab.com,
                      codeberg.org and gitea.com.
                    enum:
                    - GitHub
                    - GitLab
                    - Gitea
                    type: string
                  token:
                    description: Token is the repository's own by default, if the
                      API is on the same host.
                    type: string
                type: object
              defaults:
                description: Defaults are the settings of every stack that does not
                  give its own.
                properties:
                  adopt:
                    description: Adopt and Prune override the files' own settings.
                    type: boolean
                  after:
                    description: After names stacks of this Source that must first
                      be Ready on the same commit.
                    items:
                      type: string
                    type: array
                  envFiles:
                    description: EnvFiles set ${VARIABLES}, as --env-file does.
                    items:
                      type: string
                    type: array
                  profiles:
                    items:
                      type: string
                    type: array
                  prune:
                    type: boolean
                  sops:
                    description: SOPS decrypts the files of secrets, configs and variables
                      that are SOPS files.
                    type: boolean
                  variables:
                    additionalProperties:
                      type: string
                    description: Variables override the env files, as the environment
                      does.
                    type: object
                type: object
              discover:
                description: Discover is a pattern such as apps/*/compose.yml. Each
                  match is a stack named after its directory.
                type: string
              git:
                description: Git is a repository and one of its commits. With no branch,
                  tag, semver or commit, that is the default branch's.
                properties:
                  branch:
                    type: string
                  ca:
                    description: CA holds certificates in PEM, which are trusted besides
                      the usual ones.
                    type: string
                  commit:
                    description: Commit is a whole hash.
                    type: string
                  interval:
                    description: Interval is the time between polls. The default is
                      1m.
                    type: string
                  knownHosts:
                    description: KnownHosts are the server's keys, as `ssh-keyscan`
                      prints them. No other is accepted.
                    items:
                      type: string
                    type: array
                  semver:
                    description: Semver is a range such as ~1.4. The highest tag in
                      it is deployed.
                    type: string
                  sshKey:
                    description: SSHKey is the private deploy key.
                    type: string
                  tag:
                    type: string
                  token:
                    description: Token is the password or access token for HTTPS.
                    type: string
                  url:
                    description: URL is https://, http://, ssh:// or USER@HOST:PATH.
                    type: string
                  username:
                    description: Username goes with the token. Few servers need one.
                    type: string
                required:
                - url
                type: object
              sopsKeys:
                description: SOPSKeys are age or SSH private keys that SOPS files
                  may be for, besides the controllers' own.
                items:
                  description: 'Sealed is a value as `stackop seal` prints it: an
                    armoured age file for the controllers'' key.'
                  type: string
                type: array
              stacks:
                description: Stacks are named one by one. An entry with no files adds
                  its settings to a discovered stack.
                items:
                  description: Stack is one stack of a Source. Its paths start at
                    the top of the repository.
                  properties:
                    adopt:
                      description: Adopt and Prune override the files' own settings.
                      type: boolean
                    after:
                      description: After names stacks of this Source that must first
                        be Ready on the same commit.
                      items:
                        type: string
                      type: array
                    envFiles:
                      description: EnvFiles set ${VARIABLES}, as --env-file does.
                      items:
                        type: string
                      type: array
                    files:
                      description: Files are Compose files, of which later ones override
                        earlier ones. The first may be a manifest.
                      items:
                        type: string
                      type: array
                    name:
                      type: string
                    profiles:
                      items:
                        type: string
                      type: array
                    prune:
                      type: boolean
                    sops:
                      description: SOPS decrypts the files of secrets, configs and
                        variables that are SOPS files.
                      type: boolean
                    variables:
                      additionalProperties:
                        type: string
                      description: Variables override the env files, as the environment
                        does.
                      type: object
                  required:
                  - name
                  type: object
                type: array
              suspend:
                description: Suspend stops all fetching and submitting. The stacks
                  run on.
                type: boolean
              verify:
                description: Verify keeps a commit from being deployed unless it is
                  signed.
                properties:
                  allowedSigners:
                    description: AllowedSigners are SSH public keys, or lines of git's
                      allowed signers file.
                    items:
                      type: string
                    minItems: 1
                    type: array
                required:
                - allowedSigners
                type: object
              webhook:
                description: Webhook lets the forge say that there has been a push.
                properties:
                  secret:
                    description: 'Sealed is a value as `stackop seal` prints it: an
                      armoured age file for the controllers'' key.'
                    type: string
                required:
                - secret
                type: object
            required:
            - defaults
            - git
            type: object
        required:
        - metadata
        - spec
        type: object
    served: true
    storage: true
