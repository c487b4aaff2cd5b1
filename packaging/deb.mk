# `make deb` packages the programs that `make` built, as deb/picket_VERSION_ARCH.deb in the build folder.
# A native package is for this host's release, and a cross-built one for Debian 13.
# debhelper writes into the tree and the folder above it, so it gets a copy.
DEB_TREE = $(BUILD)/deb/tree
BUILD_OUTPUTS := host bpf bin share *.o *.js $(if $(IS_CROSS),sysroot)
# dpkg-buildpackage would look for the other architecture's libraries among the installed packages.
BUILD_PACKAGE := $(if $(IS_CROSS),CC=$(TRIPLET)-gcc dpkg-architecture --host-arch $(ARCH) --command debian/rules binary,\
	dpkg-buildpackage --build=binary --no-pre-clean --no-sign)

.PHONY: deb
deb: all
	@command -v dh >/dev/null || { echo 'debhelper is missing: run scripts/install-packages deb' >&2; exit 1; }
	rm -rf $(BUILD)/deb
	mkdir -p $(DEB_TREE)/build
	cp -a $(filter-out build tests $(firstword $(subst /, ,$(BUILD))),$(wildcard *)) $(DEB_TREE)
	cp -a $(addprefix $(BUILD)/,$(BUILD_OUTPUTS)) $(DEB_TREE)/build
	cd $(DEB_TREE) && env -u MAKEFLAGS -u BUILD DEB_BUILD_OPTIONS="noautodbgsym nocheck $$DEB_BUILD_OPTIONS" \
		$(BUILD_PACKAGE)
	rm -rf $(DEB_TREE)
