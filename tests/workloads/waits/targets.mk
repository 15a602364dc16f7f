WORKLOAD_PROGRAMS += build/workloads/waits-c build/workloads/waits/Waits.class

build/workloads/waits-c: tests/workloads/waits/waits.c
	$(call say,CC,$<)
	$(CC) -O2 -D_GNU_SOURCE -pthread -o $@ $<

build/workloads/waits/Waits.class: tests/workloads/waits/Waits.java
	$(call say,JAVAC,$<)
	$(DEBIAN_JDK)/bin/javac -d $(@D) $<
