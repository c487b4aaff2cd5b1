# `run --vm` on this host, whatever its kernel can do.

.PHONY: vm-test
vm-test: all
	BUILD='$(BUILD)' /usr/bin/python3 -B -m pytest -q tests/vm
