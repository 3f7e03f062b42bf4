# make lint checks all code, tests too, and make format lays it out. Included by tests.mk.

files = $(sort $(shell find bpf cli daemon docs lib tests .ci -type f \( $(1) \) -not -path '*/node_modules/*'))
C_FILES = $(call files,-name '*.[ch]' -o -name '*.cpp')
PYTHON_FILES = $(call files,-name '*.py')
JAVASCRIPT_FILES = $(call files,-name '*.js')
SHELL_FILES = $(shell grep -lE '^\#!/bin/(ba)?sh' $(call files,-perm -u+x))
BUILT_SOURCES := $(foreach part,$(PARTS),$(call sources,$($(part)_FOLDERS)))
TIDY_FILES = $(filter %.c %.cpp,$(C_FILES))
ARM64_BPF_OBJECTS := $(subst /obj/bpf/,/obj/bpf-arm64/,$(BPF_OBJECTS))
BLACK = /usr/bin/black -q -l 110
PRETTIER = node $(BUILD)/prettier/bin/prettier.cjs --log-level warn --print-width 110 lib/web

LINTS := $(addprefix lint-,format tidy layers arm64 bpf-stack shell python javascript)
.PHONY: lint format analyze $(LINTS)
lint: $(LINTS)

format: $(BUILD)/prettier/package.json
	clang-format -i $(C_FILES)
	$(BLACK) $(PYTHON_FILES)
	$(PRETTIER) --write

# $(call if_version,PROGRAM,MAJOR,COMMAND). Each version of a formatter lays out a few lines in its own way. So the exact
# layout is judged only by Debian 12's, and the rules that no version disputes are judged everywhere.
if_version = version=$$($(1) --version) && if echo "$$version" | grep -qE ' $(2)\.[0-9]'; then $(3); \
	else echo "$(1) is not version $(2), so only white space is checked, and not the exact layout"; fi

lint-format:
	! grep -nP '[ \t\r]$$|^ {8,}[^ \\]' $(C_FILES)
	$(call if_version,clang-format,14,clang-format --dry-run --Werror $(C_FILES))

lint-tidy: $(TIDY_FILES:%=$(BUILD)/tidy/%.passed)

# Clang's static analyzer takes ten times as long as all the rest, so it has a target of its own.
analyze: $(BUILT_SOURCES:%=$(BUILD)/tidy/%.analyzed)

$(BUILD)/tidy/%.analyzed: % .clang-tidy $$(call tidy_inputs,$$*)
	@mkdir -p $(@D)
	clang-tidy --quiet $< -- $(LANGUAGE) -Xclang -analyzer-config -Xclang max-nodes=50000 > $@.log 2>&1 || { cat $@.log; false; }
	@touch $@

TIDY_OPTIONS = '--checks=-clang-analyzer-*'
TIDY_FLAGS = $(LANGUAGE)
$(BUILD)/tidy/bpf/%: TIDY_FLAGS = $(BPF_FLAGS)
$(BUILD)/tidy/%.cpp.passed: TIDY_FLAGS = -std=c++17
# Sample programs throw on purpose.
$(BUILD)/tidy/tests/programs/%: TIDY_OPTIONS = '--checks=-clang-analyzer-*,-bugprone-exception-escape' --extra-arg=-Itests/programs

# A file is checked again when its object is rebuilt. One that has no object is checked after any header changes.
HEADERS := $(call files,-name '*.h')
tidy_inputs = $(if $(filter $(1),$(BUILT_SOURCES)),$(BUILD)/obj/$(1:.c=.o),$(HEADERS))

$(BUILD)/tidy/%.passed: % .clang-tidy $$(call tidy_inputs,$$*) | $(PROGRAMS)
	@mkdir -p $(@D)
	clang-tidy --quiet $(TIDY_OPTIONS) $< -- $(TIDY_FLAGS) > $@.log 2>&1 || { cat $@.log; false; }
	@touch $@

# The other architecture's files are at least compiled here.
lint-arm64: $(ARM64_BPF_OBJECTS)
	$(CC) $(ALL_CFLAGS) -fsyntax-only $(call files,-name '*_arm64.c')

$(BUILD)/obj/bpf-arm64/%.bpf.o: %.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(subst TARGET_ARCH_x86,TARGET_ARCH_arm64,$(BPF_FLAGS)) $(BPF_WARNINGS) -O2 -g -MD -MP -c -o $@ $<

# Another version of clang lays out frames differently, so every BPF program must leave some stack to spare.
lint-bpf-stack: $(BPF_OBJECTS) $(ARM64_BPF_OBJECTS)
	/usr/bin/python3 tests/bpf_stack.py $^

# The order of the folders, include circles, and runtimes that are named outside their own folders.
lint-layers:
	/usr/bin/python3 tests/layers.py
	/usr/bin/python3 tests/runtime_names.py

lint-shell:
	shellcheck $(SHELL_FILES)

lint-python:
	$(call if_version,/usr/bin/black,23,$(BLACK) --check --diff $(PYTHON_FILES))
	/usr/bin/flake8 $(PYTHON_FILES)

# Debian's eslint keeps its modules where only Debian's own Node.js looks.
lint-javascript: $(BUILD)/prettier/package.json
	$(PRETTIER) --check
	NODE_PATH=/usr/share/nodejs:/usr/lib/nodejs /usr/bin/eslint --format unix $(JAVASCRIPT_FILES)
	/usr/bin/tsc --project lib/web
