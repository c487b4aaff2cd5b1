# The daemon and the launcher under ASan and UBSan, in a guest.

SANITIZED_PROGRAMS := $(addprefix $(BUILD)/sanitized/bin/,picket picketd picket-launch)
SANITIZED_TESTS := $(addprefix main/test_,reference_policy.py tripwires.py approvals.py grants.py alerts.py)

.PHONY: sanitized-programs sanitized-test
sanitized-programs: $(SANITIZED_PROGRAMS)
sanitized-test: kernel-test-programs sanitized-programs
	BUILD='$(BUILD)' tests/kernel/run 6.12-asan $(SANITIZED_TESTS) -q

$(BUILD)/sanitized/bin/picket: $(call objects,sanitized,$(call sources,cli))
$(BUILD)/sanitized/bin/picketd: $(call objects,sanitized,$(DAEMON))
$(BUILD)/sanitized/bin/picketd: private LIBRARIES := $(DAEMON_LIBRARIES)
$(BUILD)/sanitized/bin/picket-launch: $(call objects,sanitized,$(call sources,launch/helper))

# With shared runtimes, UBSan would not heed log_path.
$(SANITIZED_PROGRAMS): $(BUILD)/sanitized/tests/kernel/sanitizer/options.o $(BUILD)/sanitized/picket.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -static-libasan -static-libubsan -o $@ $(LINKED)
