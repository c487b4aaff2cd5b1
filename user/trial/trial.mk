# The shipped scenarios.

.PHONY: install-scenarios
install: install-scenarios
install-scenarios:
	install -D -m 644 -t '$(SHARE)/picket' policy/scenario.schema.json
	find policy/scenarios -type f | while read -r file; do \
		if [ -x "$$file" ]; then mode=755; else mode=644; fi; \
		install -D -m $$mode "$$file" '$(SHARE)/picket/'"$${file#policy/}" || exit; done
