# Benchmarks; docs/speed.md explains them. BENCH holds arguments for bench/run.py.
.PHONY: bench

bench: tools build
	@$(NEED) hpcc lammps lammps-examples
	$(VENV)/bin/python bench/run.py $(BENCH)
	cargo bench -p jitter-core
	$(MAKE) bench-invivo
