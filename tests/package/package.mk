# The Debian package and `make install`, each installed and used in a guest.

.PHONY: package-test
package-test: $(if $(PACKAGE_IS_BUILT),,deb)
	BUILD='$(BUILD)' /usr/bin/python3 -B -m pytest -q -p no:cacheprovider --tb=short --durations=3 tests/package
