BIN := .venv/bin
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-annotate \
	--custom-compile-command 'make lock' $(LOCK_FLAGS)

.DEFAULT_GOAL := help
.PHONY: help venv test lint test-unit test-cluster test-faults test-frameworks generate lock demo bench quality

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-16s %s\n", $$1, $$2 }' Makefile

venv: ## Create or update .venv
	@hack/tools venv

test: ## Lint, types and every test, with the local cluster (Linux, root)
	@hack/test lint unit cluster

lint: ## Style, types, import layers, shell scripts and generated files
	@hack/test lint

test-unit: ## The tests that need no cluster
	@hack/test unit

test-cluster: ## Start the local cluster, run its tests and remove it
	@hack/test cluster

test-faults: ## The same for every fault, upgrade and tenant test, the slow ones included
	@hack/test faults

test-frameworks: ## Real agent frameworks through the sidecar, with no route out (Linux)
	@hack/test frameworks

generate: venv ## Write the CRDs from the models
	PATH="$(CURDIR)/$(BIN):$$PATH" hack/generate

# It installs from the pins only if uv is missing, because the old pins may contradict pyproject.toml.
lock: ## Pin requirements/ again; LOCK_FLAGS=--upgrade moves to the newest releases
	@test -x $(BIN)/uv || hack/tools venv
	$(COMPILE) pyproject.toml -o requirements/runtime.txt
	$(COMPILE) --group test -c requirements/runtime.txt -o requirements/test.txt
	$(COMPILE) requirements/tools.in -c requirements/runtime.txt -c requirements/test.txt -o requirements/tools.txt
	$(COMPILE) requirements/build.in -o requirements/build.txt
	$(COMPILE) requirements/litellm.in -o requirements/litellm.txt
	$(COMPILE) requirements/presidio.in -o requirements/presidio.txt
	$(COMPILE) requirements/frameworks.in -o requirements/frameworks.txt
	cd requirements/frameworks-js && npm install --package-lock-only --omit-lockfile-registry-resolved --no-audit

demo: venv ## The whole story on the local cluster, with a real judge (Linux, root)
	@PATH="$(CURDIR)/$(BIN):$$PATH" hack/demo

bench: venv ## Speed, memory and scale against their targets (Linux); ONLY=sidecar runs one benchmark
	@PATH="$(CURDIR)/$(BIN):$$PATH" CASES="$(CASES)" $(BIN)/python -m benchmarks $(ONLY)

quality: venv ## Tune and measure with a real judge (Linux); CASES=folder names the cases, ONLY=example one measure
	@$(BIN)/python -m benchmarks.quality $(if $(CASES),"$(CASES)") $(ONLY)
