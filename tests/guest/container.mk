# make test-container: the image and the DaemonSet's pod under a real kubelet, in QEMU. Included by guest.mk.

CONTAINER = $(GUEST)/container
KUBERNETES := 1.34
NODE_PACKAGES := systemd systemd-sysv dbus kmod procps apparmor containerd runc containernetworking-plugins \
	curl attr busybox-static
# From 6.8 until 6.12.55, perf and /proc describe an overlay's files differently.
6.12.43_KERNEL := bookworm-backports linux-image-6.12.43+deb12-cloud-amd64 amd64

# Its own storage, and no container runtime. The mount namespace keeps its mounts from outliving it.
BUILDAH = BUILDAH_ISOLATION=chroot unshare --mount buildah --root $(abspath $(CONTAINER))/storage \
	--runroot $(abspath $(CONTAINER))/run --storage-driver overlay
IMAGE_SOURCES = $(shell find .dockerignore Makefile packages.txt kubernetes/Containerfile bpf cli daemon debian lib \
	systemd -type f)

# It stands in for Debian's own image, so that no registry is needed.
$(CONTAINER)/base:
	@mkdir -p $(@D)
	tests/guest/sources bookworm >$@.list
	apt-config dump Acquire | { grep -iE 'proxy|Check-' || true; } >$@.conf
	unshare --mount mmdebstrap --quiet --mode=root --variant=minbase --aptopt=$@.conf \
		--dpkgopt='path-exclude=/usr/share/locale/*' bookworm $@.tar $@.list
	printf 'FROM scratch\nADD base.tar /\n' >$@.recipe
	$(BUILDAH) build -q -f $@.recipe -t localhost/base --iidfile $@ $(@D)

$(CONTAINER)/profd: $(CONTAINER)/base $(IMAGE_SOURCES)
	$(BUILDAH) build --layers --pull=false --build-arg BASE=localhost/base -f kubernetes/Containerfile \
		-t localhost/profd --iidfile $@ . >$@.log 2>&1 || { tail -n 40 $@.log; false; }

# What the other pods run. Its entry point makes it every pod's pause container too.
$(CONTAINER)/workload: $(CONTAINER)/base tests/programs/workload.c
	@mkdir -p $@.files
	$(CC) -O2 -fomit-frame-pointer -D_GNU_SOURCE -pthread -o $@.files/workload tests/programs/workload.c
	printf 'FROM localhost/base\nCOPY workload /app/\nENTRYPOINT ["sleep", "infinity"]\n' >$@.files/Containerfile
	$(BUILDAH) build -q --pull=false -t localhost/workload --iidfile $@ $@.files

$(CONTAINER)/images.tar: $(CONTAINER)/profd $(CONTAINER)/workload
	rm -rf $(@D)/images
	for name in profd workload; do \
		$(BUILDAH) push -q localhost/$$name oci:$(@D)/images:localhost/$$name:latest || exit; \
	done
	tar -cf $@ -C $(@D)/images .

$(GUEST)/bare-node/disk: tests/guest/container.mk tests/guest/make-root tests/guest/agent
	SUITE=trixie tests/guest/make-root amd64 $(@D) $(NODE_PACKAGES)

$(GUEST)/node/disk: $(GUEST)/bare-node/disk $(CONTAINER)/images.tar tests/guest/make-node
	@mkdir -p $(@D)
	cp --sparse=always $< $@
	kubernetes=$$(PROFD_BUILD=$(BUILD) PYTHONPATH=tests /usr/bin/python3 -c \
		'import conda; print(conda.install("kubernetes-node=$(KUBERNETES)"))') && \
		tests/guest/make-node $@ $(CONTAINER)/images.tar "$$kubernetes/bin/kubelet"

container_GUEST := 6.1 container guest-container
run-guest-container: export PROFD_KUBERNETES = $(KUBERNETES)

.PHONY: test-container guest-container
guest-container:
	@$(QUIET_MAKE) $(GUEST)/kernel-6.12.43 $(GUEST)/node/disk -j1

test-container:
	@$(MAKE) --no-print-directory GUESTS=container test-guest
