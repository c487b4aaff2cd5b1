# The Debian package and `make install`, each installed and used in a guest.

.PHONY: package-test
package-test: $(if $(PACKAGE_IS_BUILT),,deb) $(BUILD)/released/build/bin/picket
	BUILD='$(BUILD)' /usr/bin/python3 -B -m pytest -q -p no:cacheprovider --tb=short --durations=3 tests/package

# The last release, which the upgrade's test starts from.
RELEASED := d026a63
$(BUILD)/released/build/bin/picket:
	@git cat-file -e $(RELEASED) || { echo "testing an upgrade takes the project's history; use a full clone" >&2; exit 1; }
	rm -rf $(BUILD)/released && mkdir -p $(BUILD)/released
	git archive $(RELEASED) | tar -x -C $(BUILD)/released
	env -u MAKEFLAGS $(MAKE) --silent -C $(BUILD)/released BUILD=build CFLAGS=-O0 all
