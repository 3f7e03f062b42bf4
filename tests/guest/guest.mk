# make test-guest: the package under systemd, on other kernels, on many CPUs and on arm64, all in QEMU. Included by
# debian/deb.mk.

# The longest come first, because they run side by side. debian13.mk adds more, and one of those covers 6.12.
GUESTS ?= container 6.1 arm64-runtimes cpus newest arm64-16k arm64 5.10
GUEST_JOBS ?= $(shell nproc)
# Options for pytest, such as -k lockdown.
GUEST_TESTS ?=
GUEST = $(BUILD)/guest
GUEST_TARGETS := sqlite3 python3-minimal
ARM64_RUNTIMES := nodejs perl php8.2-cli ruby3.1

# A suite, a metapackage and an architecture.
5.10_KERNEL := bullseye linux-image-cloud-amd64 amd64
6.1_KERNEL := bookworm linux-image-cloud-amd64 amd64
6.12_KERNEL := trixie linux-image-cloud-amd64 amd64
newest_KERNEL := sid,experimental linux-image-cloud-amd64 amd64
arm64_KERNEL := bookworm linux-image-cloud-arm64 arm64
arm64-16k_KERNEL := trixie linux-image-arm64-16k arm64

# For each guest: its kernel, its tests, and what must be made for it.
6.1_GUEST := 6.1 service guest-amd64
6.12_GUEST := 6.12 service guest-amd64
newest_GUEST := newest service guest-amd64
5.10_GUEST := 5.10 old_kernel guest-amd64
cpus_GUEST := 6.12 many_cpus guest-amd64 guest-threads
arm64_GUEST := arm64 arm64 guest-arm64
arm64-16k_GUEST := arm64-16k arm64 guest-arm64 guest-initrd
arm64-runtimes_GUEST := arm64-16k arm64_runtimes guest-arm64 guest-initrd
GUEST_NEEDS = $(foreach guest,$(GUESTS),$(GUEST)/kernel-$(word 1,$($(guest)_GUEST)) $(wordlist 3,9,$($(guest)_GUEST)))

$(GUEST)/kernel-%:
	tests/guest/fetch-kernel $($*_KERNEL) $@

$(GUEST)/kernel-arm64-16k.initrd: $(GUEST)/kernel-arm64-16k $(GUEST)/arm64/disk tests/guest/make-initrd
	tests/guest/make-initrd $< $(GUEST)/arm64/root/bin/busybox

# Beyond systemd and the targets, the guest has only what the package says that it needs.
define list_needs_of
mkdir -p $(@D)
{ dpkg-deb -f $(1)/profd_*.deb Depends | tr , '\n' | awk '{ print $$1 }'; \
	printf '%s\n' systemd systemd-sysv passwd $(GUEST_TARGETS); } | sort -u >$@.new
cmp -s $@.new $@ || mv $@.new $@
endef

$(GUEST)/amd64.packages: FORCE
	@$(call list_needs_of,$(DEB_FOLDER))

$(GUEST)/arm64.packages: FORCE
	@mkdir -p $(@D)
	@{ sed -n 's/|.*//; /-dev$$/p' packages.txt; \
		printf '%s\n' libgcc-s1 busybox-static dash coreutils mount sed tar $(GUEST_TARGETS) $(ARM64_RUNTIMES); } >$@.new
	@cmp -s $@.new $@ || mv $@.new $@

$(GUEST)/%/disk: $(GUEST)/%.packages tests/guest/make-root tests/guest/agent
	tests/guest/make-root $* $(@D) $$(cat $<)

ARM64_CC = aarch64-linux-gnu-gcc --sysroot=$(abspath $(GUEST)/arm64/root)

.PHONY: test-guest guest-packages guest-amd64 guest-arm64 guest-initrd guest-threads
guest-amd64: deb
	@$(QUIET_MAKE) $(GUEST)/amd64/disk

guest-arm64:
	@$(QUIET_MAKE) $(GUEST)/arm64/disk
	@$(QUIET_MAKE) BUILD=$(GUEST)/arm64-build CC='$(ARM64_CC)' all

guest-initrd: guest-arm64 $(GUEST)/kernel-arm64-16k
	@$(QUIET_MAKE) $(GUEST)/kernel-arm64-16k.initrd

guest-threads:
	@$(THREADS_MAKE) all

guest-packages: test-packages
	@tests/install-packages debian/packages.txt tests/guest/packages.txt \
		$(if $(filter arm64%,$(GUESTS)),tests/guest/packages-arm64.txt) \
		$(if $(filter container,$(GUESTS)),tests/guest/packages-container.txt)

# Prints a guest's last line, or all of its output if it fails.
run-guest-%:
	@mkdir -p $(GUEST)/logs
	@PROFD_BUILD=$(BUILD) PROFD_GUEST=$(word 1,$($*_GUEST)) tests/isolate /usr/bin/python3 -m pytest -q $(GUEST_TESTS) \
		tests/guest/test_$(word 2,$($*_GUEST)).py >$(GUEST)/logs/$* 2>&1; status=$$?; \
		[ $$status = 0 ] || cat $(GUEST)/logs/$*; echo "guest $*: $$(tail -n 1 $(GUEST)/logs/$*)"; exit $$status

test-guest: guest-packages
	@$(foreach guest,$(GUESTS),$(if $($(guest)_GUEST),,$(error there is no guest named $(guest))))
	@$(QUIET_MAKE) all $(GUEST_NEEDS)
	@printf 'run-guest-%s\n' $(GUESTS) | xargs -n 1 -P $(GUEST_JOBS) $(MAKE) --no-print-directory -s

include tests/guest/container.mk
