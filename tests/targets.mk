# Tests, lint, the demo and benchmarks.

# Debian's own, which sees Debian's python3-* packages.
PYTHON ?= /usr/bin/python3
# For the targets that install packages and then build, unless -j was given.
JOBS = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -O1
UNIT_TESTS := $(patsubst tests/unit/%.c,build/unit/%,$(wildcard tests/unit/test_*.c))

.PHONY: test test-unit test-e2e test-matrix

PYTEST = $(PYTHON) -m pytest $(if $(K),-k '$(K)')

test:
	tests/install-packages build demo test
	$(MAKE) $(JOBS) all $(UNIT_TESTS)
	$(MAKE) test-unit
	$(MAKE) test-e2e

test-e2e: all
	$(PYTEST)

# See tests/matrix/__init__.py.
test-matrix:
	tests/install-packages build demo test
	$(MAKE) $(JOBS) all
	MATRIX=$(or $(MATRIX),all) $(PYTEST) -m matrix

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

include tests/lint/targets.mk
