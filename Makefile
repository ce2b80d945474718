# The same settings for every step, releases included, so that they share Go's build cache.
# Leaving out the debugger's tables shortens a build from cold.
# grpcnotrace leaves out a debugging page whose templates keep the linker from dropping unused methods, a third of the binary.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -tags=grpcnotrace -trimpath -gcflags=all=-dwarf=false

# Extra flags for the end-to-end tests, such as ARGS='-run TestSandbox', or for the image's builder.
ARGS ?=
# Only the end-to-end tests in test/e2e/FEATURE*_test.go. test/e2e/doc.go lists the features.
FEATURE ?=
# How long make fuzz runs each target.
FUZZTIME ?= 15s
# The chaos run. docs/development/chaos.md describes these.
SEED ?= 1
DURATION ?= 2m
RATE ?= 12
FAULTS ?=
# Only one config of make conformance, and only the specs that match. docs/development/conformance.md describes these.
CONFIG ?=
FOCUS ?=
# Releases. docs/tasks/build.md describes these.
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
IMAGE ?= farnode
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist
BUILDER ?= docker
# The pairs of make test-versions, as HOST:REMOTE. Each version is both, and the widest skew runs both ways.
PAIRS ?= 1.30:1.34 1.34:1.30 1.31:1.33 1.33:1.32 1.32:1.31
# The benchmark. docs/reference/performance.md describes these.
ROWS ?= .
REPEATS ?= 3
CHURN ?= 2h
GOLANGCI_LINT ?= golangci-lint
STAMP := github.com/farnode/farnode/provider/internal/version
# make lint runs go vet. The part of it that go test runs would analyse every dependency again.
GO_TEST := go test -vet=off
MODULES := . test examples/plugins

# FARNODE_RACE=1 turns the race detector on in farnode and in its unit tests, which then share one build of the dependencies.
# It needs a C compiler. The programs under test/ stay as they are, since they pin other dependencies and would need a build of their own.
ifeq ($(FARNODE_RACE),1)
UNIT_TEST := CGO_ENABLED=1 $(GO_TEST) -race
# Otherwise every farnode command would sleep for a second as it exits.
export GORACE ?= atexit_sleep_ms=0
else
UNIT_TEST := $(GO_TEST)
endif

# The flag that picks the tests in some files.
tests-in = -run '^($(or $(shell sed -n 's/^func \(Test[A-Za-z0-9_]*\).*/\1/p' $(1) | paste -sd '|' -),$(error no test is in $(1))))$$'

.PHONY: build image dist generate examples test test-unit test-e2e test-versions test-operators test-kinds test-heavy test-hosts test-collector test-slow conformance fuzz chaos chaos-mutants bench fetch sandbox demo lint tidy tidy-check

build:
	go build -o bin/farnode -ldflags='-X $(STAMP).release=$(VERSION) -X $(STAMP).repository=$(IMAGE)' ./cmd/farnode

image:
	$(BUILDER) build --build-arg VERSION='$(VERSION)' --tag '$(IMAGE):$(subst +,-,$(VERSION))' $(ARGS) .

dist:
	VERSION='$(VERSION)' IMAGE='$(IMAGE)' PLATFORMS='$(PLATFORMS)' DIST='$(DIST)' scripts/dist

# The config's schemas first, since the chart's holds one.
generate:
	go generate ./provider/internal/gen/schemas ./provider/internal/gen/manifests

# The example plugin in its three forms.
examples:
	go -C examples/plugins build -ldflags='-s -w' -o ../../bin/examples/farnode ./billing/compiled
	go -C examples/plugins build -ldflags='-s -w' -o ../../bin/examples/billing-sidecar ./billing/sidecar
	GOOS=wasip1 GOARCH=wasm go -C examples/plugins build -o ../../bin/examples/billing.wasm ./billing/wasm

test: test-unit test-e2e chaos

test-unit:
	$(UNIT_TEST) ./...
	cd test && $(GO_TEST) ./bench/room ./chaos/check ./chaos/mutants ./conformance/verdict ./player
	@[ -n "$$FARNODE_DASKJOB_CRD" ] || echo 'Left out: the walk of the real DaskJob schema, which no Go module holds. Set FARNODE_DASKJOB_CRD to run it.'

# Naming one package at a time makes go test print as it goes.
test-e2e: fetch
	cd test && $(GO_TEST) -count=1 -timeout=60m -v ./e2e $(if $(FEATURE),$(call tests-in,test/e2e/$(FEATURE)*_test.go)) $(ARGS)

