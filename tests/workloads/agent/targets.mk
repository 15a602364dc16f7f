WORKLOAD_PROGRAMS += build/workloads/crashing/stackweave-helper build/workloads/confined

build/workloads/crashing/stackweave-helper: tests/workloads/agent/crashing_helper.c \
		build/objects/runtimes/helper/main.o build/libstackweave.a
	$(call say,LINK)
	$(CC) $(LANGUAGE) $(LINKING) -Wl,--wrap=handle_walk -o $@ $^ $(LIBRARIES)

build/workloads/confined: tests/workloads/agent/confined.c build/libstackweave.a
	$(call say,LINK)
	$(CC) $(LANGUAGE) $(LINKING) -o $@ $^ $(LIBRARIES)
