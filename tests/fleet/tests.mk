# The fleet against real NATS servers on loopback. Its hosts are simulated, so no kernel is needed.

.PHONY: fleet-test fleet-programs fleet-demo
test-programs: fleet-programs
fleet-programs: all $(BUILD)/tests/fleet/shipper

fleet-test: fleet-programs
	BUILD='$(BUILD)' /usr/bin/python3 -B -m pytest -q tests/fleet

$(BUILD)/tests/fleet/shipper: $(call objects,host,$(filter-out user/fleet/main.c,$(call sources,fleet)) tests/fleet/shipper.c tests/fleet/scribe.c) $(ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(LINKED) $(FLEET_LIBRARIES)

fleet-demo:
	@scripts/install-packages build guest fleet
	@$(MAKE) $(PARALLEL) all
	BUILD='$(BUILD)' demo/fleet/run
