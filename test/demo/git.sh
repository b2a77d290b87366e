# The same with a BelayRelease. kubectl stands in for Flux or Argo CD, and the controller runs beside the cluster.

# commit publishes a version of the chart, and applies the resource with an image.
commit() {
	helm package test/charts/shop --version "$1" -d .demo/lab/charts >/dev/null
	helm repo index .demo/lab/charts
	cat >.demo/shop.yaml <<END
apiVersion: belay.dev/v1alpha1
kind: BelayRelease
metadata: {name: shop, namespace: prod}
spec:
  serviceAccountName: deployer
  source: {repo: "$LAB_CHARTS", chart: shop, version: $1}
  values: {web: {image: "$2"}}
  grace: 3s
  maxAttempts: 2
END
	show kubectl apply -f .demo/shop.yaml
}

say "The CRD, the role that lets every account read the cluster's policy, and a service account that deploys."
show kubectl apply --server-side -f deploy/chart/crds -f deploy/policy-reader.yaml
kubectl wait --for=condition=Established crd/belayreleases.belay.dev >/dev/null
show kubectl create namespace prod
show kubectl create serviceaccount deployer -n prod
show kubectl create rolebinding deployer -n prod --clusterrole admin --serviceaccount prod:deployer

say "The controller. In a real cluster, the chart runs it."
belay controller 2>.demo/controller.log &
controller=$!
trap 'jobs -p | grep -qx "$controller" && kill "$controller"' EXIT

say "The first commit."
commit 1.0.0 lab/sh:1
show kubectl wait --for=condition=Ready --timeout=2m belayrelease/shop -n prod

say "A commit with a new chart, and an image that does not exist. The migration runs, and the rollout fails."
commit 1.1.0 lab/web:missing
show kubectl wait --for=condition=Stalled --timeout=2m belayrelease/shop -n prod
show kubectl get belayreleases -n prod
show kubectl get belayrelease/shop -n prod -o 'jsonpath={range .status.events[*]}{.reason}: {.message}{"\n"}{end}'

say "The next commit corrects the value. The same run continues."
commit 1.1.0 lab/sh:2
show kubectl wait --for=condition=Ready --timeout=2m belayrelease/shop -n prod
show kubectl get belayreleases -n prod

say "The migration ran $(wc -l <.demo/lab/prod.migrations | tr -d ' ') times: once for each revision."
cat <<'END'

To play on:    . .demo/env
               belay controller 2>>.demo/controller.log &
               kubectl edit belayrelease shop -n prod
To clean up:   kill %1; make clean
END
