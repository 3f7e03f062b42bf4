# make                build the programs into build/
# make demo           profile a real program through two phases, and print the summary (root)
# make packages       install the Debian packages that building needs (root)
# make check          lint and unit tests, without root
# make test           lint, unit tests, system tests and one guest (root)
# make analyze        run Clang's static analyzer
# make test-sanitized all the daemon's system tests under ASan and UBSan, and ThreadSanitizer (root)
# make test-guest     the package under systemd, other kernels and arm64, in QEMU (root)
# make test-container the image and the DaemonSet under a real kubelet, in QEMU (root)
# make fuzz           run each fuzzer for ten minutes (root)
# make bench          measure profd beside its peers (root)
# make docs           regenerate the reference from the help
# make deb            build a Debian package
# make install        and uninstall, under PREFIX and DESTDIR

BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
CFLAGS ?= -O2 -g

MACHINE := $(shell $(CC) -dumpmachine 2>/dev/null || uname -m)
ARCH := $(if $(filter aarch64%,$(MACHINE)),arm64,x86_64)
OTHER_ARCH := $(filter-out $(ARCH),x86_64 arm64)

# A newer compiler has new warnings, which must not stop a user's build. Tests and checks allow none.
export WERROR ?= $(if $(filter check test% unit-programs lint% fuzz%,$(MAKECMDGOALS)),-Werror)
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla $(WERROR)
# Ends a compiler's command. With WERROR, what was built with warnings earlier is built again, and nothing else.
KEEP_WARNINGS = 2>$@.warnings; status=$$?; cat $@.warnings >&2; exit $$status
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -I. -isystem $(BUILD)/generated
ALL_CFLAGS = $(LANGUAGE) $(WARNINGS) -fstack-protector-strong -pthread $(CPPFLAGS) $(CFLAGS) $(SANITIZE)
ALL_LDFLAGS = -pthread -Wl,--as-needed,-z,relro,-z,now $(LDFLAGS) $(SANITIZE)

# Every C file in and below some folders, less those for the other architecture.
sources = $(filter-out %_$(OTHER_ARCH).c,$(sort $(shell find $(1) -name '*.c')))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(call sources,$(1)))

# Each part is an archive, so that a program or a test links only the files that it uses.
PARTS := lib collector server worker cli
lib_FOLDERS := $(filter-out lib/sdk,$(wildcard lib/*)) daemon/protocol
collector_FOLDERS := daemon/profd
server_FOLDERS := daemon/server
worker_FOLDERS := daemon/worker
cli_FOLDERS := cli

collector_LIBS := -lbpf -lsystemd
server_LIBS := -lmicrohttpd -lgnutls
worker_LIBS := -ldw -lelf -lseccomp -liberty -llzma -lzstd $(if $(filter x86_64,$(ARCH)),-lZydis)
cli_LIBS := -lncursesw -ltinfo
lib_LIBS := -linih -ljansson -lprotobuf-c -ldeflate -lz -lm

PROGRAMS := $(addprefix $(BUILD)/,profd profctl profd-server profd-worker libprofd-alloc.so)

.PHONY: all clean packages demo FORCE
.DELETE_ON_ERROR:
.SECONDARY:
all: $(PROGRAMS)

ifneq ($(WERROR),)
$(basename $(shell find $(BUILD)/obj $(BUILD)/*.warnings -name '*.warnings' -size +0 2>/dev/null)): FORCE
endif

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MD -MP -c -o $@ $< $(KEEP_WARNINGS)

# The encoders and decoders of pprof and OTLP are generated.
PPROF := $(BUILD)/generated/lib/export/pprof.pb-c
OTLP := $(BUILD)/generated/lib/export/otlp.pb-c
$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: %.proto
	@mkdir -p $(BUILD)/generated
	protoc-c --c_out=$(BUILD)/generated $<
$(PPROF).o $(OTLP).o: %.o: %.c
	$(CC) $(ALL_CFLAGS) -c -o $@ $<
$(BUILD)/obj/lib/export/pprof.o $(BUILD)/obj/lib/import/pprof.o: $(PPROF).h
$(addprefix $(BUILD)/obj/,lib/export/otlp.o lib/export/otlp_dictionary.o daemon/server/push/otlp.o): $(OTLP).h
$(BUILD)/obj/lib.a: $(PPROF).o $(OTLP).o

.SECONDEXPANSION:
$(BUILD)/obj/%.a: $$(call objects,$$($$*_FOLDERS))
	@rm -f $@
	$(AR) rcs $@ $^

# $(call program,NAME,PART). The mode is set because helpers are run after root has been given up.
define program
$(BUILD)/$(1): $(BUILD)/obj/$(2).a $(BUILD)/obj/lib.a
	$$(CC) $$(ALL_LDFLAGS) -o $$@ $$^ $$($(2)_LIBS) $$(lib_LIBS)
	@chmod 755 $$@
endef
$(eval $(call program,profd,collector))
$(eval $(call program,profctl,cli))
$(eval $(call program,profd-server,server))
$(eval $(call program,profd-worker,worker))

# Packages come first and the rest is a second make, because what is set above asks the compiler.
QUIET_MAKE = $(MAKE) --no-print-directory -s -j$(shell nproc)

packages:
	@tests/install-packages packages.txt

# The socket does not exist, so profctl starts a private daemon.
demo: packages
	@echo "Building, then profiling sqlite3 as it runs docs/demo.sql"
	@$(QUIET_MAKE) all
	@PATH="$(abspath $(BUILD)):$$PATH" PROFD_HOST= PROFD_SOCKET=$(BUILD)/no-daemon \
		profctl run -o $(BUILD)/demo.profd -- sqlite3 :memory: < docs/demo.sql 2>&1
	@$(BUILD)/profctl report $(BUILD)/demo.profd -o $(BUILD)/demo.html
	@echo "Open $(BUILD)/demo.html in a browser for the timeline and the flame graph"

clean:
	rm -rf $(BUILD)

include systemd/install.mk
include bpf/bpf.mk
include docs/docs.mk
include lib/web/web.mk
include lib/sdk/sdk.mk
include tests/tests.mk
include tests/tools/tools.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
