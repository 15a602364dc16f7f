# Tests, lint, the demo and benchmarks.

SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -O1
UNIT_TESTS := $(patsubst tests/unit/%.c,build/unit/%,$(wildcard tests/unit/test_*.c))

.PHONY: test-unit

build/sanitized/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZE) -c -o $@ $<

build/sanitized/libstackweave.a: $(OBJECTS:build/objects/%=build/sanitized/%)
	@rm -f $@
	@$(AR) qcsT $@ $^

build/unit/%: build/sanitized/tests/unit/%.o build/sanitized/libstackweave.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -pthread -o $@ $^ $(LIBRARIES) -lcmocka

test-unit: $(UNIT_TESTS)
	@set -e; for test in $^; do $$test; done
