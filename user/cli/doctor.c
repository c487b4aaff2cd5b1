#include <sys/utsname.h>

#include "base/error.h"
#include "base/terminal.h"
#include "base/text.h"
#include "cli/command.h"
#include "control/client.h"
#include "launch/launch.h"

#define FIX_MARKER ". Fix: "

// Either way, a canary is really refused before this succeeds.
static int examine(cJSON *findings)
{
    bool is_up = client_daemon_is_up();
    json_set_bool(findings, "daemon", is_up);
    AUTO_MESSAGE struct message reply = {0};
    TRY(is_up ? client_ask("status", NULL, &reply) : client_run_daemon("--check"));
    json_copy_member(findings, reply.body, "hooks");
    return mounts_try_namespaces();
}

static int doctor(const struct invocation *invocation)
{
    struct utsname names;
    uname(&names);
    AUTO_JSON cJSON *findings = json_object();
    json_set_string(findings, "kernel", names.release);
    bool can_enforce = examine(findings) == 0;
    json_set_bool(findings, "canEnforce", can_enforce);
    AUTO_FREE char *cause = can_enforce ? NULL : copy_string(error_message());
    char *fix = cause ? strstr(cause, FIX_MARKER) : NULL;
    if (fix) {
        *fix = '\0';
        fix += strlen(FIX_MARKER);
    }
    json_set_string(findings, "cause", cause);
    json_set_string(findings, "fix", fix);

    if (has_flag(invocation, "json")) {
        json_print(findings);
        return !can_enforce;
    }
    print_line(stdout, "kernel  %s", names.release);
    print_line(stdout, "daemon  %s", json_is_true(findings, "daemon") ? "running" : "not running");
    fputs("result  ", stdout);
    print_styled(stdout, can_enforce ? STYLE_GREEN : STYLE_RED,
                 can_enforce ? "can enforce" : "cannot enforce");
    print_line(stdout, ": %s", can_enforce ? "a canary was refused" : cause);
    if (fix)
        print_line(stdout, "fix     %s", fix);
    return !can_enforce;
}

const struct command command_doctor = {
    .name = "doctor",
    .operands = "",
    .summary = "Say whether this host can enforce, and the fix if it cannot",
    .about = "Exits with 0 only after the kernel has really refused a canary. With no daemon running, root "
             "tests a private copy of the programs, which leaves nothing behind.",
    .flags = FLAGS(JSON_FLAG),
    .examples = EXAMPLES("sudo picket doctor", "picket doctor --json"),
    .run = doctor,
};
