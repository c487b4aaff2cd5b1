#include "daemon/react/response.h"

#include "base/error.h"
#include "base/files.h"
#include "daemon/react/lifecycle.h"
#include "daemon/react/watchdog.h"
#include "daemon/record/journal.h"
#include "daemon/state/registry.h"
#include "event/vocabulary.h"
#include "host/cgroup.h"
#include "host/process.h"

static void on_turn(evutil_socket_t descriptor, short what, void *context)
{
    each_sandbox(sandbox)
        response_carry_out(sandbox);
    journal_flush();
}

void response_begin(struct sandbox *sandbox, enum pk_response response)
{
    if (response > PK_RESPONSE_ALERT)
        __atomic_fetch_or(&sandbox->shared->tripped, PK_TRIPPED_BY(response), __ATOMIC_SEQ_CST);
    response_schedule();
}

void response_schedule(void)
{
    static struct event *turn;
    if (!turn)
        turn = must(evtimer_new(picketd.loop, on_turn, NULL));
    event_active(turn, EV_TIMEOUT, 0);
}

bool response_is_kill(const struct sandbox *sandbox)
{
    return (sandbox->shared->tripped & PK_TRIPPED_BY(PK_RESPONSE_KILL)) ||
           (sandbox->shared->tripped && process_is_in_vm());
}

// An attached cgroup that is killed stays closed: whoever manages it may put new processes in.
void response_carry_out(struct sandbox *sandbox)
{
    if (!sandbox->shared->tripped || sandbox->is_ending)
        return;
    bool kills = response_is_kill(sandbox);
    if (kills && !sandbox->is_attached) {
        lifecycle_end(sandbox, "tripwire");
        return;
    }
    const char *done = response_name(kills ? PK_RESPONSE_KILL : PK_RESPONSE_FREEZE);
    if (json_is_true(sandbox->record, done))
        return;
    AUTO_CLOSE int cgroup = registry_open_cgroup(sandbox);
    if (cgroup < 0)
        return;
    if (sandbox->response_logged != done)
        journal_announce(sandbox, "sandbox", done, json_object());
    sandbox->response_logged = done;
    if ((kills ? cgroup_kill(cgroup) : file_write(cgroup, "cgroup.freeze", "1")) < 0)
        return;
    json_set_bool(sandbox->record, done, true);
    registry_save(sandbox);
}

// The record may say so alone, if the last daemon was killed in here.
void response_lift(struct sandbox *sandbox)
{
    const char *freeze = response_name(PK_RESPONSE_FREEZE), *kill = response_name(PK_RESPONSE_KILL);
    if (!__atomic_exchange_n(&sandbox->shared->tripped, 0, __ATOMIC_SEQ_CST) &&
        !json_is_true(sandbox->record, freeze) && !json_is_true(sandbox->record, kill))
        return;
    AUTO_CLOSE int cgroup = registry_open_cgroup(sandbox);
    if (cgroup >= 0)
        file_write(cgroup, "cgroup.freeze", "0");
    sandbox->response_logged = NULL;
    sandbox->is_suspect = false;
    json_set_bool(sandbox->record, freeze, false);
    json_set_bool(sandbox->record, kill, false);
    registry_save(sandbox);
}

int request_thaw(struct request *request)
{
    journal_drain();
    struct sandbox *sandbox = registry_requested(request);
    if (!sandbox)
        return -ENOENT;
    if (!sandbox->shared->tripped)
        return fail(EINVAL, "sandbox %s is not frozen", sandbox->id);
    if (sandbox->is_ending || (response_is_kill(sandbox) && !sandbox->is_attached))
        return fail(ESRCH, "sandbox %s is ending", sandbox->id);
    TRY(watchdog_check());
    journal_harvest(sandbox);
    cJSON *members = json_object();
    json_set_count(members, "byUid", request->peer.uid);
    TRY(journal_commit(sandbox, "sandbox", "thaw", members));
    response_lift(sandbox);
    json_set_string(request->reply.body, "id", sandbox->id);
    return 0;
}
