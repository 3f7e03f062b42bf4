# Lint and tests. Included by the Makefile.

# tests/unit/test_NAME.c is one cmocka program. The other C files there are shared by all of them.
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_SUPPORT := $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(UNIT_SOURCES))
UNIT_PARTS := $(foreach part,$(filter-out lib,$(PARTS)) lib,$(if $(call sources,$($(part)_FOLDERS)),$(part)))

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(UNIT_SUPPORT:%.c=$(BUILD)/obj/%.o) $(UNIT_PARTS:%=$(BUILD)/obj/%.a)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ -lcmocka $(foreach part,$(UNIT_PARTS),$($(part)_LIBS))

$(BUILD)/obj/tests/unit/test_otlp_sink.o: $(OTLP).h

FUZZERS := $(patsubst tests/fuzz/fuzz_%.c,$(BUILD)/fuzz/%,$(wildcard tests/fuzz/fuzz_*.c))

$(BUILD)/fuzz/%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(UNIT_PARTS:%=$(BUILD)/obj/%.a)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(foreach part,$(UNIT_PARTS),$($(part)_LIBS))

# One build serves the unit tests, the fuzzers and the daemon's tests under ASan and UBSan. It and
# ThreadSanitizer's have a ring for each CPU, as a large machine has for each sixteen.
SANITIZED_MAKE = $(QUIET_MAKE) BUILD=$(BUILD)/sanitized CC=$(CLANG) CFLAGS='-O1 -g -Wno-gnu -DCPUS_PER_READER=1' \
	SANITIZE='-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all -fno-omit-frame-pointer'
THREADS_MAKE = $(QUIET_MAKE) BUILD=$(BUILD)/threads CFLAGS='-O1 -g -DCPUS_PER_READER=1' SANITIZE=-fsanitize=thread

.PHONY: check test test-builds test-sanitized test-thorough test-runtimes fuzz fuzzers bench test-packages unit-programs test-programs
unit-programs: $(UNIT_TESTS)
fuzzers: $(FUZZERS)
test-programs: all unit-programs test-tools

# It needs no root, so it installs nothing.
check:
	@$(QUIET_MAKE) all unit-programs
	@PROFD_BUILD=$(BUILD) tests/run --check

test-packages: packages
	@tests/install-packages tests/packages.txt

test-builds: test-packages
	@$(QUIET_MAKE) test-programs
	@$(SANITIZED_MAKE) all unit-programs fuzzers $(BUILD)/sanitized/make-profile

test: test-builds
	@$(QUIET_MAKE) GUESTS=6.1 guest-packages
	@PROFD_BUILD=$(BUILD) tests/run

test-sanitized: test-builds
	@$(SANITIZED_MAKE) test-tools
	@$(THREADS_MAKE) all test-tools
	@PROFD_BUILD=$(BUILD) tests/run sanitized threads

test-thorough: test-packages
	@tests/install-packages tests/bench/packages.txt
	@$(QUIET_MAKE) all test-tools
	@PROFD_BUILD=$(BUILD) tests/run --thorough

# RUNTIMES names some of them, as in make test-runtimes RUNTIMES='java node'.
test-runtimes: test-packages
	@$(QUIET_MAKE) all test-tools
	@PROFD_BUILD=$(BUILD) /usr/bin/python3 tests/other_runtimes.py $(RUNTIMES)

# Each fuzzer runs for this long. What it finds is kept in $(BUILD)/fuzz-found.
FUZZ_SECONDS ?= 600
fuzz: test-packages
	@$(QUIET_MAKE) all test-tools
	@$(SANITIZED_MAKE) fuzzers
	@PROFD_BUILD=$(BUILD) FUZZ_SECONDS=$(FUZZ_SECONDS) /usr/bin/python3 -m pytest -qs tests/system/test_fuzz.py $(FUZZ:%=-k %)

# BENCH names some of tests/bench/bench_*.py, as in make bench BENCH='files memory'.
bench: test-packages
	@tests/install-packages tests/bench/packages.txt
	@$(QUIET_MAKE) all test-tools
	@PROFD_BUILD=$(BUILD) XDG_STATE_HOME=$(abspath $(BUILD))/state tests/bench/run $(BENCH)

# These are unpacked rather than installed, because their packages would start servers.
$(BUILD)/postgresql/unpacked $(BUILD)/prometheus/unpacked $(BUILD)/nginx/unpacked $(BUILD)/php-fpm/unpacked:
	tests/unpack-package $(notdir $(@D)) $(@D) $(SPLIT_OFF)
	@touch $@
$(BUILD)/prometheus/unpacked: SPLIT_OFF := promtool

test-tools: $(BUILD)/postgresql/unpacked $(BUILD)/prometheus/unpacked $(BUILD)/nginx/unpacked $(BUILD)/php-fpm/unpacked \
	$(BUILD)/ask-worker

include tests/lint.mk
