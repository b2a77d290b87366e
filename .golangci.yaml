version: "2"
run:
  timeout: 30m
  build-tags: [compat, node, operators, pod]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - lll
    - misspell
    - nilerr
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    lll: {line-length: 120, tab-width: 4}
    revive:
      rules:
        - name: context-as-argument
        - name: error-naming
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: var-naming
    depguard:
      rules:
        server:
          files: ["!**/internal/engine/**", "!**/test/**"]
          deny: [{pkg: go.temporal.io/server, desc: only internal/engine links the Temporal server}]
        retry:
          files: ["!**/internal/util/retry/**", "!**/test/**"]
          deny: [{pkg: k8s.io/client-go/util/retry, desc: it hides a timeout; use internal/util/retry}]
        no-io:
          files: ["**/internal/rules/**", "**/internal/fleet/*.go", "!$test"]
          deny:
            - {pkg: os$, desc: rules do no I/O}
            - {pkg: k8s.io/client-go, desc: rules do no I/O}
            - {pkg: go.temporal.io, desc: rules do no I/O}
        deterministic:
          files: ["**/workflows/*.go", "**/release/*.go", "**/rules/run/*.go", "**/fleet/*.go", "**/fleetflow/*.go", "**/flow/*.go", "!$test"]
          deny:
            - {pkg: k8s.io, desc: workflows and their rules must replay}
            - {pkg: helm.sh, desc: workflows and their rules must replay}

        # The layers, from the bottom up. docs/architecture.md has the picture.
        util:
          files: ["**/internal/util/**"]
          list-mode: lax
          deny: &ours [{pkg: github.com/belay/belay, desc: a layer imports only itself and those below it}]
          allow:
            - github.com/belay/belay/internal/util
        rules:
          files: ["**/internal/rules/**"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/belay/belay/release
            - github.com/belay/belay/internal/util
            - github.com/belay/belay/internal/rules
        kube:
          files: ["**/internal/kube/**"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/belay/belay/release
            - github.com/belay/belay/internal/util
            - github.com/belay/belay/internal/rules
            - github.com/belay/belay/internal/kube
        store:
          files: ["**/internal/store/**"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/belay/belay/release
            - github.com/belay/belay/internal/util
            - github.com/belay/belay/internal/rules
            - github.com/belay/belay/internal/kube
            - github.com/belay/belay/internal/store
        plan:
          files: ["**/internal/plan/**"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/belay/belay/release
            - github.com/belay/belay/internal/util
            - github.com/belay/belay/internal/rules
            - github.com/belay/belay/internal/kube
            - github.com/belay/belay/internal/store
            - github.com/belay/belay/internal/plan
        step:
          files: ["**/internal/step/**"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/belay/belay/release
            - github.com/belay/belay/internal/util
            - github.com/belay/belay/internal/rules
            - github.com/belay/belay/internal/kube
            - github.com/belay/belay/internal/store
            - github.com/belay/belay/internal/plan
            - github.com/belay/belay/internal/step
        temporal:
          files: ["**/internal/temporal/**"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/belay/belay/release
            - github.com/belay/belay/internal/util
            - github.com/belay/belay/internal/rules
            - github.com/belay/belay/internal/kube
            - github.com/belay/belay/internal/store
            - github.com/belay/belay/internal/plan
            - github.com/belay/belay/internal/step
            - github.com/belay/belay/internal/temporal
        control:
          files: ["**/internal/control/**"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/belay/belay/release
            - github.com/belay/belay/internal/util
            - github.com/belay/belay/internal/rules
            - github.com/belay/belay/internal/kube
            - github.com/belay/belay/internal/store
            - github.com/belay/belay/internal/plan
            - github.com/belay/belay/internal/step
            - github.com/belay/belay/internal/temporal
            - github.com/belay/belay/internal/control
        converge:
          files: ["**/internal/converge/**"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/belay/belay/release
            - github.com/belay/belay/internal/util
            - github.com/belay/belay/internal/rules
            - github.com/belay/belay/internal/kube
            - github.com/belay/belay/internal/store
            - github.com/belay/belay/internal/plan
            - github.com/belay/belay/internal/step
            - github.com/belay/belay/internal/temporal
            - github.com/belay/belay/internal/control
            - github.com/belay/belay/internal/converge
        resource:
          files: ["**/internal/resource/**", "**/internal/drift/**", "**/internal/service/**", "**/internal/set/**"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/belay/belay/release
            - github.com/belay/belay/internal/util
            - github.com/belay/belay/internal/rules
            - github.com/belay/belay/internal/kube
            - github.com/belay/belay/internal/store
            - github.com/belay/belay/internal/plan
            - github.com/belay/belay/internal/step
            - github.com/belay/belay/internal/temporal
            - github.com/belay/belay/internal/control
            - github.com/belay/belay/internal/converge
            - github.com/belay/belay/internal/drift
            - github.com/belay/belay/api
            - github.com/belay/belay/deploy
            - github.com/belay/belay/internal/resource
        fleet:
          files: ["**/internal/fleet/**", "**/internal/upgrade/**"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/belay/belay/release
            - github.com/belay/belay/internal/util
            - github.com/belay/belay/internal/rules
            - github.com/belay/belay/internal/kube
            - github.com/belay/belay/internal/store
            - github.com/belay/belay/internal/plan
            - github.com/belay/belay/internal/step
            - github.com/belay/belay/internal/temporal
            - github.com/belay/belay/internal/control
            - github.com/belay/belay/internal/converge
            - github.com/belay/belay/internal/fleet
        client:
          files: ["**/internal/client/**"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/belay/belay/release
            - github.com/belay/belay/internal/util
            - github.com/belay/belay/internal/rules
            - github.com/belay/belay/internal/kube
            - github.com/belay/belay/internal/store
            - github.com/belay/belay/internal/plan
            - github.com/belay/belay/internal/step
            - github.com/belay/belay/internal/temporal
            - github.com/belay/belay/internal/control
            - github.com/belay/belay/internal/client
        activities:
          files: ["**/activities/*.go"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/belay/belay/release
            - github.com/belay/belay/internal/util
            - github.com/belay/belay/internal/rules
            - github.com/belay/belay/internal/kube
            - github.com/belay/belay/internal/store
            - github.com/belay/belay/internal/plan
            - github.com/belay/belay/internal/step
            - github.com/belay/belay/internal/temporal
            - github.com/belay/belay/internal/control
            - github.com/belay/belay/internal/fleet
        workflows:
          files: ["**/workflows/*.go", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/belay/belay/release
            - github.com/belay/belay/internal/util/text
            - github.com/belay/belay/internal/rules
            - github.com/belay/belay/internal/temporal/flow
            - github.com/belay/belay/internal/fleet/fleetflow
        release:
          files: ["**/release/*.go", "**/api/**"]
          deny: *ours
        engine-and-worker:
          files: ["**/internal/engine/**", "**/worker/*.go", "**/internal/controller/**"]
          deny:
            - {pkg: github.com/belay/belay/internal/client, desc: a worker needs nothing of the client}
            - {pkg: github.com/belay/belay/internal/cli, desc: a worker needs nothing of the client}
            - {pkg: github.com/belay/belay/starter, desc: a worker needs nothing of the client}
        starter:
          files: ["**/starter/*.go"]
          deny:
            - {pkg: github.com/belay/belay/activities, desc: the SDK runs no worker}
            - {pkg: github.com/belay/belay/workflows, desc: the SDK runs no worker}
            - {pkg: github.com/belay/belay/internal/engine, desc: the SDK runs no worker}
        console:
          files: ["**/internal/console/**"]
          deny:
            - {pkg: github.com/belay/belay/internal/control, desc: the console acts on runs through package starter}
            - {pkg: github.com/belay/belay/internal/client, desc: the console acts on runs through package starter}
            - {pkg: github.com/belay/belay/internal/cli, desc: the CLI starts the console}
        cli:
          files: ["**/internal/cli/**"]
          deny:
            - {pkg: github.com/belay/belay/internal/control/, desc: the CLI acts on runs through package starter}
            - {pkg: github.com/belay/belay/internal/client, desc: the CLI acts on runs through package starter}
            - {pkg: github.com/belay/belay/internal/engine, desc: "cmd/belay passes the engine in, so that the CLI's tests stay small"}
  exclusions:
    presets: [std-error-handling]
    rules:
      # A marker for controller-gen cannot be broken over lines.
      - {source: '// \+kubebuilder:', linters: [lll]}
      # A kubelet's reports are best effort: its next one replaces any that was lost.
      - {path: test/cluster/node/, linters: [errcheck]}
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
