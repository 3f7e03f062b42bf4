# make test-guest: the package under systemd, on other kernels, and on arm64, all in QEMU. Included by
# debian/deb.mk.

# Some of 6.1, 6.12 and arm64.
GUESTS ?= 6.1 6.12 arm64
# Options for pytest, such as -k lockdown.
GUEST_TESTS ?=
GUEST = $(BUILD)/guest
GUEST_TARGETS := sqlite3 python3.11-minimal

# A suite, a metapackage and an architecture.
5.10_KERNEL := bullseye linux-image-cloud-amd64 amd64
6.1_KERNEL := bookworm linux-image-cloud-amd64 amd64
6.12_KERNEL := trixie linux-image-cloud-amd64 amd64
newest_KERNEL := experimental linux-image-cloud-amd64 amd64
arm64_KERNEL := bookworm linux-image-cloud-arm64 arm64
arm64-16k_KERNEL := trixie linux-image-arm64-16k arm64

$(GUEST)/kernel-%:
	tests/guest/fetch-kernel $($*_KERNEL) $@

# Beyond systemd and the targets, the guest has only what the package says that it needs.
$(GUEST)/amd64.packages: FORCE
	@mkdir -p $(@D)
	@{ dpkg-deb -f $(DEB_FOLDER)/profd_*.deb Depends | tr , '\n' | awk '{ print $$1 }'; \
		printf '%s\n' systemd systemd-sysv passwd $(GUEST_TARGETS); } | sort -u >$@.new
	@cmp -s $@.new $@ || mv $@.new $@

$(GUEST)/arm64.packages: packages.txt tests/guest/guest.mk
	@mkdir -p $(@D)
	{ sed -n 's/|.*//; /-dev$$/p' $<; printf '%s\n' libgcc-s1 dash coreutils mount sed tar $(GUEST_TARGETS); } >$@

$(GUEST)/%/disk: $(GUEST)/%.packages tests/guest/make-root tests/guest/agent
	tests/guest/make-root $* $(@D) $$(cat $<)

ARM64_CC = aarch64-linux-gnu-gcc --sysroot=$(abspath $(GUEST)/arm64/root)

.PHONY: test-guest guest-packages guest-amd64 guest-arm64
guest-amd64: deb
	@$(QUIET_MAKE) $(GUEST)/amd64/disk

guest-arm64:
	@$(QUIET_MAKE) $(GUEST)/arm64/disk
	@$(QUIET_MAKE) BUILD=$(GUEST)/arm64-build CC='$(ARM64_CC)' all

guest-packages: test-packages
	@tests/install-packages debian/packages.txt tests/guest/packages.txt \
		$(if $(filter arm64,$(GUESTS)),tests/guest/packages-arm64.txt)

test-guest: guest-packages
	@$(QUIET_MAKE) $(GUESTS:%=$(GUEST)/kernel-%) -j1
	@$(QUIET_MAKE) $(if $(filter 6.%,$(GUESTS)),guest-amd64) $(if $(filter arm64,$(GUESTS)),guest-arm64)
	@PROFD_BUILD=$(BUILD) PROFD_GUESTS='$(GUESTS)' tests/isolate /usr/bin/python3 -m pytest -q $(GUEST_TESTS) \
		$(if $(filter 6.%,$(GUESTS)),tests/guest/test_service.py) $(if $(filter arm64,$(GUESTS)),tests/guest/test_arm64.py)
