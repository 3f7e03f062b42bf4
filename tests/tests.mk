# Lint and tests. Included by the Makefile.

# tests/unit/test_NAME.c is one cmocka program. The other C files there are shared by all of them.
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_SUPPORT := $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(UNIT_SOURCES))
UNIT_PARTS := $(foreach part,$(filter-out lib,$(PARTS)) lib,$(if $(call sources,$($(part)_FOLDERS)),$(part)))

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(UNIT_SUPPORT:%.c=$(BUILD)/obj/%.o) $(UNIT_PARTS:%=$(BUILD)/obj/%.a)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ -lcmocka $(foreach part,$(UNIT_PARTS),$($(part)_LIBS))

.PHONY: unit-programs format
unit-programs: $(UNIT_TESTS)
