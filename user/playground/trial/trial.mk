# The shipped scenarios, and the unit tests of what `trial` needs no kernel for.

.PHONY: install-scenarios
install: install-scenarios
install-scenarios:
	install -D -m 644 -t '$(SHARE)/picket' policy/scenario.schema.json
	find policy/scenarios -type f | while read -r file; do \
		if [ -x "$$file" ]; then mode=755; else mode=644; fi; \
		install -D -m $$mode "$$file" '$(SHARE)/picket/'"$${file#policy/}" || exit; done

$(BUILD)/tests/unit/trial: $(call objects,sanitized,$(addprefix user/playground/trial/,estimate.c differences.c))
$(BUILD)/tests/unit/junit: $(call objects,sanitized,user/playground/junit.c)
