# make deb. Included by systemd/install.mk.

DEB_FOLDER = $(BUILD)/deb

# It builds in a copy, with Debian's own flags, because dpkg-buildpackage cleans and writes beside the source.
.PHONY: deb
deb: packages
	@tests/install-packages debian/packages.txt
	@rm -rf $(DEB_FOLDER) && mkdir -p $(DEB_FOLDER)/profd
	@tar -c --exclude=./build --exclude=./$(BUILD) --exclude=./.git . | tar -x -C $(DEB_FOLDER)/profd
	@cd $(DEB_FOLDER)/profd && env -u MAKEFLAGS -u MAKELEVEL -u BUILD -u WERROR dpkg-buildpackage -b -us -uc >../log 2>&1 || \
		{ tail -n 40 ../log; false; }
	@ls $(DEB_FOLDER)/profd_*.deb

include tests/guest/guest.mk
include tests/guest/debian13.mk
