#include "cli/command.h"

// Each is defined in the file of its name, or beside a close relative.
// clang-format off
#define EACH_GROUP(group, each) \
    group("Every day", each(run) each(why) each(allow) each(approvals) each(changes) each(undo)) \
    group("Answering and taking back", each(approve) each(reject) each(revoke) each(apply) each(discard)) \
    group("Writing a policy", each(init) each(trust) each(check) each(explain) each(suggest)) \
    group("Live sandboxes", each(ps) each(stop) each(thaw) each(reload)) \
    group("What happened", each(events) each(report) each(replay) each(dashboard) each(metrics) each(verify)) \
    group("Testing a policy or an agent", each(probe) each(trial) each(hook)) \
    group("Hosts and fleets", each(doctor) each(attach) each(detach) each(fleet) each(help))
// clang-format on

#define DECLARE(name) extern const struct command command_##name;
#define LIST(name) &command_##name,
#define MEMBERS(task, ...) __VA_ARGS__
#define GROUP(task, ...) {task, (const struct command *const[]){__VA_ARGS__ NULL}},

EACH_GROUP(MEMBERS, DECLARE)

const struct command *const commands[] = {EACH_GROUP(MEMBERS, LIST) NULL};
const struct command_group command_groups[] = {EACH_GROUP(GROUP, LIST){0}};
