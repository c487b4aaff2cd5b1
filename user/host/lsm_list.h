// The kernel's list of security modules: names with commas between them.
#pragma once

#include <stdbool.h>

#define LSM_FIX_COMMAND "sudo picket doctor --fix"
#define LSM_NOT_BUILT_IN                                                                                     \
    "this kernel has no BPF-LSM hooks, or no BTF to find them by, and no boot argument adds them. Fix: "     \
    "boot one built with CONFIG_BPF_LSM=y and CONFIG_DEBUG_INFO_BTF=y"

bool lsm_list_has(const char *list, const char *name);
// Whether a kernel command line has an lsm= that counts, with "bpf" in it.
bool lsm_list_is_set_with_bpf(const char *command_line);
// NULL where securityfs is not mounted. Returns a string to free.
char *lsm_list_read_active(void);
