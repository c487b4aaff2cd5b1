# A simulated host, and the test with two real ones.

.PHONY: fleet-kernel-test
test-programs fleet-test: $(BUILD)/tests/fleet/host

$(BUILD)/tests/fleet/host: $(call objects,host,tests/fleet/host.c tests/fleet/scribe.c) $(ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(LINKED)

# It boots two guests at once. Its file is not called test_*, so fleet-test passes it by.
fleet-kernel-test: test-programs
	BUILD='$(BUILD)' /usr/bin/python3 -B -m pytest -v tests/fleet/two_kernels.py
