# libFuzzer targets: a program for each tests/fuzz/fuzz_NAME.c. `make fuzz-NAME` runs one.
# What they learn stays in build/fuzz/NAME.corpus, and an input that fails is kept as build/fuzz/NAME-*.
# `make seed-test` replays their seeds, with the unit tests' compiler and objects.

FUZZ_SECONDS ?= 600
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_PROGRAMS := $(FUZZ_NAMES:%=$(BUILD)/fuzz/%)
FUZZ_RUNS := $(FUZZ_NAMES:%=fuzz-%)
FUZZ_SUPPORT := tests/fuzz/fuzz.c tests/fuzz/script.c
FUZZ_BYTES := 4096

.PHONY: fuzz fuzz-programs $(FUZZ_RUNS)
fuzz:
	@scripts/install-packages build fuzz
	@$(MAKE) $(PARALLEL) --keep-going $(FUZZ_RUNS)

fuzz-programs: $(FUZZ_PROGRAMS)

fuzz-glob: FUZZ_BYTES := 128
$(FUZZ_RUNS): fuzz-%: $(BUILD)/fuzz/% $(BUILD)/fuzz/words
	@mkdir -p $<.corpus
	@$< -max_total_time=$(FUZZ_SECONDS) -max_len=$(FUZZ_BYTES) -timeout=60 -close_fd_mask=3 -dict=$(BUILD)/fuzz/words \
		-artifact_prefix=$<- $<.corpus tests/fuzz/seeds/$* >$<.log 2>&1 || { tail -n 60 $<.log; exit 1; }
	@echo "fuzz/$*: $$(grep '^Done' $<.log)"

# The quoted words of the source: keys, classes, ops and the like.
$(BUILD)/fuzz/words: $(LIBRARY)
	@mkdir -p $(@D)
	@grep -ohE '"[A-Za-z_-]{2,30}"' $^ | sort -u >$@

$(FUZZ_PROGRAMS): $(BUILD)/fuzz/%: $(call objects,fuzzed,tests/fuzz/fuzz_%.c $(FUZZ_SUPPORT)) $(BUILD)/fuzzed/picket.a
	@mkdir -p $(@D)
	$(CLANG) $(SANITIZE) -fsanitize=fuzzer -o $@ $(LINKED)

$(BUILD)/fuzzed/picket.a: $(call objects,fuzzed,$(LIBRARY))

$(BUILD)/fuzzed/%.o: %.c
	@mkdir -p $(@D)
	$(CLANG) $(HOST_FLAGS) $(CPPFLAGS) $(SANITIZE) -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

SEED_PROGRAMS := $(FUZZ_NAMES:%=$(BUILD)/tests/seeds/%)
SEED_RUNS := $(FUZZ_NAMES:%=seed-test-%)

.PHONY: seed-test seed-programs $(SEED_RUNS)
seed-programs: $(SEED_PROGRAMS)
seed-test: $(SEED_RUNS)

$(SEED_RUNS): seed-test-%: $(BUILD)/tests/seeds/%
	@if $< tests/fuzz/seeds/$*/* >$<.log 2>&1; then echo "seeds/$*: $$(grep -ac 'seed: ' $<.log) replayed"; \
		else tail -n 60 $<.log; exit 1; fi

$(SEED_PROGRAMS): $(BUILD)/tests/seeds/%: $(call objects,sanitized,tests/fuzz/fuzz_%.c tests/fuzz/seeds_main.c $(FUZZ_SUPPORT)) $(BUILD)/sanitized/picket.a
	@mkdir -p $(@D)
	@$(CC) $(SANITIZE) -o $@ $(LINKED)

$(BUILD)/fuzz/link $(BUILD)/tests/seeds/link: private LIBRARIES := -Wl,--wrap=kill,--wrap=raise

FUZZED_RESOLVER := $(filter-out %/main.c,$(call sources,resolver))
$(BUILD)/fuzz/dns: $(call objects,fuzzed,$(FUZZED_RESOLVER))
$(BUILD)/tests/seeds/dns: $(call objects,sanitized,$(FUZZED_RESOLVER))
$(BUILD)/fuzz/dns $(BUILD)/tests/seeds/dns: private LIBRARIES := -lldns -levent_core
