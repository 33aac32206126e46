version: "2"

run:
  build-tags: [bench, chaos]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - godox
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    forbidigo:
      forbid:
        - pattern: '\.(Container(Create|Start|Stop|Restart|Kill|Remove|Pause|Update|Exec\w*|sPrune)|Volume(Remove|sPrune))$'
          msg: only Swarm stops tasks, and nothing deletes a volume
    depguard:
      rules:
        docker-client:
          files: ["$all", "!$test", "!**/internal/swarm/engine/**", "!**/internal/install/**", "!**/internal/cli/**", "!**/test/**"]
          deny:
            - pkg: github.com/docker/docker/client
              desc: talk to the swarm through internal/swarm/engine
        api:
          files: ["**/api/**"]
          deny:
            - pkg: github.com/stackop/stackop/internal
              desc: the API depends on nothing of ours
        pure:
          files:
            - "**/internal/stackfile/compose/**"
            - "**/internal/swarm/spec/**"
            - "**/controllers/stack/sibling/**"
            - "**/controllers/stack/rollout/**"
            - "**/controllers/stack/plan/**"
            - "!$test"
          deny:
            - {pkg: github.com/stackop/stackop/controllers/stack/apply, desc: deciding does not depend on doing}
            - {pkg: github.com/stackop/stackop/controllers/stack/reconcile, desc: deciding does not depend on doing}
            - {pkg: github.com/stackop/stackop/internal/swarm/lease, desc: deciding does not depend on doing}
            - {pkg: net/http, desc: this package is pure}
            - {pkg: os/exec, desc: this package is pure}
        upstream:
          files:
            - "**/internal/stackfile/manifest/**"
            - "**/internal/stackfile/compose/**"
            - "**/internal/swarm/spec/**"
            - "**/internal/swarm/engine/**"
            - "!$test"
          deny:
            - {pkg: github.com/stackop/stackop/controllers/stack/plan, desc: "data flows manifest, compose, spec, plan, apply"}
            - {pkg: github.com/stackop/stackop/controllers/stack/rollout, desc: "data flows manifest, compose, spec, plan, apply"}
            - {pkg: github.com/stackop/stackop/controllers/stack/apply, desc: "data flows manifest, compose, spec, plan, apply"}
            - {pkg: github.com/stackop/stackop/internal/swarm/store, desc: "data flows manifest, compose, spec, plan, apply"}
        below-the-entry-points:
          files: ["**/api/**", "**/internal/**", "!**/internal/cli/**", "!$test"]
          deny:
            - {pkg: github.com/stackop/stackop/controllers, desc: only the CLI starts the controllers}
            - {pkg: github.com/stackop/stackop/internal/cli, desc: only main runs the CLI}
        shipped:
          files: ["$all", "!$test", "!**/test/**"]
          deny:
            - {pkg: github.com/stackop/stackop/test, desc: test code is not shipped}
  exclusions:
    rules:
      - path: (^test/|_test\.go$)
        linters: [forbidigo]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/stackop/stackop]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
