# make test-debian13: the package as Debian 13 builds it, on that release, with each kernel that the service's tests
# run on. Included by debian/deb.mk after guest.mk, whose make test-guest runs these guests too.

SERVICE_KERNELS := $(sort $(foreach row,$(filter %_GUEST,$(.VARIABLES)),$(if $(filter service,$($(row))),$(word 1,$($(row))))))
DEBIAN13_GUESTS := $(SERVICE_KERNELS:%=debian13-%)
$(foreach kernel,$(SERVICE_KERNELS),$(eval debian13-$(kernel)_GUEST := $(kernel) debian13 guest-debian13))
ifeq ($(origin GUESTS),file)
GUESTS += $(DEBIAN13_GUESTS)
endif

$(GUEST)/debian13.packages: FORCE
	@$(call list_needs_of,$(GUEST)/debian13-packages/gcc)

$(GUEST)/debian13/disk: $(GUEST)/debian13.packages tests/guest/make-root tests/guest/agent
	SUITE=trixie tests/guest/make-root amd64 $(@D) $$(cat $<)

.PHONY: test-debian13 guest-debian13
guest-debian13:
	@BUILD=$(BUILD) tests/guest/build-packages trixie $(GUEST)/debian13-packages gcc clang
	@$(QUIET_MAKE) $(GUEST)/debian13/disk

test-debian13:
	@$(MAKE) --no-print-directory GUESTS='$(DEBIAN13_GUESTS)' test-guest
