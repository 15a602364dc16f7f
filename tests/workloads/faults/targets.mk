WORKLOAD_PROGRAMS += $(addprefix build/workloads/faults/,swaps wander first.so second.so)

build/workloads/faults/%: tests/workloads/faults/%.c tests/workloads/native/burn.h
	$(call say,CC,$<)
	$(CC) -O2 -fomit-frame-pointer -o $@ $<

build/workloads/faults/%.so: tests/workloads/native/plugin.c tests/workloads/native/burn.h
	$(call say,CC)
	$(CC) -O2 -fomit-frame-pointer -shared -fPIC -DINNER=$* \
		-DFRAME_BYTES=$(if $(filter first,$*),200,900) -o $@ $<