# The main end-to-end tests on each supported Kubernetes. It needs root.
test-versions: fetch
	scripts/test-versions $(PAIRS)

test-operators: fetch
	cd test && $(GO_TEST) -count=1 -timeout=15m -v -tags=operators ./sandbox/operators $(ARGS)

# The kinds whose real operators take too long to build for CI, and a real provisioner. It needs root.
test-kinds: fetch
	cd test && $(GO_TEST) -count=1 -timeout=45m -v -parallel=3 -tags=kinds ./e2e -run '^TestWithTheReal' $(ARGS)

# Real Spark, PyTorch, flytekit, Argo Workflows and metrics-server. The images take gigabytes, and Argo minutes to build.
test-heavy: fetch
	cd test && $(GO_TEST) -count=1 -timeout=45m -v -tags=heavy ./heavy $(ARGS)

# What the Node does to a host's autoscalers, network plugins and cloud controllers.
test-hosts: fetch
	cd test && $(GO_TEST) -count=1 -timeout=45m -v -parallel=4 -tags=hosts ./hosts $(ARGS)

# The export of logs to the real OpenTelemetry Collector. It needs root.
test-collector: fetch
	cd test && $(GO_TEST) -count=1 -timeout=30m -v -tags=collector ./e2e -run '^TestWithTheCollector' $(ARGS)

# The end-to-end tests that wait for minutes, or need clusters of their own. It needs root.
test-slow: fetch
	cd test && $(GO_TEST) -count=1 -timeout=45m -v -parallel=4 -tags=slow ./e2e $(call tests-in,test/e2e/$(FEATURE)*_slow_test.go) $(ARGS)

# Kubernetes' own end-to-end specs. The shell passes FOCUS on, since a spec's name may hold a quote.
conformance:
	cd test && $(GO_TEST) -count=1 -timeout=45m -v -tags=conformance ./conformance -config='$(CONFIG)' -focus="$$FOCUS" $(ARGS)

# Whatever parses the bytes from the other end of a tunnel. make test-unit runs only the seeds.
fuzz:
	for target in FuzzSession FuzzParseOutbound FuzzParseCommand; do \
		$(GO_TEST) -run='^$$' -fuzz=$$target -fuzztime=$(FUZZTIME) ./provider/internal/network/tunnel || exit; \
	done
	$(GO_TEST) -run='^$$' -fuzz=FuzzPortForward -fuzztime=$(FUZZTIME) ./provider/internal/cluster

chaos: fetch
	cd test && $(GO_TEST) -count=1 -timeout=0 -v ./chaos -seed=$(SEED) -duration=$(DURATION) -rate=$(RATE) -faults='$(FAULTS)'

# Breaks each safeguard in turn, to show that the chaos run can fail.
chaos-mutants: fetch
	cd test && $(GO_TEST) -count=1 -timeout=30m -v -tags=mutants -parallel=3 -run TestEachBrokenSafeguard ./chaos -seed=$(SEED) $(ARGS)

bench:
	cd test && $(GO_TEST) -count=$(REPEATS) -timeout=0 -v -tags=bench ./bench -run='$(ROWS)' -churn=$(CHURN) -plot='$(CURDIR)/docs/reference/latency.svg' $(ARGS)

fetch:
	@echo 'Getting the programs that the tests need. With empty caches this takes about ten minutes.'
	go -C test run ./sandbox/fetch

# Not go run, which does not pass SIGTERM on.
sandbox:
	go -C test build -o ../bin/sandbox ./sandbox/up
	bin/sandbox

demo:
	@echo 'Compiling the demo. With empty caches this takes a few minutes.'
	go -C test build -o ../bin/demo ./demo
	bin/demo $(if $(filter-out 0,$(KEEP)),-keep)

# The modules under test/tools only pin other projects' programs, and are left as they are.
tidy:
	for module in $(MODULES); do go -C $$module mod tidy || exit; done

tidy-check:
	for module in $(MODULES); do go -C $$module mod tidy -diff || exit; done

# For the examples, the linters that are left out would analyse all of farnode's dependencies a second time.
lint:
	go vet ./...
	go -C test vet -tags=grpcnotrace,conformance,operators,kinds,heavy,hosts,collector,slow,mutants,bench ./...
	$(GOLANGCI_LINT) run
	cd test && $(GOLANGCI_LINT) run
	go -C examples/plugins vet ./...
	cd examples/plugins && $(GOLANGCI_LINT) run --disable=govet,staticcheck,unused
