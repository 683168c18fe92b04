# Targets that install their own tools. Each builds in a second make, which sees the libraries that the
# first one installed.

# Debian's Python packages belong to Debian's interpreter, which need not be the first on the PATH.
PYTHON ?= $(if $(wildcard /etc/debian_version),/usr/bin/python3,python3)
JOBS ?= $(shell nproc)
NEED := scripts/install-packages
SUBMAKE = $(MAKE) --no-print-directory --silent --jobs=$(JOBS)
PYTEST = BUILD=$(BUILD) SANITIZE=$(SANITIZE) $(PYTHON) -m pytest

.PHONY: deps run test test-all fuzz bench bench-kernels lint lint-c lint-python lint-shell lint-web

deps:
	@$(NEED) build

run: deps
	@echo "Building $(BUILD)/mrfd"
	@+$(SUBMAKE) all
	exec $(BUILD)/mrfd serve $(ARGS)

test:
	@$(NEED) build test
	@+$(SUBMAKE) all $(BUILD)/unit-tests
	@$(PYTEST) -m 'not slow' $(PYTEST_ARGS)

test-all: node_modules
	@$(NEED) build test slow bench
	@+$(SUBMAKE) all $(BUILD)/unit-tests
	@$(PYTEST) $(PYTEST_ARGS)

# `make fuzz FUZZ=png FUZZ_SECONDS=600` runs tests/fuzz/fuzz_png.c alone, for ten minutes.
FUZZ ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 10
FUZZ_CC ?= clang
FUZZERS = $(FUZZ:%=build/fuzz/fuzz_%)
# Mutations soon meet faults of LibRaw's and CFITSIO's own, which the program contains and a fuzzer does not.
# So these run only their seeds, unless FUZZ names them.
UNMUTATED = $(if $(filter file,$(origin FUZZ)),build/fuzz/fuzz_raw build/fuzz/fuzz_fits)
fuzz:
	@$(NEED) build test fuzz
	@+$(SUBMAKE) BUILD=build/fuzz CC='$(FUZZ_CC)' CFLAGS=-O1 SANITIZE=fuzzer-no-link,address,undefined $(FUZZERS)
	@PYTHON=$(PYTHON) scripts/fuzz $(FUZZ_SECONDS) $(filter-out $(UNMUTATED),$(FUZZERS))
	@PYTHON=$(PYTHON) scripts/fuzz 0 $(filter $(UNMUTATED),$(FUZZERS))

# `make bench ARGS=--help` lists the options. BENCH_PYTHON is an interpreter that has the peers.
BENCH_PYTHON ?= $(PYTHON)
bench:
	@$(NEED) build bench
	@+$(SUBMAKE) all
	$(BENCH_PYTHON) -m tests.bench --mrfd $(BUILD)/mrfd $(ARGS)

bench-kernels: $(BUILD)/time-kernels
	@$<

node_modules: package-lock.json
	@$(NEED) node
	npm ci --no-audit --no-fund --ignore-scripts
	@touch $@

lint: lint-shell lint-python lint-web lint-c

# `make lint-c FILES='core/map/*.c'` checks some files only. A kernel is checked in its baseline form.
FILES ?= $(shell find core server tests -name '*.[ch]')
lint-c:
	@$(NEED) build lint
	@+$(SUBMAKE) clang-checks

.PHONY: clang-checks
clang-checks:
	clang-format --dry-run --Werror $(FILES)
	printf '%s\n' $(filter %.c,$(wildcard $(FILES))) | xargs -P $(JOBS) -I{} \
		clang-tidy --quiet {} -- $(LANGUAGE) -DMRF_ISA_SUFFIX=baseline -fno-caret-diagnostics

lint-python:
	@$(NEED) test lint
	$(PYTHON) -m flake8
	$(PYTHON) -m mypy $(shell find tests/bench scripts -name '*.py')

lint-shell:
	@$(NEED) lint
	shellcheck $(shell grep -rlE '^#!.*\b(ba)?sh$$' .ci scripts tests)

lint-web: node_modules
	npm run --silent lint
