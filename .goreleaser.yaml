version: 2
project_name: belay
before:
  hooks:
    - sh -c 'mkdir -p bin/completions && go build -tags disable_grpc_modules -o bin/belay ./cmd/belay && for shell in bash zsh fish powershell; do bin/belay completion $shell >bin/completions/belay.$shell; done'
    - ln -sf belay bin/belay-helm
builds:
  - main: ./cmd/belay
    env: [CGO_ENABLED=0]
    ldflags: ["-s -w -X github.com/belay/belay/internal/cli.version=v{{ .Version }}"]
    flags: [-trimpath]
    tags: [disable_grpc_modules]
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]
archives:
  - formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    files:
      - LICENSE
      - README.md
      - plugin.yaml
      - deploy/chart
      - deploy/argocd
      - deploy/prometheus
      - deploy/policy-reader.yaml
      - src: '{{ if eq .Os "windows" }}cmd/belay/belay-helm.cmd{{ else }}bin/belay-helm{{ end }}'
        strip_parent: true
      - {src: "bin/completions/*", dst: completions, strip_parent: true}
checksum:
  name_template: checksums.txt
changelog:
  disable: true
release:
  draft: true # until the image has been pushed
  replace_existing_draft: true
