version: "2"
run:
  timeout: 30m
  build-tags: [compat]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, misspell, nilerr, revive, testifylint, unconvert, unparam, usestdlibvars]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    revive:
      rules: [{name: exported}, {name: package-comments}, {name: context-as-argument}, {name: error-naming}, {name: receiver-naming}, {name: var-naming}]
    # Imports point one way. docs/architecture.md has the picture.
    depguard:
      rules:
        server:
          files: ["!**/internal/engine/**", "!**/test/**"]
          deny: [{pkg: go.temporal.io/server, desc: only internal/engine links the Temporal server}]
        deterministic:
          files: ["**/workflows/*.go", "**/release/*.go", "**/internal/rules/run/*.go", "**/internal/rules/fleet/*.go", "!$test"]
          deny:
            - {pkg: k8s.io, desc: workflows and their rules do no I/O}
            - {pkg: helm.sh, desc: workflows and their rules do no I/O}
        downward:
          files: ["**/internal/**", "**/release/*.go", "!**/internal/cli/**", "!**/internal/wiring/**"]
          deny:
            - {pkg: github.com/belay/belay/starter, desc: only the CLI imports the SDK}
            - {pkg: github.com/belay/belay/activities, desc: only internal/wiring puts a worker together}
            - {pkg: github.com/belay/belay/workflows, desc: only internal/wiring puts a worker together}
  exclusions:
    presets: [std-error-handling]
    rules:
      # A kubelet's reports are best effort: its next one replaces any that was lost.
      - {path: test/cluster/node/, linters: [errcheck]}
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
