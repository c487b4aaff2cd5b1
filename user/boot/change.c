#include "boot/change.h"

#include <signal.h>

int boot_change_plan(struct boot_change *change)
{
    // GRUB's tools are often installed where something else boots, so the sure signs come first.
    static int (*const planners[])(struct boot_change *) = {manual_plan_known, grubby_plan, grub_plan,
                                                            manual_plan_other};
    int result = 0;
    for (size_t index = 0; result == 0 && index < ARRAY_LENGTH(planners); index++)
        result = planners[index](change);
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

void boot_change_free(struct boot_change *change)
{
    free(change->argument);
    free(change->setting);
    strings_free(&change->steps);
    strings_free(&change->undo);
    strings_free(&change->command);
    strings_free(&change->undo_command);
}
