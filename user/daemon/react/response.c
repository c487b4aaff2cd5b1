#include "daemon/react/response.h"

#include "base/files.h"
#include "daemon/react/lifecycle.h"
#include "daemon/record/notes.h"
#include "daemon/state/registry.h"
#include "host/cgroup.h"

// An attached cgroup that is killed stays closed: whoever manages it may put new processes in.
static void carry_out(struct sandbox *sandbox)
{
    if (!sandbox->shared->tripped || sandbox->is_ending)
        return;
    bool kills = sandbox_is_killed(sandbox);
    if (kills && !sandbox->saved.is_attached) {
        lifecycle_end(sandbox, END_TRIPWIRE);
        return;
    }
    enum pk_response response = kills ? PK_RESPONSE_KILL : PK_RESPONSE_FREEZE;
    bool *is_done = kills ? &sandbox->saved.was_killed : &sandbox->saved.was_frozen;
    if (*is_done)
        return;
    AUTO_CLOSE int cgroup = registry_open_cgroup(sandbox);
    if (cgroup < 0)
        return;
    if (sandbox->response_logged != response)
        note_announce(sandbox, kills ? NOTE_KILL : NOTE_FREEZE, json_object());
    sandbox->response_logged = response;
    if ((kills ? cgroup_kill(cgroup) : file_write(cgroup, "cgroup.freeze", "1")) < 0)
        return;
    *is_done = true;
    registry_save(sandbox);
}

static void on_turn(evutil_socket_t descriptor, short what, void *context)
{
    each_sandbox(sandbox)
        carry_out(sandbox);
    journal_flush();
}

void response_schedule(void)
{
    static struct event *turn;
    if (!turn)
        turn = must(evtimer_new(picketd.loop, on_turn, NULL));
    event_active(turn, EV_TIMEOUT, 0);
}
