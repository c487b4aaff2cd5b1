#include "cli/command.h"

// Each is defined in the file of its name, or beside a close relative.
// clang-format off
#define EACH_COMMAND(each) \
    each(run) \
    each(attach) \
    each(detach) \
    each(doctor) \
    each(init) \
    each(check) \
    each(explain) \
    each(report) \
    each(replay) \
    each(suggest) \
    each(ps) \
    each(stop) \
    each(thaw) \
    each(reload) \
    each(why) \
    each(allow) \
    each(approvals) \
    each(approve) \
    each(reject) \
    each(events) \
    each(dashboard) \
    each(metrics) \
    each(verify) \
    each(changes) \
    each(apply) \
    each(discard) \
    each(probe) \
    each(trial) \
    each(hook) \
    each(fleet) \
    each(help)
// clang-format on

#define DECLARE(name) extern const struct command command_##name;
#define LIST(name) &command_##name,

EACH_COMMAND(DECLARE)

const struct command *const commands[] = {EACH_COMMAND(LIST) NULL};
