# The BPF objects, their skeletons, and the tables of system call names. Included by the Makefile.

# Clang's default instruction set depends on its version. This is the one that the tested kernels have verified.
BPF_FLAGS = -target bpf -mcpu=v1 -D__TARGET_ARCH_$(ARCH:x86_64=x86) -std=gnu11 -I. \
	-idirafter /usr/include/$(shell uname -m)-linux-gnu
# BPF_PROG gives every program a parameter that it may not use.
BPF_WARNINGS := -Wall -Wextra -Wno-unused-parameter $(WERROR)
BPF_SOURCES := $(wildcard bpf/*/*.bpf.c)
BPF_OBJECTS := $(addprefix $(BUILD)/obj/bpf/,$(notdir $(BPF_SOURCES:.c=.o)))
GENERATED := $(addprefix $(BUILD)/generated/,$(notdir $(BPF_SOURCES:.bpf.c=.skel.h)) syscalls_native.h syscalls_compat.h)

vpath %.bpf.c $(sort $(dir $(BPF_SOURCES)))

$(BUILD)/obj/bpf/%.bpf.o: %.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -O2 -g -fdebug-prefix-map=$(CURDIR)=. $(BPF_WARNINGS) -MD -MP -MT $@ -MF $(@:.o=.d) -c -o $@.full $< \
		$(KEEP_WARNINGS)
	$(BPFTOOL) gen object $@ $@.full

$(BUILD)/generated/%.skel.h: $(BUILD)/obj/bpf/%.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen skeleton $< name $*_bpf > $@

native_UNISTD := asm/unistd.h
compat_UNISTD := $(if $(filter x86_64,$(ARCH)),asm/unistd_32.h,stddef.h)

# One line of SYSCALL(NUMBER, "NAME") for each call that the kernel's headers know.
$(BUILD)/generated/syscalls_%.h:
	@mkdir -p $(@D)
	$(CC) -E -dM -include $($*_UNISTD) -xc /dev/null -o $@.macros
	sed -nE -e '/__NR_(syscalls|arch_specific_syscall) /d' \
		-e 's/^#define __NR_([a-z0-9_]+) .*/SYSCALL(__NR_\1, "\1")/p' $@.macros > $@.calls
	$(CC) -E -P -imacros $($*_UNISTD) -xc $@.calls -o $@

$(call objects,$(addprefix daemon/profd/,kernel method uprobe)): | $(GENERATED)
