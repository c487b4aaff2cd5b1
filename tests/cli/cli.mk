cli-test: $(BUILD)/tests/cli/fail_at $(BUILD)/tests/bench/checkpointed

$(BUILD)/tests/cli/fail_at: $(BUILD)/host/tests/cli/fail_at.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^
