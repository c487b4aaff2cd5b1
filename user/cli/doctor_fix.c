#include "cli/doctor_fix.h"

#include <unistd.h>

#include "base/error.h"
#include "base/terminal.h"
#include "boot/change.h"
#include "boot/running.h"
#include "control/client.h"
#include "host/lsm_list.h"

#define STATUS_NOT_FIXED 1

static void print_lines(const char *heading, const strings *lines)
{
    for (size_t index = 0; index < lines->count; index++)
        print_line(stdout, "%-8s%s", index ? "" : heading, lines->items[index]);
}

// Reports any other problem that a reboot would not fix. Only root can check.
static void print_other_obstacle(void)
{
    if (geteuid() == 0 && client_run_daemon("--check") < 0 && !strstr(error_message(), LSM_FIX_COMMAND))
        print_line(stdout, "also    %s", error_message());
}

static int confirm(void)
{
    if (!isatty(STDIN_FILENO))
        return fail(ECANCELED, "nothing was changed, as there is no terminal to ask on; add --yes");
    fputs("Make this change? [y/N] ", stderr);
    char line[64] = "", *rest;
    const char *answer = fgets(line, sizeof line, stdin) ? strtok_r(line, " \t\r\n", &rest) : NULL;
    if (answer && (strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0))
        return 0;
    return fail(ECANCELED, "nothing was changed");
}

int doctor_fix(bool is_confirmed)
{
    TRY(client_require_outside());
    TRY(running_check_bpf_lsm());
    if (running_lists_bpf()) {
        puts("\"bpf\" is in this kernel's LSM list already, so there is nothing to change; `picket doctor` "
             "checks the rest");
        return 0;
    }
    AUTO_BOOT_CHANGE struct boot_change change = {0};
    TRY(boot_change_plan(&change));
    print_line(stdout, "loader  %s", change.loader);
    print_line(stdout, "setting %s", change.argument);
    print_lines(change.make ? "change" : "steps", &change.steps);
    print_lines("undo", &change.undo);
    print_other_obstacle();
    fflush(stdout);
    if (!change.make) {
        puts(
            "result  nothing was changed: take these steps, start Linux again, and run `sudo picket doctor`");
        return STATUS_NOT_FIXED;
    }
    if (!change.steps.count) {
        puts("result  it is set already, so reboot. If you have, this host takes its arguments from "
             "elsewhere: "
             "see /proc/cmdline");
        return 0;
    }
    TRY(is_confirmed ? 0 : confirm());
    TRY(boot_change_make(&change));
    puts("result  changed: reboot, and run `sudo picket doctor`. Until then, `picket run --vm` needs no "
         "BPF-LSM");
    return 0;
}
