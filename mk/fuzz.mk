# The long checks of legality; docs/fuzz.md explains them.
.PHONY: fuzz-tools fuzz fuzz-reach fuzz-readers apps

FUZZ_JITTER = $(TARGET_DIR)/release/jitter
FUZZ_MPIS ?= openmpi mpich
FUZZ_SEED ?= 1
FUZZ_PROGRAMS ?= 100000
REACH_PROGRAMS ?= 100
READER_SECONDS ?= 120
FUZZ = $(FUZZ_JITTER) fuzz --seed $(FUZZ_SEED) --out target/fuzz $(addprefix --mpi ,$(FUZZ_MPIS))

# Open MPI's search for a fabric takes longer than a small launch.
fuzz fuzz-reach: export OMPI_MCA_pml ?= ob1

fuzz-tools: build
	@$(NEED) libopenmpi-dev openmpi-bin libmpich-dev mpich

fuzz: fuzz-tools
	$(FUZZ) --programs $(FUZZ_PROGRAMS)
	$(FUZZ) --programs $$(($(FUZZ_PROGRAMS) / 10)) --cross

fuzz-reach: fuzz-tools
	$(FUZZ) --programs $(REACH_PROGRAMS) --reach
	$(FUZZ) --programs $(REACH_PROGRAMS) --reach --profile jitter-fuzz/profiles/no-polls.toml

# The readers have no unsafe code, so there is no sanitizer.
fuzz-readers:
	@command -v c++ >/dev/null || $(NEED) build-essential
	cargo fuzz --version >/dev/null 2>&1 || cargo install --locked cargo-fuzz
	mkdir -p fuzz/corpus/config
	cp jitter-config/src/template.toml fuzz/corpus/config/
	for target in $$(cargo fuzz list); do \
	    RUSTC_BOOTSTRAP=1 cargo fuzz run --sanitizer none --debug-assertions $$target -- \
	        -max_total_time=$(READER_SECONDS) -timeout=5 || exit; \
	done

apps: fuzz-tools
	@$(NEED) hpcc mumps-test lammps lammps-examples libhypre-dev
	mkdir -p target/apps
	mpicc.openmpi -O1 -Wall -Wextra -isystem /usr/include/hypre tests/apps/hypre_solve.c -lHYPRE -lm \
	    -o target/apps/hypre_solve
	HYPRE_SOLVE=$(CURDIR)/target/apps/hypre_solve tests/apps/sweep.sh $(FUZZ_JITTER) target/apps
