# make install and make uninstall. Included by the Makefile.

PREFIX ?= /usr/local
BINDIR = $(PREFIX)/bin
SBINDIR = $(PREFIX)/sbin
HELPERDIR = $(PREFIX)/libexec/profd
DOCDIR = $(PREFIX)/share/doc/profd
UNIT_FILE = $(PREFIX)/lib/systemd/system/profd.service
USERS_FILE = $(PREFIX)/lib/sysusers.d/profd.conf
# profd looks here under any prefix.
CONFIG_FILE = /etc/profd/profd.conf

HELPERS := profd-server profd-worker
DOCS := $(wildcard README.md docs/*.md) LICENSE

# Not for a staged install, which must leave this machine alone.
on_this_machine = $(if $(DESTDIR),true,if [ "$$(id -u)" = 0 ] && $(1); then $(2); fi)
reload_systemd = $(call on_this_machine,[ -d /run/systemd/system ],systemctl daemon-reload)

.PHONY: install uninstall
install: $(PROGRAMS)
	install -D -m 755 -t "$(DESTDIR)$(BINDIR)" $(BUILD)/profctl
	install -D -m 755 -t "$(DESTDIR)$(SBINDIR)" $(BUILD)/profd
	install -D -m 755 -t "$(DESTDIR)$(HELPERDIR)" $(HELPERS:%=$(BUILD)/%)
	install -D -m 644 -t "$(DESTDIR)$(DOCDIR)" $(DOCS)
	install -D -m 644 systemd/profd.sysusers "$(DESTDIR)$(USERS_FILE)"
	sed 's|@SBINDIR@|$(SBINDIR)|' systemd/profd.service.in | install -D -m 644 /dev/stdin "$(DESTDIR)$(UNIT_FILE)"
	[ -e "$(DESTDIR)$(CONFIG_FILE)" ] || install -D -m 644 systemd/profd.conf "$(DESTDIR)$(CONFIG_FILE)"
	@$(call on_this_machine,command -v systemd-sysusers >/dev/null,systemd-sysusers "$(USERS_FILE)")
	@$(reload_systemd)
	@$(if $(DESTDIR),true,echo "Installed. Start it with: sudo systemctl enable --now profd")

# An edited configuration stays, and so do the recorded sessions, the group and the user.
uninstall:
	@$(call on_this_machine,[ -d /run/systemd/system ] && \
		[ "$$(systemctl show -P FragmentPath profd)" -ef "$(UNIT_FILE)" ],systemctl disable --now profd)
	rm -f "$(DESTDIR)$(BINDIR)/profctl" "$(DESTDIR)$(SBINDIR)/profd" "$(DESTDIR)$(UNIT_FILE)" "$(DESTDIR)$(USERS_FILE)"
	rm -rf "$(DESTDIR)$(HELPERDIR)" "$(DESTDIR)$(DOCDIR)"
	if cmp -s systemd/profd.conf "$(DESTDIR)$(CONFIG_FILE)"; then \
		rm "$(DESTDIR)$(CONFIG_FILE)" && rmdir --ignore-fail-on-non-empty "$(DESTDIR)$(dir $(CONFIG_FILE))"; \
	fi
	@$(reload_systemd)
