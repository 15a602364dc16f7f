# Tests, lint, the demo and benchmarks.

PYTHON := tests/python
PYTHON_PACKAGES := build/tools/python/.installed
# For the targets that install packages and then build, unless -j was given.
JOBS = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -O1
UNIT_TESTS := $(patsubst tests/unit/%.c,build/unit/%,$(wildcard tests/unit/test_*.c))

PYTEST = $(PYTHON) -m pytest $(if $(K),-k '$(K)')

# Workloads count their own CPU time, so most tests can share the machine. A file's stay together.
SIDE_BY_SIDE = -n $$(nproc) --dist loadfile

# sudo resets PATH, and leaves out the places where Go and Rust install themselves.
ifdef SUDO_USER
USER_HOME := $(shell getent passwd $(SUDO_USER) | cut -d : -f 6)
export PATH := $(PATH):/usr/local/go/bin:$(USER_HOME)/.cargo/bin
export RUSTUP_HOME ?= $(USER_HOME)/.rustup
endif

# Debian 12 has none of these in the version that we need.
TOOLS_demo := go node python3.15
TOOLS_test := rustc mvn

# Installs the package groups $1, builds $2, and under sudo leaves build/ to the checkout's owner.
define prepare
for tool in $(foreach group,$1,$(TOOLS_$(group))); do command -v $$tool >/dev/null || { \
	echo "$$tool is not on PATH; install it, or run sudo env PATH=\"\$$PATH\" make $@" >&2; \
	exit 1; }; done
tests/install-packages $1
+$(MAKE) $(JOBS) all workloads $(if $(filter test,$1),python-packages) $2
$(if $(SUDO_UID),find build -path build/cache -prune -o -exec chown -h --reference=. {} +)
endef

include tests/workloads/targets.mk

.PHONY: root python-packages demo bench soak test test-unit test-e2e test-matrix test-kernels

root:
	[ "$$(id -u)" = 0 ] || { echo "Profiling needs root: run sudo make $(MAKECMDGOALS)" >&2; exit 1; }

python-packages: $(PYTHON_PACKAGES)
$(PYTHON_PACKAGES): tests/requirements.txt
	$(call say,PIP,$<)
	python3.15 -m venv --clear $(@D)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check -r $<
	touch $@

demo: root
	$(call prepare,build demo)
	tests/demo/run

bench: root
	$(call prepare,build demo test bench,bench-workloads)
	tests/bench/run $(ARGS)

MINUTES ?= 60
soak: root
	$(call prepare,build demo test,$(SOAK_PROGRAMS))
	tests/soak/run $(MINUTES)

test: root
	$(call prepare,build demo test,$(UNIT_TESTS))
	$(MAKE) test-unit
	$(MAKE) test-e2e

test-e2e: root all workloads python-packages
	$(if $(K),$(PYTEST),$(PYTEST) $(SIDE_BY_SIDE) -m 'not alone' && $(PYTEST) -m alone)

# See tests/matrix/__init__.py.
test-matrix: root
	$(call prepare,build demo test)
	MATRIX=$(or $(MATRIX),all) $(PYTEST) $(SIDE_BY_SIDE) -m matrix

# The whole-host tests run only on the first.
KERNELS ?= 5.10 6.1 6.12
test-kernels: root
	$(call prepare,build demo test kernels)
	set -e; tests=tests/kernels; for kernel in $(KERNELS); do \
		echo "Linux $$kernel"; \
		tests/kernels/run $$kernel $(PYTEST) $$tests; \
		tests=tests/kernels/test_known_answers.py; \
	done

build/sanitized/%.o: %.c | $(GENERATED)
	$(call say,CC,'$< (sanitized)')
	$(COMPILE) $(SANITIZE) -c -o $@ $<

build/sanitized/libstackweave.a: $(OBJECTS:build/objects/%=build/sanitized/%)
	@rm -f $@
	@$(AR) qcsT $@ $^

build/unit/%: build/sanitized/tests/unit/%.o build/sanitized/libstackweave.a
	$(call say,LINK)
	$(CC) $(SANITIZE) -pthread -o $@ $^ $(LIBRARIES) -lcmocka

test-unit: $(UNIT_TESTS)
	@set -e; for test in $^; do $$test; done

include tests/fuzz/targets.mk tests/lint/targets.mk tests/packaging/targets.mk
