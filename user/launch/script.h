// What picket-launch is to do. control/launch_protocol.h lists the steps.
#pragma once

#include "base/buffer.h"
#include "control/launch_protocol.h"
#include "launch/identity.h"

#define NO_SLOT "-"

struct script {
    strings steps;     // Taken with privileges,
    struct buffer job; // and then without.
    strings slots;
    const char *forgoes_rights; // If set, why picket-launch is to use a user namespace whatever it could get.
    bool ignores_children;      // The command starts with SIGCHLD ignored.
};

#define AUTO_SCRIPT CLEANUP(script_free)

#define script_step(script, ...) script_add_step(script, (const char *[]){__VA_ARGS__, NULL})
#define script_job(script, ...) script_add_job(script, (const char *[]){__VA_ARGS__, NULL})
void script_add_step(struct script *script, const char *const *words);
void script_add_job(struct script *script, const char *const *words);
// The name of the next slot that a step fills. The script owns it.
const char *script_next_slot(struct script *script);
// Adds "open" or "hold", and returns the slot.
const char *script_open(struct script *script, const char *step, const char *path);
// Ends the job. Both lists end with NULL.
void script_exec(struct script *script, const char *file, char *const *argv, char *const *environment);
// In a child: hands the process over to picket-launch, which answers on the channel, as does a failure here.
_Noreturn void script_run(const struct script *script, const struct identity *user, int channel);
// Starts picket-launch in a new child, and returns its id. No signal handler may run meanwhile.
pid_t script_start(const struct script *script, const struct identity *user, int *channel);
// Returns the status in the next report, with its cause as the error message. `silence` if none comes.
int script_hear(int channel, int silence, bool *has_user_namespace);
// Why picket-launch will not get the rights to do without a user namespace. NULL if it should.
const char *script_obstacle(void);
void script_free(struct script *script);
