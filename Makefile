# `make` builds and `make install` installs; neither touches the system's packages.
# `make demo`, `make test` and `make lint` first install the Debian packages they lack.
# ARCH=arm64 cross-builds into build/arm64, with libraries that it unpacks into the user's cache.

PREFIX ?= /usr/local
HOST_ARCH := $(patsubst x86_64,amd64,$(patsubst aarch64,arm64,$(shell uname -m)))
ARCH := $(HOST_ARCH)
IS_CROSS := $(filter-out $(HOST_ARCH),$(ARCH))
TRIPLET := $(if $(filter arm64,$(ARCH)),aarch64,x86_64)-linux-gnu
ifeq ($(filter amd64 arm64,$(ARCH)),)
$(error picket builds for amd64 and arm64, not for "$(ARCH)")
endif
BUILD := build$(if $(IS_CROSS),/$(ARCH))
CLANG ?= clang
CHART_JS ?= /usr/share/javascript/chart.js/chart.min.js
# Ubuntu's /usr/sbin/bpftool can be a wrapper that works only with the running kernel's tools installed.
BPFTOOL ?= $(or $(lastword $(wildcard /usr/lib/linux-tools/*/bpftool)),$(shell command -v bpftool),/usr/sbin/bpftool)
CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
LDFLAGS ?= -Wl,-z,relro,-z,now
LTO ?= -flto=auto

ifneq ($(IS_CROSS),)
SYSROOT := $(BUILD)/sysroot
# Debian's cross-compiler would look in a C library of its own first.
override CC := $(TRIPLET)-gcc --sysroot=$(SYSROOT) -B$(SYSROOT)/usr/lib/$(TRIPLET) -Wl,-rpath-link,$(SYSROOT)/usr/lib/$(TRIPLET) \
	-nostdinc -iwithprefix include -idirafter $(SYSROOT)/usr/include/$(TRIPLET) -idirafter $(SYSROOT)/usr/include
override AR := $(TRIPLET)-ar
RUN_BUILT := tests/guest/run-from $(SYSROOT)
endif

WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers -Wshadow -Wvla -Wformat=2 -Wno-format-nonliteral -Wstrict-prototypes $(WERROR)
HOST_FLAGS := -std=gnu11 -fno-plt -ffunction-sections -fdata-sections -D_GNU_SOURCE -Iuser -Ibpf $(WARNINGS) -Wmissing-prototypes
BPF_FLAGS := -std=gnu11 -target bpf -mcpu=v3 -O2 -g -fno-strict-aliasing -Ibpf -Ivmlinux -include kernel_platform.h \
	-D__TARGET_ARCH_$(ARCH:amd64=x86) $(if $(SYSROOT),--sysroot=$(SYSROOT)) -idirafter $(SYSROOT)/usr/include/$(TRIPLET) $(WARNINGS)

sources = $(wildcard $(1:%=user/%/*.c))
objects = $(patsubst %.c,$(BUILD)/$(1)/%.o,$(2))
# An object, however it is built. The compiler's dependency lists miss the files that the assembler embeds.
embedders = $(addprefix $(BUILD)/,host/$(1) sanitized/$(1) fuzzed/$(1))

SHARED := $(wildcard bpf/shared/*.c)
BPF_SOURCES := $(wildcard bpf/*.bpf.c bpf/compat/*.bpf.c) $(SHARED)
# Every folder but the programs' own goes into an archive, from which a program takes only what it calls.
LIBRARY := $(SHARED) $(call sources,$(filter-out cli daemon kernel resolver alerts web fleet review,$(notdir $(wildcard user/*))))
DAEMON := $(call sources,kernel daemon/*)
# Every event passes through these, in calls so small that picketd gains by having them optimised together.
PER_EVENT := $(addprefix user/daemon/,record/ring.c record/journal.c react/alerts.c react/metrics.c) $(addprefix user/,log/writer.c log/batcher.c event/record.c base/intern.c base/text.c)
DAEMON_LIBRARIES := -lbpf -lmnl -levent_core
ARCHIVE := $(BUILD)/host/picket.a
LINKED = $(filter %.o,$^) $(filter %.a,$^) -Wl,--gc-sections,--as-needed $(LIBRARIES) -lcjson -lsodium -lz -lmd
PROGRAMS := $(addprefix $(BUILD)/bin/,picket picketd picket-resolver picket-alerts picket-web)
MANUAL := $(BUILD)/share/picket.1
COMPLETION := $(BUILD)/share/picket.bash
EXAMPLES := $(wildcard policy/examples/*.json)

.PHONY: all reference install uninstall clean
.DELETE_ON_ERROR:
.DEFAULT_GOAL := all

# A part with programs, embedded files or things to install of its own brings the rules for them.
include $(wildcard user/*/*.mk packaging/*.mk)

all: $(PROGRAMS) $(MANUAL) $(COMPLETION)

$(BUILD)/bin/picket: $(call objects,host,$(call sources,cli))
$(BUILD)/bin/picketd: $(call objects,host,$(filter-out $(PER_EVENT),$(DAEMON))) $(call objects,lto,$(PER_EVENT))
$(BUILD)/bin/picketd: private LIBRARIES := $(LTO) $(DAEMON_LIBRARIES)
$(BUILD)/bin/picket-resolver: $(call objects,host,$(call sources,resolver))
$(BUILD)/bin/picket-resolver: private LIBRARIES := -lldns -levent_core
$(BUILD)/bin/picket-web: $(call objects,host,$(call sources,web))
$(BUILD)/bin/picket-web: private LIBRARIES := -levent_extra -levent_core
$(BUILD)/bin/picket-alerts: $(call objects,host,$(call sources,alerts))
$(BUILD)/bin/picket-alerts: private LIBRARIES := -lcurl

$(PROGRAMS): $(ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(LINKED)

$(ARCHIVE): $(call objects,host,$(LIBRARY))
$(BUILD)/%/picket.a:
	@rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/sysroot:
	@scripts/install-packages --check cross
	@mkdir -p $(@D)
	root=$$(tests/guest/fetch-userland $(ARCH) --libraries) && ln -sfn "$$root" $@

$(BUILD)/host/%.o: %.c | $(SYSROOT)
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) $(CPPFLAGS) $(CFLAGS) -Wa,-I$(BUILD) -MMD -MP -c -o $@ $<

$(BUILD)/lto/%.o: %.c | $(SYSROOT)
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) $(CPPFLAGS) $(CFLAGS) $(LTO) -MMD -MP -c -o $@ $<

$(BUILD)/bpf/%.o: %.c | $(SYSROOT)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/picket.bpf.o: $(call objects,bpf,$(BPF_SOURCES))
	$(BPFTOOL) gen object $@ $^

$(call embedders,user/kernel/programs.o): $(BUILD)/picket.bpf.o
$(call embedders,user/policy/profiles.o): $(wildcard policy/*.json policy/profiles/*.json)
$(call embedders,user/event/secret_arguments.o): policy/secret-arguments.json
$(call embedders,user/policy/compile_internal.o): policy/internal-commands.json
$(call embedders,user/policy/syntax.o): policy/program-options.json
$(BUILD)/host/user/web/page.o: $(BUILD)/chart.min.js $(wildcard dashboards/page/*)

$(BUILD)/chart.min.js: $(wildcard $(CHART_JS))
	@test -f '$(CHART_JS)' || { echo 'Chart.js 3 is missing: install libjs-chart.js, or set CHART_JS' >&2; exit 1; }
	install -D -m 644 '$(CHART_JS)' $@

$(MANUAL): FORM := man
$(COMPLETION): FORM := bash
$(MANUAL) $(COMPLETION): $(BUILD)/bin/picket
	@mkdir -p $(@D)
	$(RUN_BUILT) $< help --$(FORM) >$@

reference: $(BUILD)/bin/picket
	{ sed '/^## Reference$$/q' docs/commands.md && $(RUN_BUILT) $< help --markdown; } >$(BUILD)/commands.md
	cp $(BUILD)/commands.md docs/commands.md

SHARE = $(DESTDIR)$(PREFIX)/share
UNITS = $(DESTDIR)$(PREFIX)/lib/systemd/system

SETUID_PROGRAMS = $(filter %/picket-launch,$(PROGRAMS))

install: all
	install -D -m 755 -t '$(DESTDIR)$(PREFIX)/bin' $(filter-out $(SETUID_PROGRAMS),$(PROGRAMS))
	$(if $(SETUID_PROGRAMS),install -m 4755 -t '$(DESTDIR)$(PREFIX)/bin' $(SETUID_PROGRAMS))
	install -D -m 644 -t '$(SHARE)/man/man1' $(MANUAL)
	install -D -m 644 $(COMPLETION) '$(SHARE)/bash-completion/completions/picket'
	install -D -m 644 -t '$(SHARE)/picket' policy/policy.schema.json
	install -D -m 644 -t '$(SHARE)/picket/examples' $(EXAMPLES)
	install -D -m 644 -t '$(UNITS)' packaging/systemd/picketd.service
	install -D -m 644 -t '$(SHARE)/picket/systemd' packaging/systemd/confine.conf
	install -D -m 644 -t '$(SHARE)/picket/oci' packaging/oci/picket.json

uninstall:
	rm -f '$(UNITS)/picketd.service'
	rm -f $(PROGRAMS:$(BUILD)/%='$(DESTDIR)$(PREFIX)/%')
	rm -f '$(SHARE)/man/man1/picket.1' '$(SHARE)/bash-completion/completions/picket'
	rm -rf '$(SHARE)/picket'

clean:
	rm -rf $(BUILD)

-include tests/tests.mk $(wildcard tests/*/*.mk)
# A nested tree, such as the last release's, gives the same objects other prerequisites.
-include $(shell find $(BUILD) -mindepth 1 -name build -prune -o -type f -name '*.d' -print 2>/dev/null)
