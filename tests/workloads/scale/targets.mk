WORKLOAD_PROGRAMS += build/workloads/scale

build/workloads/scale: tests/workloads/scale/scale.c tests/workloads/native/burn.h
	$(call say,CC,$<)
	$(CC) -O2 -fomit-frame-pointer -pthread -o $@ $<
