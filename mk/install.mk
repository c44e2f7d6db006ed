# Installing and packaging; docs/install.md explains them.
.PHONY: install dist install-check

PREFIX ?= $(HOME)/.local
TEST_PACKAGES += cmake environment-modules man-db

DIST_TRIPLE = $(shell uname -m)-unknown-linux-gnu
DIST_GLIBC := 2.28
DIST_BUILD = target/dist/$(DIST_TRIPLE)/release
DIST_NAME = jitter-$(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)-$(shell uname -m)-linux
ZIG := target/zig

# It does not depend on `build`, which may install a compiler as root.
install:
	cargo build --release
	packaging/install.sh $(TARGET_DIR)/release "$(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))"

# Zig's linker carries the symbols of every glibc release.
$(ZIG)/ready:
	@python3 -c 'import ensurepip' 2>/dev/null || $(NEED) python3-venv
	python3 -m venv $(ZIG)
	$(ZIG)/bin/pip install -q cargo-zigbuild==0.24.1 ziglang==0.17.1
	touch $@

dist: $(ZIG)/ready
	PATH="$(CURDIR)/$(ZIG)/bin:$$PATH" CARGO_PROFILE_RELEASE_STRIP=debuginfo cargo zigbuild --release --locked \
	    -p jitter-cli -p jitter-pmpi --target $(DIST_TRIPLE).$(DIST_GLIBC) --target-dir target/dist
	rm -rf dist/$(DIST_NAME)
	packaging/install.sh $(DIST_BUILD) dist/$(DIST_NAME)
	tar -C dist --owner=0 --group=0 -czf dist/$(DIST_NAME).tar.gz $(DIST_NAME)
	rm -r dist/$(DIST_NAME)

# The tarball, and `cargo install --git` of the last commit, each without access to the checkout.
install-check: tools dist
	JITTER_TARBALL=$(CURDIR)/dist/$(DIST_NAME).tar.gz $(E2E) --ignored install::distribution::
