# The demo, the tests and the linters. Included by the Makefile.

.PHONY: demo check test test-programs kernel-test-programs unit-test lint lint-sources lint-includes lint-format lint-tidy lint-shell lint-python format

# A sub-make starts after the packages are in, and uses every core unless the caller chose a number.
PARALLEL = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

# KERNEL=7.3 asks for a guest even where this kernel could enforce.
KERNEL := $(if $(IS_CROSS),$(if $(filter arm64,$(ARCH)),6.12-arm64,6.12))

demo:
	@scripts/install-packages build demo $(if $(IS_CROSS),cross)
	@echo 'Building picket for $(ARCH).'
	@$(MAKE) $(PARALLEL) --silent all
	@BUILD='$(BUILD)' demo/run $(KERNEL)

# The tests that need no guest. It installs and downloads nothing.
check:
	@scripts/install-packages --check build check
	@$(MAKE) $(PARALLEL) --silent all unit-programs seed-programs
	@$(MAKE) $(PARALLEL) --silent --keep-going --output-sync=target DOWNLOADS=no web-test cli-test fleet-test unit-test seed-test

# ROTATE=COMMIT runs each kernel test on the one kernel that this commit deals it to, not on all.
test:
	@scripts/install-packages build cross deb guest test
	@$(MAKE) $(PARALLEL) guest-downloads deb test-programs unit-programs seed-programs sanitized-programs cross-test-programs
	@$(MAKE) --no-print-directory -j2 --output-sync=target PACKAGE_IS_BUILT=1 package-test vm-test sanitized-test web-test cli-test fleet-test unit-test seed-test
	@$(MAKE) --no-print-directory fleet-kernel-test
	BUILD='$(BUILD)' tests/kernel/run $(if $(ROTATE),--rotate '$(ROTATE)')

# Every job of ordinary work, with picket and without. It needs micromamba, to fetch the real tools.
.PHONY: ordinary-test
ordinary-test:
	@scripts/install-packages build guest test
	@$(MAKE) $(PARALLEL) test-programs
	BUILD='$(BUILD)' tests/kernel/run $(or $(KERNEL),6.12) ordinary

OTHER_ARCH := $(filter-out $(HOST_ARCH),amd64 arm64)

.PHONY: guest-downloads cross-test-programs
guest-downloads:
	@tests/kernel/run --prepare

cross-test-programs:
	@$(MAKE) --no-print-directory ARCH=$(OTHER_ARCH) BUILD='$(BUILD)/$(OTHER_ARCH)' kernel-test-programs

# Each program in tests/bench makes one measurement, and fails if it misses its target. They take
# turns, so as not to disturb each other.
.PHONY: bench
bench:
	@scripts/install-packages build guest test bench
	@$(MAKE) $(PARALLEL) test-programs
	@status=0; for measure in $$(find tests/bench -maxdepth 1 -type f -executable | sort); do \
		echo "== $$measure"; BUILD='$(BUILD)' $$measure || status=1; done; exit $$status

# Programs that the kernel tests run in a guest: one for each tests/kernel/NAME.c.

