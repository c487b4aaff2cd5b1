# `doctor --fix`. The daemon only reads the LSM list.
PICKET += $(call sources,boot)
PICKETD += user/boot/lsm_list.c user/boot/command_line.c
