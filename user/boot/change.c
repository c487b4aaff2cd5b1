#include "boot/change.h"

#include <signal.h>

int boot_change_plan(struct boot_change *change)
{
    // GRUB's tools are often installed where something else boots, so the sure signs come first.
    int result = manual_plan_known(change) ?: grubby_plan(change) ?: grub_plan(change) ?: manual_plan_other(change);
    return result < 0 ? result : 0;
}

int boot_change_make(const struct boot_change *change)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    int result = change->make(change);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return result;
}
