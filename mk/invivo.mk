# The cost of in vivo checks; docs/speed.md gives the figures.
.PHONY: bench-invivo

TEST_PACKAGES += clang libclang-rt-dev

bench-invivo: tools build
	@$(NEED) hpcc
	PYTHONPATH=bench $(VENV)/bin/python bench/invivo/costs.py
