# Go fetches the toolchain that go.mod names, whichever one is installed.
export GOTOOLCHAIN := go$(shell sed -n 's/^go //p' go.mod)
export CGO_ENABLED := 0

# The linters are built with that toolchain, so that they can read the code. Their folder's name has their versions.
GOLANGCI_LINT := v2.15.0
WORKFLOWCHECK := v0.6.0
CONTROLLER_GEN := v0.23.0
APIDIFF := v0.0.0-20260611194520-c48552f49976
TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/belay/lint-$(GOTOOLCHAIN)-$(GOLANGCI_LINT)-$(WORKFLOWCHECK)

.PHONY: build image image-name demo clean test unit race test-race test-flux test-node test-operators test-oldest lint compat soak fuzz pod parity statuses bench docs generate generated

# The tag leaves out Google Cloud Storage's gRPC plugins, which Temporal links for an archive that Belay never uses.
build:
	go build -tags disable_grpc_modules -ldflags '-s -w' -o bin/ ./cmd/belay ./test/lab

# The chart's default image.
image-name:
	@echo $$(sed -n 's/.*print "\(.*\)" .Chart.AppVersion.*/\1/p' deploy/chart/templates/_helpers.tpl)$$(sed -n 's/^appVersion: //p' deploy/chart/Chart.yaml)

# It writes an archive for "docker load". With PUSH=registry.example/belay:1, it pushes the image there instead.
image:
	GOOS=linux go build -trimpath -tags disable_grpc_modules -ldflags '-s -w' -o dist/belay ./cmd/belay
	GOOS= GOARCH= go run ./deploy/image $(or $(PUSH),-save dist/belay-image.tar $$($(MAKE) -s image-name)) dist/belay

# STORY=git plays it with a BelayRelease.
demo: build
	@test/demo/run $(STORY)

clean:
	@if [ -d .demo ]; then BELAY_HOME=.demo/home bin/belay engine stop; bin/lab down .demo/lab; fi
	rm -rf .demo bin dist

# The packages that have unit or workflow tests. Leaving the others out spares building the Temporal server.
# The recipe's shell lists them, since make before 4.4 does not export GOTOOLCHAIN to its own shell function.
UNIT = $$(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./... | grep -v /test/e2e)

unit:
	go test -vet=off $(UNIT)

race:
	@test/packages
	CGO_ENABLED=1 go test -vet=off -race $(UNIT)

test: race
	go test -vet=off -parallel 6 -timeout 70m ./test/e2e

# Every end-to-end test, and not only the models, against a program that has the race detector.
test-race:
	go test -vet=off -count 1 -parallel 3 -timeout 3h ./test/e2e -race-everywhere -patience 5m

lint: $(TOOLS)/golangci-lint $(TOOLS)/workflowcheck generated
	$(TOOLS)/golangci-lint run
	$(TOOLS)/workflowcheck -config .ci/workflowcheck.yaml -test=false ./workflows ./internal/fleet/fleetflow

$(TOOLS)/golangci-lint:
	GOBIN=$(TOOLS) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT)

$(TOOLS)/workflowcheck:
	GOBIN=$(TOOLS) go install go.temporal.io/sdk/contrib/tools/workflowcheck@$(WORKFLOWCHECK)

# The releases, each of which test/compat/run builds and tries this tree against.
RELEASED := 1892139 1536efd
compat: $(TOOLS)/apidiff
	@for commit in $(RELEASED); do test/compat/run $$commit $(TOOLS)/apidiff $(COMPAT) || exit; done

$(TOOLS)/apidiff:
	GOBIN=$(TOOLS) go install golang.org/x/exp/cmd/apidiff@$(APIDIFF)

ROUNDS ?= 200
SEQUENCES ?= 200
SEED ?= 1
soak:
	go test -vet=off -count 1 -parallel 6 -timeout 3h -run 'TestSoak|TestModel' ./test/e2e -soak-rounds $(ROUNDS) -model-sequences $(SEQUENCES) -soak-seed $(SEED)

# Each fuzz test in turn. What one finds is written to its package's testdata, and is a test from then on.
FUZZTIME ?= 10m
fuzz:
	@grep -ro --include '*_test.go' '^func Fuzz[A-Za-z0-9_]*' internal | while IFS=': ' read file _ name; do \
		go test -vet=off -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) "./$${file%/*}" || exit; done

# Belay with a pod's credentials. It needs Linux with user namespaces, which many containers forbid.
pod:
	go test -vet=off -count 1 -tags pod -run TestInAPod ./test/e2e

# The controller beside Flux's real ones, which take some minutes to build.
test-flux:
	go test -vet=off -count 1 -timeout 1h -tags operators -run '^TestFlux' ./test/e2e

# A real kubelet in an emulated machine, and Belay's image and chart on it. It needs Debian 12.
test-node:
	@test/packages node
	go test -vet=off -count 1 -parallel 4 -timeout 1h -tags node ./test/e2e -real-node -patience 5m \
		-run '^TestOnAnyNode|^TestInItsPod'

# Belay beside the real Prometheus operator and Flux's source-controller, which take some minutes to build.
test-operators:
	go test -vet=off -count 1 -timeout 1h -tags operators -run '^TestTheReal' ./test/e2e

# The end-to-end tests on the oldest Kubernetes that Belay supports.
test-oldest:
	BELAY_TEST_KUBERNETES=1.29.4 go test -vet=off -count 1 -parallel 6 -timeout 70m ./test/e2e

# CHART is a chart and the flags that change it, such as "podinfo.tgz --set replicaCount=2".
parity:
	go test -vet=off -count 1 -parallel 6 -timeout 3h -v -run TestParity ./test/e2e -soak-seed $(SEED) \
		-parity-sequences 273 -parity-length 6 -parity-least 1000 $(if $(CHART),-parity-chart '$(CHART)')

statuses:
	go run ./test/statuses $(FILE)
	go run ./test/statuses -general $(FILE)

# See docs/figures.md for the choices.
bench: build
	go run ./test/bench $(BENCH)

docs:
	go test -vet=off ./internal/cli ./internal/rules/health ./internal/resource/resourcefile -update

# The CRD and the deep copies, from the types in api.
GENERATORS := object crd:allowDangerousTypes=true paths=./api/...
generate: $(TOOLS)/controller-gen-$(CONTROLLER_GEN)
	$< $(GENERATORS) output:crd:dir=deploy/chart/crds

# Fails if those are out of date.
generated: $(TOOLS)/controller-gen-$(CONTROLLER_GEN)
	@fresh=$$(mktemp -d) && $< $(GENERATORS) output:dir=$$fresh && \
		cmp $$fresh/*.yaml deploy/chart/crds/*.yaml && cmp $$fresh/zz_*.go api/v1alpha1/zz_*.go || \
		{ echo "run make generate" >&2; exit 1; }

$(TOOLS)/controller-gen-$(CONTROLLER_GEN):
	GOBIN=$(TOOLS) go install sigs.k8s.io/controller-tools/cmd/controller-gen@$(CONTROLLER_GEN)
	mv $(TOOLS)/controller-gen $@
