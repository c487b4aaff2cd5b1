# Programs that the benchmarks run: one for each tests/bench/NAME.c.

BENCH_PROGRAMS := $(patsubst tests/bench/%.c,$(BUILD)/tests/bench/%,$(wildcard tests/bench/*.c))
test-programs: $(BENCH_PROGRAMS)

$(BENCH_PROGRAMS): $(BUILD)/tests/bench/%: $(BUILD)/host/tests/bench/%.o $(ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(LINKED)
