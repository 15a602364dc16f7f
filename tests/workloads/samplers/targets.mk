SAMPLER_PROGRAMS := $(addprefix build/workloads/,deny event-loop signals)
WORKLOAD_PROGRAMS += $(SAMPLER_PROGRAMS)

$(SAMPLER_PROGRAMS): build/workloads/%: tests/workloads/samplers/%.c tests/workloads/native/burn.h
	$(call say,CC,$<)
	$(CC) -O2 -g -Wall -Wextra -Werror -D_GNU_SOURCE -pthread -o $@ $<