KERNEL_TEST_PROGRAMS := $(patsubst tests/kernel/%.c,$(BUILD)/tests/%,$(wildcard tests/kernel/*.c))
test-programs: kernel-test-programs
kernel-test-programs: all $(KERNEL_TEST_PROGRAMS)

$(BUILD)/host/tests/%.o: HOST_FLAGS += -pthread
$(BUILD)/tests/first_letter: override LDFLAGS += -static -nostdlib
$(BUILD)/tests/crowd: $(ARCHIVE)
$(BUILD)/tests/crowd: private LIBRARIES := -lcjson -lsodium -lz -lmd
ifeq ($(ARCH),arm64)
BUILT_APART := $(BUILD)/tests/call32
$(BUILD)/tests/call32: tests/kernel/call32.c
	@mkdir -p $(@D)
	$(CLANG) --target=armv7a-linux-gnueabi -marm -O1 -ffreestanding -fno-pic -c -o $@.o $<
	$(TRIPLET)-ld -m armelf_linux_eabi -o $@ $@.o
endif
$(filter-out $(BUILT_APART),$(KERNEL_TEST_PROGRAMS)): $(BUILD)/tests/%: $(BUILD)/host/tests/kernel/%.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $(filter %.o,$^) $(filter %.a,$^) -Wl,--as-needed -lbpf $(LIBRARIES)

# The commands that need no kernel, run on this host.

.PHONY: cli-test
cli-test: all $(BUILD)/tests/cli/list_keys
	BUILD='$(BUILD)' /usr/bin/python3 -B -m pytest -q tests/cli

$(BUILD)/tests/cli/list_keys: $(BUILD)/host/tests/cli/list_keys.o $(ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(LINKED)

# Unit tests: a program for each tests/unit/test_NAME.c. `make unit-test-NAME` runs one.

SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
UNIT_NAMES := $(patsubst tests/unit/test_%.c,%,$(wildcard tests/unit/test_*.c))
UNIT_PROGRAMS := $(UNIT_NAMES:%=$(BUILD)/tests/unit/%)
UNIT_RUNS := $(UNIT_NAMES:%=unit-test-%)
UNIT_SUPPORT := $(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c))
UNIT_LINKED := $(call objects,sanitized,$(UNIT_SUPPORT)) $(BUILD)/sanitized/picket.a

.PHONY: unit-programs $(UNIT_RUNS)
unit-programs: $(UNIT_PROGRAMS)
unit-test: $(UNIT_RUNS)

# Tests run side by side, so each one's output is held back until it ends.
$(UNIT_RUNS): unit-test-%: $(BUILD)/tests/unit/%
	@if $< >$<.log 2>&1; then echo "unit/$*: $$(grep -c ' OK ]' $<.log) passed"; else cat $<.log; exit 1; fi

$(UNIT_PROGRAMS): $(BUILD)/tests/unit/%: $(BUILD)/sanitized/tests/unit/test_%.o $(UNIT_LINKED)
	@mkdir -p $(@D)
	@$(CC) $(SANITIZE) -o $@ $(LINKED) -lcmocka

$(BUILD)/sanitized/picket.a: $(call objects,sanitized,$(LIBRARY))
$(BUILD)/tests/unit/saved: $(BUILD)/sanitized/user/daemon/state/saved.o
$(BUILD)/tests/unit/tripwires: $(BUILD)/sanitized/user/daemon/state/retries.o

$(BUILD)/sanitized/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) $(CPPFLAGS) $(SANITIZE) -Wa,-I$(BUILD) -MMD -MP -c -o $@ $<

# The dashboard in headless Chromium, and its server.

LACKS_PROMTOOL = $(and $(filter no,$(DOWNLOADS)),$(if $(wildcard build/guest-tools/usr/bin/promtool),,yes))

.PHONY: web-test
web-test: all
	$(if $(filter no,$(DOWNLOADS)),,@scripts/fetch-guest-tools)
	$(if $(LACKS_PROMTOOL),@echo 'The alert rules are not tested without promtool. To unpack it: scripts/fetch-guest-tools')
	BUILD='$(BUILD)' /usr/bin/python3 -B -m pytest tests/web $(if $(LACKS_PROMTOOL),--ignore tests/web/test_alert_rules.py)

# Linters. They look for their files, so a new one is never missed.

FIND = find . \( -name .git -o -name node_modules -o -path ./build -o -path './$(BUILD)' \) -prune -o -type f
C_FILES = $(sort $(patsubst ./%,%,$(shell $(FIND) -name '*.[ch]' -print)))
# Files with the extension $(1), or whose "#!" line matches $(2).
scripts = $(sort $(shell $(FIND) -name '*.$(1)' -print) \
	$(shell $(FIND) ! -name '*.*' -exec awk '/^\x23!.*$(2)/ { print FILENAME } { nextfile }' {} +))

lint:
	@scripts/install-packages build test lint
	@$(MAKE) $(PARALLEL) --keep-going --output-sync=target BUILD='$(BUILD)/lint' WERROR=-Werror lint-sources

lint-sources: lint-includes lint-format lint-shell lint-python lint-javascript lint-tidy lint-warnings

# Most of gcc's warnings need the optimiser. The unit tests go without it, and without the sanitizers.
.PHONY: lint-warnings
lint-warnings: test-programs
	$(CC) $(HOST_FLAGS) -fsyntax-only $(wildcard tests/unit/*.c tests/fuzz/*.c)

# Its versions lay the same code out differently. Debian 12 and 13 both have this one.
CLANG_FORMAT = $(or $(shell command -v clang-format-19),clang-format)

lint-format:
	@$(CLANG_FORMAT) --dry-run -Werror $(C_FILES)

lint-includes:
	@scripts/check-includes

lint-shell:
	shellcheck --external-sources $(call scripts,sh,[\/ ](ba|da)?sh( |$$)) $(wildcard debian/*.p*inst debian/*.p*rm)

lint-python:
	flake8 $(call scripts,py,python)

# Only Debian's own node knows where Debian's modules are.
.PHONY: lint-javascript
lint-javascript:
	NODE_PATH=/usr/share/nodejs eslint --format unix $(call scripts,js,node)
	tsc --checkJs --project dashboards

# The shared matcher is checked twice, as it is compiled twice.
lint-tidy: $(addprefix tidy-host/,$(filter-out %.h %.bpf.c,$(C_FILES))) $(addprefix tidy-bpf/,$(BPF_SOURCES))

# The analyzer takes nearly all of the linters' time. This gives it a sixth of its usual steps a function.
ANALYZER_BUDGET := -Xclang -analyzer-config -Xclang max-nodes=37500

# Even with --quiet it counts the warnings that it hid in system headers, so it is heard only on failure.
tidy = @output=$$(clang-tidy --quiet $(1) $(ANALYZER_BUDGET) 2>&1) || { echo "$$output"; exit 1; }

tidy-host/%.c:
	$(call tidy,$*.c -- $(HOST_FLAGS))

tidy-bpf/%.c:
	$(call tidy,$*.c -- $(BPF_FLAGS))

format:
	@$(CLANG_FORMAT) -i $(C_FILES)
