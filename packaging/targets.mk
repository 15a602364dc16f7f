# The Debian package, the tarball and the image. Each starts from `make install` into a folder.

.PHONY: deb dist image

DEB := build/stackweave_$(VERSION)_amd64.deb
TARBALL := build/stackweave-$(VERSION)-linux-x86_64.tar.gz
IMAGE ?= stackweave:$(VERSION)
ENGINE ?= $(if $(shell command -v podman),podman,docker)

# Leaves the stripped programs, or those in $3, and the rest in the folder $1 below the prefix $2.
define stage
rm -rf $1
+$(MAKE) install DESTDIR=$1 PREFIX=$2
$(if $3,cp $3 $1$2/lib/stackweave)
strip --remove-section=.comment $1$2/lib/stackweave/*
endef

SHIPPED := $(PROGRAMS) $(MANUALS) LICENSE packaging/targets.mk $(wildcard packaging/stackweave.*)

deb: $(DEB)
$(DEB): $(SHIPPED) build/debian/stackweave CHANGELOG.md $(wildcard packaging/debian/* docs/*)
	$(call say,DEB)
	$(call stage,build/debian/root,/usr,build/debian/stackweave)
	packaging/debian/build build/debian/root $(VERSION) $@

# Debian's policy is that a package shares the libraries, so that their updates reach it.
build/debian/stackweave: build/objects/orchestrator/commands/main.o build/libstackweave.a
	$(call say,LINK)
	$(CC) $(CFLAGS) $(LINKING) $(LDFLAGS) -o $@ $^ $(LIBRARIES:-l:lib%.a=-l%)

dist: $(TARBALL)
$(TARBALL): $(SHIPPED) build/launcher packaging/list-libraries $(wildcard packaging/tarball/* docs/*)
	$(call say,TAR)
	$(call stage,build/dist/stackweave-$(VERSION),)
	packaging/tarball/build build/dist/stackweave-$(VERSION) $@

build/launcher: packaging/tarball/launcher.c
	$(call say,CC,$<)
	$(CC) $(LANGUAGE) $(WARNINGS) $(HARDENING) -Os -s -static-pie -Wl,--gc-sections -o $@ $<

image: $(SHIPPED)
	$(call say,IMAGE,$(IMAGE))
	$(call stage,build/image/root,/usr)
	packaging/image/fill build/image/root
	$(ENGINE) build --quiet --label org.opencontainers.image.version=$(VERSION) --tag $(IMAGE) \
		--file packaging/image/Containerfile build/image
	rm -f build/stackweave-$(VERSION)-image.tar
	$(ENGINE) save --output build/stackweave-$(VERSION)-image.tar $(IMAGE)

# After a change to the chart.
.PHONY: manifest
manifest:
	helm template stackweave packaging/kubernetes/chart --namespace stackweave --kube-version 1.30.0 \
		>packaging/kubernetes/daemonset.yaml
