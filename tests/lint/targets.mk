# `make lint` and `make format`. A stamp in build/lint/ records each check that passed, so a second
# run looks only at what changed. `make lint ONLY=native/` keeps to the files under that path.

LINTED := $(shell find $(wildcard .ci bpf native orchestrator packaging runtimes tests) -type f \
	-path '$(ONLY)*' -not -path '*/node_modules/*' -not -path '*/__pycache__/*')
C_FILES := $(filter %.c %.h %.cc %.cpp,$(LINTED))
# Workloads are left to the compiler: they misbehave on purpose, each with its own flags.
TIDY_FILES := $(filter-out tests/workloads/%,$(filter %.c,$(LINTED)))
PYTHON_FILES := $(filter %.py,$(LINTED))
JS_FILES := $(filter %.js %.mjs %.cjs,$(LINTED))
GO_FILES := $(filter %.go,$(LINTED))
SHELL_FILES = $(shell grep -lIE '^#!/bin/(ba)?sh' $(LINTED) /dev/null)

RUFF := build/tools/python/bin/ruff
NODE_TOOLS := build/tools/node/node_modules
ESLINT := NODE_PATH=$(NODE_TOOLS) $(NODE_TOOLS)/.bin/eslint -c tests/lint/eslint.config.cjs \
	--cache --cache-location build/lint/eslint --max-warnings 0

.PHONY: lint lint-checks lint-c-format lint-python lint-shell lint-go lint-js format

lint:
	tests/install-packages build demo lint
	$(MAKE) $(JOBS) --keep-going --output-sync lint-checks

lint-checks: lint-c-format lint-python lint-shell lint-go lint-js $(TIDY_FILES:%=build/lint/%.tidy)

lint-c-format:
	$(if $(C_FILES),clang-format-22 --dry-run --Werror $(C_FILES))

lint-python: python-packages
	$(if $(PYTHON_FILES),$(RUFF) check --quiet $(PYTHON_FILES))
	$(if $(PYTHON_FILES),$(RUFF) format --quiet --diff $(PYTHON_FILES))

lint-shell:
	$(if $(SHELL_FILES),shellcheck $(SHELL_FILES))

lint-go:
	$(if $(GO_FILES),! gofmt -d $(GO_FILES) 2>&1 | grep .)

lint-js: $(NODE_TOOLS)/.installed $(if $(filter orchestrator/%,$(JS_FILES)),build/lint/types)
	$(if $(JS_FILES),$(ESLINT) $(JS_FILES))

build/lint/types: $(filter orchestrator/%,$(JS_FILES)) tests/lint/tsconfig.json $(NODE_TOOLS)/.installed
	$(call say,TSC)
	$(NODE_TOOLS)/.bin/tsc -p tests/lint/tsconfig.json
	touch $@

TIDY_LANGUAGE = $(if $(filter %.bpf.c,$<),$(BPF_LANGUAGE),$(LANGUAGE))
build/lint/orchestrator/outputs/stored.c.tidy: build/generated/page.html
build/lint/%.tidy: % .clang-tidy | $(GENERATED)
	$(call say,TIDY,$<)
	$(CLANG) $(TIDY_LANGUAGE) -MM -MP -MT $@ -MF $@.d $<
	clang-tidy-22 --quiet $< -- $(TIDY_LANGUAGE) -fno-caret-diagnostics
	touch $@

format: python-packages
	$(if $(C_FILES),clang-format-22 -i $(C_FILES))
	$(if $(GO_FILES),gofmt -w $(GO_FILES))
	$(if $(PYTHON_FILES),$(RUFF) check --quiet --fix-only --select I $(PYTHON_FILES))
	$(if $(PYTHON_FILES),$(RUFF) format --quiet $(PYTHON_FILES))

$(NODE_TOOLS)/.installed: tests/lint/package.json
	$(call say,NPM)
	cp $< $(@D)/..
	cd $(@D)/.. && npm install --loglevel error --no-audit --no-fund --ignore-scripts >/dev/null
	touch $@
