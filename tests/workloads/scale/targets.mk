WORKLOAD_PROGRAMS += build/workloads/scale

build/workloads/scale: tests/workloads/scale/scale.c tests/workloads/native/burn.h
	$(call say,CC,$<)
	$(CC) -O2 -fomit-frame-pointer -pthread -o $@ $<

# Too large for `make workloads`.
.PHONY: bench-workloads
bench-workloads: $(addprefix build/workloads/,dwarf-30mb dwarf-300mb methods/Methods.class)

build/workloads/dwarf-unit.o: tests/workloads/scale/dwarf_unit.c tests/workloads/native/burn.h
	$(call say,CC,$<)
	$(CC) -O1 -g -c -o $@ $<

# A unit has about a quarter of a megabyte.
build/workloads/dwarf-%mb: tests/workloads/scale/dwarf_main.c build/workloads/dwarf-unit.o
	$(call say,LINK)
	$(CC) -O2 -o $@ $< $$(yes $(word 2,$^) | head -n $$((4 * $*)))

build/workloads/methods/Methods.class: tests/workloads/scale/write_methods.py | python-packages
	$(call say,JAVAC,$<)
	$(PYTHON) $< >$(@D)/Methods.java
	$(DEBIAN_JDK)/bin/javac -d $(@D) $(@D)/Methods.java
