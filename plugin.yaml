# Makes `helm belay …` run the belay on PATH. Helm passes its own global flags on as HELM_* variables.
apiVersion: v1
type: cli/v1
name: belay
version: 0.1.0
runtime: subprocess
config:
  usage: belay
  shortHelp: Install and upgrade; when something fails, pause with the evidence
runtimeConfig:
  platformCommand:
    - command: belay
