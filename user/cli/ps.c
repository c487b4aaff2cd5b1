#include <pwd.h>

#include "base/error.h"
#include "base/terminal.h"
#include "cli/command.h"
#include "control/client.h"

#define SHOWN_COMMAND_BYTES 60

static void add_row(strings *cells, const cJSON *sandbox)
{
    long long uid = json_count(sandbox, "uid", 0);
    const struct passwd *user = getpwuid((uid_t)uid);
    AUTO_FREE char *command = json_command_line(sandbox, "command");
    strings_add(cells, json_string(sandbox, "id", ""));
    strings_add(cells, json_string(sandbox, "name", "-"));
    strings_add(cells, json_string(sandbox, "state", ""));
    strings_keep(cells, user ? copy_string(user->pw_name) : format_string("%lld", uid));
    strings_format(cells, "%lld", json_count(sandbox, "processes", 0));
    strings_format(cells, "%lld", json_count(sandbox, "denials", 0));
    strings_add(cells, json_string(sandbox, "workspace", ""));
    strings_format(cells, "%.*s", SHOWN_COMMAND_BYTES,
                   *command ? command : json_string(sandbox, "cgroup", ""));
}

static int ps(const struct invocation *invocation)
{
    AUTO_MESSAGE struct message reply = {0};
    TRY(client_ask("list", NULL, &reply));
    const cJSON *sandboxes = json_member(reply.body, "sandboxes");
    if (has_flag(invocation, "json")) {
        json_print(sandboxes);
        return 0;
    }
    AUTO_STRINGS strings cells = {0};
    json_each(sandbox, sandboxes)
        add_row(&cells, sandbox);
    print_table(STRINGS("ID", "NAME", "STATE", "USER", "PROCESSES", "DENIALS", "WORKSPACE", "COMMAND"),
                &cells);
    return 0;
}

const struct command command_ps = {
    .name = "ps",
    .operands = "",
    .summary = "List live sandboxes",
    .about = "Lists your sandboxes, or for root all of them. The state is \"enforcing\" or \"audit\" only if "
             "the kernel has just denied a canary. Otherwise it is \"unproven\", \"frozen\", \"killed\", "
             "\"expired\" or \"ending\".",
    .flags = FLAGS(JSON_FLAG),
    .examples = EXAMPLES("picket ps", "picket ps --json | jq -r '.[].id'"),
    .run = ps,
};
