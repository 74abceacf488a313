PYTHON ?= python3
VENV ?= .venv
PINS ?= constraints.txt
BIN := $(VENV)/bin
export PATH := $(PATH):/usr/sbin:$(abspath $(BIN))

.PHONY: run cluster test test-browser test-schema test-deploy test-healthchecks test-oldest soak lint bench bench-quick

# Options for the server: make run ARGS='--nats nats://127.0.0.1:4222'
run: $(VENV)/has-server
	$(BIN)/tocsin serve $(ARGS)

cluster: $(VENV)/has-server need-nats-server
	scripts/cluster $(ARGS)

# Four workers keep two cores busy, since many tests wait for a process or a timer.
test: $(VENV)/has-test $(addprefix need-,nats-server nodejs curl jq openssl)
	$(BIN)/pytest -n 4 --dist worksteal $(ARGS)

test-browser: $(VENV)/has-test $(VENV)/has-browser need-chromium need-nats-server $(VENV)/provider/node_modules
	$(BIN)/pytest -m browser $(ARGS)

test-schema: $(VENV)/has-test $(VENV)/has-schema $(VENV)/generator/bin/openapi-python-client
	$(BIN)/pytest -m schema $(ARGS)

DEPLOY_NEEDS := curl nginx systemd promtool prometheus-alertmanager nats-server docker-compose python3-venv

test-deploy: $(VENV)/has-test $(addprefix need-,$(DEPLOY_NEEDS))
	$(BIN)/pytest -m 'deploy and not soak' $(ARGS)

test-healthchecks: $(VENV)/has-test $(VENV)/healthchecks/bin/borgmatic
	$(BIN)/pytest -m healthchecks $(ARGS)

# In an environment of its own, where each lower bound in pyproject.toml is the exact version.
test-oldest:
	mkdir -p $(VENV)/oldest
	sed -nE 's/^    "([a-z0-9-]+).*>=([0-9.]+).*/\1==\2/p' pyproject.toml > $(VENV)/oldest/pins
	$(MAKE) test VENV=$(VENV)/oldest PINS=$(VENV)/oldest/pins

soak: $(VENV)/has-test need-nats-server need-nginx
	$(BIN)/pytest -m soak --timeout 0 $(ARGS)

lint: $(VENV)/has-lint $(VENV)/has-bench
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

BENCH_NEEDS := $(VENV)/has-bench $(addprefix need-,nats-server wrk webdis redis-server nchan cc etcd)

bench: $(BENCH_NEEDS)
	$(BIN)/python -m bench $(ARGS)

bench-quick: $(BENCH_NEEDS)
	$(BIN)/python -m bench --quick $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint $(PINS) --editable '.$(if $(filter server,$*),,[$*])'
	@touch $@

# In an environment of its own, because it needs an older httpx than ours.
$(VENV)/generator/bin/openapi-python-client: | $(BIN)/python
	$(PYTHON) -m venv $(VENV)/generator
	$(VENV)/generator/bin/pip install --quiet openapi-python-client==0.29.1

# So does the healthchecks-io client.
$(VENV)/healthchecks/bin/borgmatic: | $(BIN)/python
	$(PYTHON) -m venv $(VENV)/healthchecks
	$(VENV)/healthchecks/bin/pip install --quiet healthchecks-io==0.4.4 borgmatic==2.1.10

# The OpenID provider that the browser signs in at. Version 9 needs a newer Node.js than Debian's.
$(VENV)/provider/node_modules: | $(BIN)/python need-npm
	npm install --prefix $(VENV)/provider --silent --no-package-lock --ignore-scripts --no-audit \
		oidc-provider@8.8.1

need-%:
	@scripts/need $* $(BIN)
