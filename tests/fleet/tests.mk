# The fleet against real NATS servers on loopback. Its hosts are simulated, so no kernel is needed.

.PHONY: fleet-test
fleet-test: all
	BUILD='$(BUILD)' /usr/bin/python3 -B -m pytest -q tests/fleet
