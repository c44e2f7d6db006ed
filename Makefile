# Each target installs what it needs. More targets are in mk/.

NEED := scripts/need.sh
# Tools stay in the checkout's target/. What cargo builds follows CARGO_TARGET_DIR.
VENV := target/venv
TARGET_DIR = $(abspath $(or $(CARGO_TARGET_DIR),target))
# Where `make matrix` puts the MPIs that Debian lacks.
export JITTER_MPI_DIR ?= $(CURDIR)/target/mpis
# The Spack recipe's names exist only inside Spack.
PYTHON_SOURCES = $(shell git ls-files '*.py' ':!tests/corpus' ':!tests/programs' ':!bench/programs' ':!packaging/spack')

# The end-to-end tests build the product themselves. With --workspace they reuse what `make test`
# compiled, because cargo selects the same features.
E2E = cargo test --release --workspace --test e2e --

.PHONY: build build-tests demo test lint tools corpus verdicts matrix

build:
	@command -v cc >/dev/null || $(NEED) build-essential
	cargo build --release

demo: build
	@command -v mpicc >/dev/null || $(NEED) libopenmpi-dev openmpi-bin
	@scripts/demo.sh

tools: $(VENV)/ready
	@command -v node >/dev/null || $(NEED) nodejs
	@$(NEED) build-essential gfortran gdb libclang-dev pkg-config \
		libopenmpi-dev openmpi-bin libmpich-dev mpich $(TEST_PACKAGES)

$(VENV)/ready:
	@$(NEED) python3-venv
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install -q 'mpi4py>=4.1' pytest ruff mypy
	touch $@

# CUSTOM_LIBFUZZER_PATH stops libfuzzer-sys from compiling libFuzzer, which clippy never links.
lint: $(VENV)/ready
	cargo fmt --all --check
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	cargo fmt --manifest-path tests/programs/rust/Cargo.toml --check
	cargo clippy --release --workspace --all-targets -- -D warnings
	CUSTOM_LIBFUZZER_PATH=/dev/null/libfuzzer.a cargo clippy --release --manifest-path fuzz/Cargo.toml \
	    --target-dir $(TARGET_DIR) -- -D warnings
	$(VENV)/bin/ruff check $(PYTHON_SOURCES)
	$(VENV)/bin/mypy --strict $(PYTHON_SOURCES)
	$(VENV)/bin/python scripts/check_module_cycles.py

# MAKEFLAGS is cleared so that cargo uses every core, instead of make's jobserver.
build-tests:
	MAKEFLAGS= cargo build --release --workspace --lib --bins --tests

# Packages install while cargo compiles. The compilers come first, so that none is upgraded then.
test:
	@$(NEED) build-essential gfortran
	$(MAKE) -j2 tools build-tests
	$(MAKE) lint
	$(VENV)/bin/pytest -q -p no:cacheprovider scripts
	cargo test --release -p jitter-core --features fault-points --test legality
	cargo test --release --workspace --no-fail-fast

# The whole corpus with every seed, replay and shrink, which takes about an hour on two cores.
corpus: tools
	$(E2E) --include-ignored corpus::

# The verdict tests, including the long ones, on an idle machine and then with every core busy.
verdicts: tools
	scripts/more-mpis.sh $(JITTER_MPI_DIR)
	$(E2E) --include-ignored --test-threads 1 verdict::
	JITTER_BUSY=1 $(E2E) --include-ignored --test-threads 1 verdict::

# Each language on each supported MPI, which prints the table in docs/install.md.
matrix: tools
	scripts/more-mpis.sh $(JITTER_MPI_DIR)
	JITTER_MPIS=all $(E2E) --ignored --test-threads 1 matrix::

include $(wildcard mk/*.mk)
