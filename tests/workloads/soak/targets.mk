SOAK_PROGRAMS := $(addprefix build/workloads/soak/,sums-c sums-static sums-go Sums.class)

build/workloads/soak/sums-c build/workloads/soak/sums-static: tests/workloads/soak/sums.c
	$(call say,CC,$<)
	$(CC) -O2 $(if $(filter %-static,$@),-static) -o $@ $<

build/workloads/soak/sums-go: tests/workloads/soak/sums.go
	$(call say,GO,$<)
	CGO_ENABLED=0 go build -o $@ $<

build/workloads/soak/Sums.class: tests/workloads/soak/Sums.java
	$(call say,JAVAC,$<)
	$(DEBIAN_JDK)/bin/javac -Xlint:all -Werror -d $(@D) $<
