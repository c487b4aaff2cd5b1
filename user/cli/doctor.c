#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/error.h"
#include "base/locations.h"
#include "base/terminal.h"
#include "base/text.h"
#include "boot/change.h"
#include "boot/running.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "control/client.h"
#include "host/lsm_list.h"
#include "launch/launch.h"
#include "log/segments.h"
#include "vm/kernel.h"

#define FIX_MARKER ". Fix: "
#define STATUS_NOT_FIXED 1

static void print_lines(const char *heading, const strings *lines)
{
    for (size_t index = 0; index < lines->count; index++)
        print_line(stdout, "%-8s%s", index ? "" : heading, lines->items[index]);
}

static int doctor_fix(const struct invocation *invocation)
{
    TRY(client_require_outside());
    TRY(running_check_bpf_lsm());
    if (running_lists_bpf()) {
        puts("\"bpf\" is in this kernel's LSM list already, so there is nothing to change; `picket doctor` "
             "checks the rest");
        return 0;
    }
    static struct boot_change change;
    TRY(boot_change_plan(&change));
    print_line(stdout, "loader  %s", change.loader);
    print_line(stdout, "setting %s", change.argument);
    print_lines(change.make ? "change" : "steps", &change.steps);
    print_lines("undo", &change.undo);
    // Any other problem that a reboot would not fix. Only root can check.
    if (geteuid() == 0 && client_run_daemon("--check") < 0 && !strstr(error_message(), LSM_FIX_COMMAND))
        print_line(stdout, "also    %s", error_message());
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
    TRY(flag_confirm(invocation, "Make this change?"));
    TRY(boot_change_make(&change));
    puts("result  changed: reboot, and run `sudo picket doctor`. Until then, `picket run --vm` needs no "
         "BPF-LSM");
    return 0;
}

static const char tiers[] =
    "\nWhich isolation to choose:\n"
    "  host       picket run        everyday work; the quickest, but the agent shares this kernel\n"
    "  container  picket attach     work that has an image already; it shares this kernel too\n"
    "  gVisor     not with picket   hooks on the host cannot see into its workloads, so no policy applies\n"
    "  VM         picket run --vm   code that may attack the kernel, or a host without BPF-LSM\n";

// Sets "cause" and "fix" from the error message.
static void note_failure(cJSON *findings)
{
    AUTO_FREE char *cause = copy_string(error_message());
    char *fix = strstr(cause, FIX_MARKER);
    if (fix)
        *fix = '\0';
    json_set_string(findings, "cause", cause);
    json_set_string(findings, "fix", fix ? fix + strlen(FIX_MARKER) : NULL);
}

// With no daemon to ask, the log's directory still shows that records were lost, or would be.
static void examine_log(const cJSON *status, cJSON *findings)
{
    AUTO_FREE char *problem = json_raw_string(status, "logProblem");
    struct statvfs disk;
    if (problem)
        error_set("%s", problem);
    else if (access(LOG_DIRECTORY "/" INCOMPLETE_FILE, F_OK) == 0 && !client_daemon_is_up())
        error_set("the last daemon could not write the log. Fix: make room for " LOG_DIRECTORY
                  ", and start the daemon");
    else if (statvfs(LOG_DIRECTORY, &disk) == 0 && disk.f_blocks &&
             (!disk.f_bfree || (disk.f_flag & ST_RDONLY)))
        error_set("the disk of " LOG_DIRECTORY
                  " is full or read-only. Fix: make room on that disk, or repair it");
    else
        return;
    note_failure(findings);
}

// With or without a daemon, this succeeds only if the kernel denies a canary.
static int examine(cJSON *findings)
{
    bool is_up = client_daemon_is_up();
    json_set_bool(findings, "daemon", is_up);
    AUTO_MESSAGE struct message reply = {0};
    TRY(is_up ? client_ask("status", NULL, &reply) : client_run_daemon("--check"));
    json_copy_member(findings, reply.body, "hooks");
    examine_log(reply.body, json_section(findings, "log"));
    return mounts_try_namespaces();
}

static void examine_vm(cJSON *findings)
{
    AUTO_FREE char *summary = NULL;
    bool can_run = guest_kernel_examine(&summary) == 0;
    json_set_bool(findings, "canRun", can_run);
    json_set_string(findings, "outlook", summary);
    if (!can_run)
        note_failure(findings);
}

static void print_result(const char *heading, const cJSON *findings, const char *verdict, const char *if_well)
{
    const char *cause = json_string(findings, "cause", NULL), *fix = json_string(findings, "fix", NULL);
    AUTO_FREE char *reason = text_unescaped(cause ? cause : if_well);
    printf("%-8s", heading);
    print_styled(stdout, cause ? STYLE_RED : STYLE_GREEN, "%s %s", cause ? "cannot" : "can", verdict);
    print_line(stdout, ": %s", reason);
    if (fix)
        print_line(stdout, "%s %s", findings->string ? "        fix:" : "fix    ", fix);
}

static void print_findings(const cJSON *findings)
{
    const cJSON *vm = json_member(findings, "vm");
    print_line(stdout, "kernel  %s", json_string(findings, "kernel", ""));
    print_line(stdout, "daemon  %s", json_is_true(findings, "daemon") ? "running" : "not running");
    print_result("result", findings, "enforce", "a canary was refused");
    if (!json_is_true(findings, "canEnforce"))
        puts("or      use `picket run --vm`, which needs neither root nor BPF-LSM");
    if (json_member(json_member(findings, "log"), "cause"))
        print_result("log", json_member(findings, "log"), "record", "");
    print_result("--vm", vm, "start", json_string(vm, "outlook", ""));
    fputs(tiers, stdout);
}

static int doctor(const struct invocation *invocation)
{
    if (has_flag(invocation, "fix") && has_flag(invocation, "json"))
        return fail(EINVAL, "--fix and --json do not go together");
    if (has_flag(invocation, "fix"))
        return doctor_fix(invocation);
    struct utsname names;
    uname(&names);
    AUTO_JSON cJSON *findings = json_object();
    json_set_string(findings, "kernel", names.release);
    bool can_enforce = examine(findings) == 0;
    json_set_bool(findings, "canEnforce", can_enforce);
    if (!can_enforce)
        note_failure(findings);
    examine_vm(json_section(findings, "vm"));
    if (has_flag(invocation, "json"))
        json_print(findings);
    else
        print_findings(findings);
    return !can_enforce || json_member(json_member(findings, "log"), "cause");
}

const struct command command_doctor = {
    .name = "doctor",
    .operands = "",
    .summary = "Check that this host can enforce, and show the fix if not",
    .about = "Exits with 0 only if the kernel denies a canary (a test action) and the log can be written. If "
             "no daemon is running, root tests a temporary copy of the BPF programs.\nIt also checks the "
             "requirements of `run --vm`, without booting a guest, and compares the kinds of "
             "isolation.\n--fix shows the boot setting that adds \"bpf\" to this host's LSM list, and how to "
             "undo it. With GRUB or grubby it makes the change after you confirm; otherwise it prints the "
             "steps. It exits with 0 if at most a reboot remains.",
    .flags = FLAGS({"fix", NULL, "enable BPF-LSM from the next boot"},
                   {"yes", NULL, "with --fix: do not ask for confirmation", .needs = "fix"}, JSON_FLAG),
    .examples = EXAMPLES("sudo picket doctor", "sudo picket doctor --fix", "picket doctor --json"),
    .run = doctor,
};
