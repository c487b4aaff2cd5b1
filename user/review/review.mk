# picket-review, which the daemon starts for each call that the kernel holds.
PROGRAMS += $(BUILD)/bin/picket-review

$(BUILD)/bin/picket-review: $(call objects,host,$(call sources,review))
$(BUILD)/bin/picket-review: private LIBRARIES := -lbpf
