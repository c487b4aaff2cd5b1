# picket-launch is installed setuid root, so it links the C library and nothing else.

PROGRAMS += $(BUILD)/bin/picket-launch

$(BUILD)/bin/picket-launch: $(call objects,host,$(call sources,launch/helper) user/host/process.c user/host/mount_table.c \
	$(addprefix user/base/,buffer.c error.c files.c format.c memory.c text.c))
