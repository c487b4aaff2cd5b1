# `run --vm`. The guest's first program is installed beside picket, and the scripts are built in.

PROGRAMS += $(BUILD)/bin/picket-vm-init

$(call embedders,user/vm/kernel.o): user/vm/fetch-kernel user/vm/host-kernel
$(BUILD)/bin/picket-vm-init: $(call objects,host,$(call sources,vm/inside))
