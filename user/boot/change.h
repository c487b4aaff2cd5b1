// The change to a host's boot settings that adds "bpf" to its LSM list. A process plans one, and keeps it.
#pragma once

#include "base/buffer.h"

struct boot_change {
    const char *loader;
    char *argument;      // lsm=LIST
    strings steps, undo; // In words, a line each. No steps means that the next boot has it already.
    // NULL if the steps are for a person to take. On failure, it leaves the settings as they were.
    int (*make)(const struct boot_change *change);

    // For `make`.
    strings command, undo_command; // Each ends with NULL.
    const char *settings_file, *generated_file;
    char *setting;
};

// change.c. Finds the boot loader, and changes nothing.
int boot_change_plan(struct boot_change *change);
// A signal that comes meanwhile waits until the change is whole or taken back.
int boot_change_make(const struct boot_change *change);

// Each returns 1 if this host boots that way and `change` is filled in, 0 if not, or a negative errno.
int manual_plan_known(struct boot_change *change);
int grubby_plan(struct boot_change *change);
int grub_plan(struct boot_change *change);
int manual_plan_other(struct boot_change *change);
