# `make` builds into build/. Tests, lint, the demo and benchmarks are in tests/targets.mk.

VERSION := 0.1.0
PREFIX ?= /usr/local
CLANG ?= clang-22
BPFTOOL ?= $(firstword $(wildcard /usr/sbin/bpftool) bpftool)
CFLAGS ?= -O2 -g

WARNINGS := -Wall -Wextra -Werror -Wshadow -Wvla -Wformat=2 -Wstrict-prototypes
INCLUDES := -I. -isystem build/generated
LANGUAGE := -std=gnu23 -D_GNU_SOURCE -DSTACKWEAVE_VERSION='"$(VERSION)"' $(INCLUDES)
HARDENING := -fPIE -fstack-protector-strong -fstack-clash-protection -D_FORTIFY_SOURCE=2
# Structures are hashed, and sent to other processes, as bytes.
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) -Wmissing-prototypes -fzero-init-padding-bits=all -MMD -MP \
	$(CPPFLAGS) $(CFLAGS)
LINKING := -pie -pthread -Wl,-z,relro,-z,now,--as-needed,--gc-sections,--build-id
BPF_LANGUAGE := -target bpf -mcpu=v3 -std=gnu23 -ffreestanding -D__TARGET_ARCH_x86 -I. \
	-idirafter /usr/include/x86_64-linux-gnu

# Each program takes what it calls from one archive, and links only the libraries that it uses.
LIBRARIES := -lbpf -ldw -lelf -lZydis -liberty -llzma -lz -ldeflate -lprotobuf-c -ljansson -lcurl -lcap \
	-linih -lmicrohttpd -lresolv -l:libseccomp.a -l:libunistring.a -l:libncursesw.a -l:libtinfo.a
PROGRAMS := build/stackweave build/stackweave-helper build/stackweave-upload
MAINS := orchestrator/commands/main.c runtimes/helper/main.c orchestrator/upload/uploader/main.c
MAINS += orchestrator/manual/main.c
MANUALS := $(addprefix build/share/,stackweave.1 stackweave.bash _stackweave)
SOURCES := $(filter-out $(MAINS),$(shell find native runtimes orchestrator -name '*.c' | sort))
PROTOS := $(shell find orchestrator -name '*.proto' | sort)
GENERATED_SOURCES := $(PROTOS:%.proto=build/generated/%.pb-c.c)
GENERATED := $(GENERATED_SOURCES) $(if $(wildcard bpf/sampler.bpf.c),build/generated/sampler.skel.h)
OBJECTS := $(patsubst %.c,build/objects/%.o,$(SOURCES) $(GENERATED_SOURCES))

# Names a step and makes its target's folder. V=1 shows the commands too.
say = @printf '  %-6s %s\n' $1 $(or $2,$@); mkdir -p $(@D)
$(V).SILENT:
MAKEFLAGS += --no-print-directory --no-builtin-rules

.PHONY: all prerequisites install uninstall clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(PROGRAMS) $(MANUALS)

$(GENERATED) $(OBJECTS) build/sampler.bpf.o: | prerequisites
prerequisites:
	[ "$$($(CC) -dumpversion | cut -d . -f 1)" -ge 16 ] || \
		{ echo "$(CC) is older than GCC 16; put a newer one on PATH, or in CC" >&2; exit 1; }
	tests/install-packages --check build

build/stackweave: build/objects/orchestrator/commands/main.o
build/stackweave-helper: build/objects/runtimes/helper/main.o
build/stackweave-upload: build/objects/orchestrator/upload/uploader/main.o
build/write-manual: build/objects/orchestrator/manual/main.o
$(PROGRAMS) build/write-manual: build/libstackweave.a
	$(call say,LINK)
	$(CC) $(CFLAGS) $(LINKING) $(LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBRARIES)

build/libstackweave.a: $(OBJECTS)
	@rm -f $@
	@$(AR) qcsT $@ $^

build/objects/%.o: %.c | $(GENERATED)
	$(call say,CC,$<)
	$(COMPILE) $(HARDENING) -ffunction-sections -fdata-sections -c -o $@ $<

build/generated/%.pb-c.c: %.proto
	$(call say,PROTO,$<)
	protoc-c --c_out=build/generated $<

build/sampler.bpf.o: bpf/sampler.bpf.c
	$(call say,BPF,$<)
	$(CLANG) $(BPF_LANGUAGE) $(WARNINGS) -O2 -g -MMD -MP -MT $@ -MF build/sampler.bpf.d -c -o $@.full $<
	$(BPFTOOL) gen object $@ $@.full

build/generated/sampler.skel.h: build/sampler.bpf.o
	$(call say,GEN)
	$(BPFTOOL) gen skeleton $< name sampler_bpf >$@

# -MMD leaves out headers from system folders, as the generated ones are.
build/objects/orchestrator/samplers/bpf.o: build/generated/sampler.skel.h

# The viewer becomes one page: its modules are joined, main.js last, and set in with the style.
VIEWER := orchestrator/viewer
build/generated/page.js: $(sort $(filter-out %/main.js,$(wildcard $(VIEWER)/*.js))) $(VIEWER)/main.js
	$(call say,JOIN)
	sed '/^import /d' $^ >$@

build/generated/page.html: $(VIEWER)/page.html build/generated/page.js $(sort $(wildcard $(VIEWER)/*.css))
	sed -e '/ SCRIPT /r $(word 2,$^)' $(patsubst %,-e '/ STYLE /r %',$(filter %.css,$^)) $< >$@

$(addsuffix /orchestrator/outputs/stored.o,build/objects build/sanitized): build/generated/page.html

$(MANUALS): build/write-manual orchestrator/manual/stackweave.1.in
	$(call say,GEN)
	$< $(@F) <$(word 2,$^) >$@

MAN_PAGE = $(DESTDIR)$(PREFIX)/share/man/man1/stackweave.1
BASH_COMPLETION = $(DESTDIR)$(PREFIX)/share/bash-completion/completions/stackweave
# Debian's zsh looks in vendor-completions under /usr, and in site-functions under /usr/local.
ZSH_FOLDER ?= $(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)
ZSH_COMPLETION = $(DESTDIR)$(PREFIX)/share/zsh/$(ZSH_FOLDER)/_stackweave
UNIT = $(DESTDIR)$(PREFIX)/lib/systemd/system/stackweave.service

# The programs find each other by their real location, so they stay together.
install: all
	install -D -m 755 -t $(DESTDIR)$(PREFIX)/lib/stackweave $(PROGRAMS)
	install -d $(DESTDIR)$(PREFIX)/bin
	ln -sf ../lib/stackweave/stackweave $(DESTDIR)$(PREFIX)/bin/stackweave
	install -D -m 644 build/share/stackweave.1 $(MAN_PAGE)
	install -D -m 644 build/share/stackweave.bash $(BASH_COMPLETION)
	install -D -m 644 build/share/_stackweave $(ZSH_COMPLETION)
	sed 's|@PREFIX@|$(PREFIX)|' packaging/stackweave.service.in | install -D -m 644 /dev/stdin $(UNIT)

uninstall:
	rm -f $(MAN_PAGE) $(BASH_COMPLETION) $(ZSH_COMPLETION) $(UNIT)
	rm -rf $(DESTDIR)$(PREFIX)/lib/stackweave $(DESTDIR)$(PREFIX)/bin/stackweave

clean:
	rm -rf build

include packaging/targets.mk tests/targets.mk
-include $(shell find build/*.d build/objects build/sanitized build/lint -name '*.d' 2>/dev/null)
