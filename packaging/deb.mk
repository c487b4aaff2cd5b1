# `make deb` packages the programs that `make` built, as build/deb/picket_VERSION_amd64.deb.
# debhelper writes into the tree and the folder above it, so it gets a copy.
DEB_TREE = $(BUILD)/deb/tree
BUILD_OUTPUTS := host bpf bin share *.o *.js

.PHONY: deb
deb: all
	@command -v dh >/dev/null || { echo 'debhelper is missing: run scripts/install-packages deb' >&2; exit 1; }
	rm -rf $(BUILD)/deb
	mkdir -p $(DEB_TREE)/build
	cp -a $(filter-out build tests $(firstword $(subst /, ,$(BUILD))),$(wildcard *)) $(DEB_TREE)
	cp -a $(addprefix $(BUILD)/,$(BUILD_OUTPUTS)) $(DEB_TREE)/build
	cd $(DEB_TREE) && env -u MAKEFLAGS -u BUILD DEB_BUILD_OPTIONS="noautodbgsym $$DEB_BUILD_OPTIONS" \
		dpkg-buildpackage --build=binary --no-pre-clean --no-sign
	rm -rf $(DEB_TREE)
