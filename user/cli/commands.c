#include "cli/command.h"

// Each is defined in the file of its name, or beside a close relative.
// clang-format off
#define EACH_COMMAND(apply) \
    apply(run) \
    apply(attach) \
    apply(detach) \
    apply(doctor) \
    apply(init) \
    apply(check) \
    apply(explain) \
    apply(report) \
    apply(replay) \
    apply(suggest) \
    apply(ps) \
    apply(stop) \
    apply(thaw) \
    apply(reload) \
    apply(why) \
    apply(allow) \
    apply(approvals) \
    apply(approve) \
    apply(reject) \
    apply(events) \
    apply(dashboard) \
    apply(metrics) \
    apply(verify) \
    apply(help)
// clang-format on

#define DECLARE(name) extern const struct command command_##name;
#define LIST(name) &command_##name,

EACH_COMMAND(DECLARE)

const struct command *const commands[] = {EACH_COMMAND(LIST) NULL};
