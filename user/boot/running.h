// What the running kernel was built and booted with.
#pragma once

#include <stdbool.h>

// Fails, with the fix, if no boot argument can give it BPF-LSM.
int running_check_bpf_lsm(void);
bool running_lists_bpf(void);
bool running_is_wsl(void);
// What its command line gives NAME=, or NULL. Returns a string to free.
char *running_setting(const char *name);
// Makes the lsm= argument that keeps this host's modules, in their order, and adds "bpf". `next_boot` is the
// command line that the boot loader is set to give, or "". `argument` is to be freed.
int running_make_argument(const char *next_boot, char **argument);
