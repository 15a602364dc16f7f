# Class files for the oldest Java that can run each, so that one build serves the whole matrix.

DEBIAN_JDK := /usr/lib/jvm/java-17-openjdk-amd64
JAVAC := $(DEBIAN_JDK)/bin/javac -encoding UTF-8 -Xlint:all,-options -Werror -d build/workloads/java
WORKLOAD_PROGRAMS += $(addprefix build/workloads/java/,Shares.class modern/Lambdas.class libjni.so)

build/workloads/java/Shares.class: $(wildcard tests/workloads/java/*.java)
	$(call say,JAVAC,tests/workloads/java)
	$(JAVAC) --release 7 $^

build/workloads/java/modern/Lambdas.class: $(wildcard tests/workloads/java/modern/*.java)
	$(call say,JAVAC,tests/workloads/java/modern)
	$(JAVAC) --release 8 $^

build/workloads/java/libjni.so: tests/workloads/java/jni.c
	$(call say,CC,$<)
	$(CC) -O2 -g -shared -fPIC -I$(DEBIAN_JDK)/include -I$(DEBIAN_JDK)/include/linux -o $@ $<
