WORKLOAD_PROGRAMS += build/workloads/ruby/slow_load

build/workloads/ruby/slow_load: tests/workloads/ruby/slow_load.c tests/workloads/native/burn.h
	$(call say,CC,$<)
	$(CC) -O2 -o $@ $<
