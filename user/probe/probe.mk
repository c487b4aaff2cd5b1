# The shipped corpus is built into picket, and installed with the example for users to copy.
$(call embedders,user/probe/runner.o): policy/probes/boundary.jsonl

.PHONY: install-probes
install: install-probes
install-probes:
	install -D -m 644 -t '$(SHARE)/picket/probes' policy/probes/boundary.jsonl policy/probes/mock-checks.jsonl
	install -D -m 755 -t '$(SHARE)/picket/probes' policy/probes/strict-mock policy/probes/forgiving-mock
