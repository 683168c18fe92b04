# `make BUILD=build/asan SANITIZE=address,undefined` builds a checked copy beside the plain one.
BUILD ?= build
CFLAGS ?= -O2
PREFIX ?= /usr/local

LIBRARIES := libmicrohttpd jansson libpng libjpeg libtiff-4 libwebp libwebpmux libwebpdemux gnutls \
	sqlite3 libpq libarchive libisal zlib lcms2 libxml-2.0 libheif libraw_r cfitsio
# Any other CBLAS with LAPACK will do, as in `make BLAS='-llapack -lblas'`.
BLAS ?= -l:libopenblas.so.0
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2 $(WERROR)
LIBRARY_FLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES) 2>/dev/null))
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -I. -isystem /usr/include/suitesparse -isystem /usr/include/cblas \
	$(LIBRARY_FLAGS)
CHECKS := $(if $(SANITIZE),-g1 -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) -pthread -fno-math-errno $(CFLAGS) $(CHECKS) -MMD -MP
# At each start OpenBLAS looks up 12,000 of its own symbols in every library before it, so it comes first.
# LibRaw asks for OpenMP and the C++ library, which it links itself and which a C compiler may lack.
LDLIBS := $(BLAS) $(filter-out -fopenmp -lstdc++,$(shell pkg-config --libs $(LIBRARIES) 2>/dev/null)) \
	-lcholmod -lm -pthread

# Each *_kernels.c is compiled once per instruction set: see core/simd/isa.h.
ISAS := baseline \
	$(if $(findstring x86_64,$(shell $(CC) -dumpmachine 2>/dev/null)),avx2 avx512 avx512vnni avx512bf16,dotprod)
FLAGS_avx2 := -mavx2 -mfma -mbmi2
FLAGS_avx512 := $(FLAGS_avx2) -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512
FLAGS_avx512vnni := $(FLAGS_avx512) -mavx512vnni
FLAGS_avx512bf16 := $(FLAGS_avx512vnni) -mavx512bf16
FLAGS_dotprod := -march=armv8.2-a+dotprod
# Sanitizing the kernels is half of such a build, so it leaves out those that this processor cannot run.
IDLE_ISAS := $(if $(SANITIZE),$(shell grep -qw avx512vl /proc/cpuinfo || echo avx512; \
	grep -qw avx512_vnni /proc/cpuinfo || echo avx512vnni; \
	grep -qw avx512_bf16 /proc/cpuinfo || echo avx512bf16))

# The files that the program carries inside it: see server/support/embedded.h.
MODELS := $(filter-out %.recipe.json,$(wildcard models/*.json))
EMBEDDED := $(sort $(MODELS) $(wildcard server/web/*) server/http/openapi.json)
MODEL_PARTS := $(MODELS:%=$(BUILD)/%.outline) $(MODELS:%=$(BUILD)/%.weights)

SOURCES := $(sort $(shell find core server -name '*.c'))
KERNELS := $(filter %_kernels.c,$(SOURCES))
OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out $(KERNELS) server/main.c,$(SOURCES))) \
	$(foreach isa,$(ISAS),$(KERNELS:%.c=$(BUILD)/%.$(isa).o)) $(BUILD)/embedded.o
UNIT_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/unit/*.c))

.DELETE_ON_ERROR:
.PHONY: all libraries install dist clean
all: $(BUILD)/mrfd

libraries:
	@pkg-config --print-errors --exists $(LIBRARIES) || { echo 'Run `make deps` first.' >&2; exit 1; }

$(OBJECTS) $(BUILD)/server/main.o: | libraries

$(BUILD)/libmrfd.a: $(OBJECTS)
	$(RM) $@
	$(AR) qcs $@ $^

$(BUILD)/mrfd: $(BUILD)/server/main.o $(BUILD)/libmrfd.a
	$(CC) $(CHECKS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/unit-tests: $(UNIT_OBJECTS) $(BUILD)/libmrfd.a
	$(CC) $(CHECKS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/time-kernels: $(BUILD)/tests/bench/time_kernels.o $(BUILD)/libmrfd.a
	$(CC) $(CHECKS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/fuzz_%: tests/fuzz/fuzz_%.c $(BUILD)/libmrfd.a
	$(COMPILE) -fsanitize=fuzzer $(LDFLAGS) -o $@ $< $(BUILD)/libmrfd.a $(LDLIBS)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

# The simulator's plain loops are written for the compiler to turn into vectors.
$(BUILD)/core/simulate/%.o: COMPILE += $(if $(SANITIZE),,-O3) -fno-trapping-math

# Each model is also split into its weights, as raw floats, and the rest: see server/models/shipped.h.
WEIGHTS := .grey, .colour | objects | .weights, .survey | strings
$(BUILD)/%.json.outline $(BUILD)/%.json.weights: %.json
	@mkdir -p $(@D)
	jq -c '($(WEIGHTS)) |= ""' $< >$(BUILD)/$<.outline
	jq -r '$(WEIGHTS)' $< | base64 -d >$(BUILD)/$<.weights

# The folders are prerequisites so that a removed file is noticed.
$(BUILD)/embedded.o: scripts/embed server/support/embedded.h $(EMBEDDED) $(MODEL_PARTS) $(sort $(dir $(EMBEDDED)))
	@mkdir -p $(@D)
	scripts/embed $(BUILD) $(EMBEDDED) $(MODEL_PARTS) >$(BUILD)/embedded.c
	$(COMPILE) -c -o $@ $(BUILD)/embedded.c

define KERNEL_RULE
$(BUILD)/%.$(1).o: %.c
	@mkdir -p $$(@D)
	$$(COMPILE) $$(if $$(SANITIZE),,-O3) $(if $(filter $(1),$(IDLE_ISAS)),-O0 -fno-sanitize=all) \
		-ffp-contract=fast $$(FLAGS_$(1)) -DMRF_ISA_SUFFIX=$(1) -c -o $$@ $$<
endef
$(foreach isa,$(ISAS),$(eval $(call KERNEL_RULE,$(isa))))

# The models and the web page are inside the program.
install: all
	install -D $(BUILD)/mrfd "$(DESTDIR)$(PREFIX)/bin/mrfd"
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/mrfd" README.md CHANGELOG.md config.example.json
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/mrfd/docs" $(wildcard docs/*.*)

dist: all
	name=mrfd-$$($(BUILD)/mrfd --version | awk 'NR == 1 {print $$2}') && \
		git archive --prefix=$$name/ --output=$(BUILD)/$$name.tar.gz HEAD && echo $(BUILD)/$$name.tar.gz

clean:
	$(RM) -r $(BUILD)

include scripts/tasks.mk

-include $(OBJECTS:.o=.d) $(UNIT_OBJECTS:.o=.d) $(BUILD)/server/main.d
