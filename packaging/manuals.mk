# The pages of every program but picket, whose own is generated. The helpers share one.
HELPERS = $(filter-out picket picketd,$(notdir $(PROGRAMS)))
MANUALS = $(wildcard packaging/man/*.8)

.PHONY: install-manuals uninstall-manuals
install: install-manuals
install-manuals:
	install -D -m 644 -t '$(SHARE)/man/man8' $(MANUALS)
	for helper in $(HELPERS); do ln -sf picket-helpers.8 '$(SHARE)/man/man8/'$$helper.8 || exit; done

uninstall: uninstall-manuals
uninstall-manuals:
	rm -f $(patsubst %,'$(SHARE)/man/man8/%',$(notdir $(MANUALS)) $(HELPERS:%=%.8))
