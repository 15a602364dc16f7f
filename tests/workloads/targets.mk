# Builds the programs that list.txt names. A runtime that needs a build step adds to
# WORKLOAD_PROGRAMS in a targets.mk of its own folder.

WORKLOAD_PROGRAMS := build/workloads/shares-c build/workloads/shares-go
include $(wildcard tests/workloads/*/targets.mk)

.PHONY: workloads
workloads: $(WORKLOAD_PROGRAMS)

build/workloads/shares-c: tests/workloads/native/shares.c tests/workloads/native/burn.h
	$(call say,CC,$<)
	$(CC) -O2 -g -fomit-frame-pointer -pthread -o $@ $<

build/workloads/shares-go: tests/workloads/go/shares.go
	$(call say,GO,$<)
	CGO_ENABLED=0 go build -ldflags='-s -w' -o $@ $<
