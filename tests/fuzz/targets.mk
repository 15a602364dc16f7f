# `make test-fuzz` and `make fuzz`. tests/fuzz/run says which program serves which target.

FUZZ_FLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fprofile-instr-generate
FUZZERS := $(patsubst tests/fuzz/fuzz_%.c,build/fuzz/%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_OBJECTS := build/fuzz/objects/tests/fuzz
RECORDER := build/fuzz/recorder/stackweave build/fuzz/recorder/stackweave-helper
wrap = $(foreach function,$1,-Wl,--wrap=$(function))

.PHONY: fuzz-seeds test-fuzz fuzz

fuzz-seeds: root
	$(call prepare,build demo test,$(FUZZERS) $(RECORDER))
	rm -rf build/fuzz/seeds build/fuzz/found
	$(PYTHON) -m pytest -q -n $$(nproc) tests/fuzz/seeds.py

test-fuzz: fuzz-seeds
	tests/fuzz/run briefly $(TARGET)

fuzz: fuzz-seeds
	tests/fuzz/run $(or $(SECONDS),600) $(TARGET)

# Only the product's own branches guide the search. Its warnings are the ordinary build's concern.
build/fuzz/objects/%.o: %.c | $(GENERATED)
	$(call say,CC,'$< (for fuzzing)')
	$(CLANG) $(LANGUAGE) -MMD -MP $(FUZZ_FLAGS) \
		$(if $(filter tests/%,$<),$(WARNINGS),-w -fsanitize=fuzzer-no-link -fcoverage-mapping) -c -o $@ $<

build/fuzz/objects/orchestrator/outputs/stored.o: build/generated/page.html

build/fuzz/libstackweave.a: $(OBJECTS:build/objects/%=build/fuzz/objects/%)
	@rm -f $@
	@$(AR) qcsT $@ $^

build/fuzz/binary build/fuzz/runtime build/fuzz/messages: $(FUZZ_OBJECTS)/damage.o
build/fuzz/profile: $(FUZZ_OBJECTS)/pprof_mutator.o
build/fuzz/runtime: $(FUZZ_OBJECTS)/playback.o
build/fuzz/runtime: WRAPPED := pread memory_read_copied module_span module_find_export \
	channel_send channel_receive cache_add rules_for_chunk walk_emit
build/fuzz/messages: WRAPPED := sampler_open helpers_submit workers_submit binary_vdso \
	jit_file_open_perf_map safe_open_in_root
$(FUZZERS): build/fuzz/%: $(FUZZ_OBJECTS)/fuzz_%.o $(FUZZ_OBJECTS)/support.o build/fuzz/libstackweave.a
	$(call say,LINK)
	$(CLANG) $(FUZZ_FLAGS) -fsanitize=fuzzer $(call wrap,$(WRAPPED)) -o $@ \
		$(filter %.o,$^) $(filter %.a,$^) -Wl,--as-needed $(LIBRARIES)

build/fuzz/recorder/stackweave: build/stackweave
	install -D $< $@

build/fuzz/recorder/stackweave-helper: build/objects/tests/fuzz/recorder.o \
		build/objects/runtimes/helper/main.o build/libstackweave.a
	$(call say,LINK)
	$(CC) $(LINKING) $(call wrap,handle_attach handle_whole_walk pread) -o $@ $^ $(LIBRARIES)

-include $(shell find build/fuzz/objects -name '*.d' 2>/dev/null)
