# picket-launch is installed setuid root, so it links the C library and nothing else.

PROGRAMS += $(BUILD)/bin/picket-launch

$(BUILD)/bin/picket-launch: $(call objects,host,$(call sources,launch/helper))
$(BUILD)/bin/picket-launch: private LINKED = $(filter %.o,$^) $(filter %.a,$^) -Wl,--gc-sections
