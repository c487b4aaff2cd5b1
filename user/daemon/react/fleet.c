#include "daemon/react/fleet.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "bundle/subscriber.h"
#include "control/link.h"
#include "daemon/react/helper.h"
#include "daemon/react/metrics.h"
#include "daemon/react/rollout.h"
#include "daemon/react/watchdog.h"
#include "daemon/record/notes.h"
#include "daemon/record/ring.h"
#include "log/outbox.h"

// Stands for a sandbox in the records about bundles.
#define FLEET_ID "fleet"
#define CURSOR_FILE FLEET_DIRECTORY "/cursor"

static void log_acceptance(const cJSON *state)
{
    cJSON *members = json_copy(state);
    cJSON_DeleteItemFromObjectCaseSensitive(members, "v");
    note_add(FLEET_ID, 0, NOTE_ACCEPT, members);
    journal_flush();
}

static struct subscriber subscriber = {&picketd.settings.fleet, FLEET_DIRECTORY, ring_drain, log_acceptance};

static void log_refusal(void)
{
    cJSON *members = json_object();
    json_set_string(members, "reason", subscriber.refusal);
    json_set_string(members, "sha256", subscriber.refused_hash);
    note_add(FLEET_ID, 0, NOTE_REFUSE, members);
    say("the fleet's bundle was refused, and the last good one stays: %s", subscriber.refusal);
}

static cJSON *take_bundle(const struct buffer *bundle)
{
    enum offer_outcome outcome = subscriber_offer(&subscriber, buffer_text(bundle), bundle->length);
    if (outcome == OFFER_TAKEN)
        rollout_begin();
    else if (outcome == OFFER_REFUSED)
        log_refusal();
    journal_flush();
    return subscriber_answer(outcome);
}

static cJSON *describe_host_status(void)
{
    cJSON *status = subscriber_describe(&subscriber);
    if (watchdog_check() < 0 || watchdog_prove() < 0)
        json_set_string(status, "unproven", error_message());
    if (watchdog_proven_ns())
        json_set_count(status, "provenAgoMs",
                       (long long)((clock_since_boot() - watchdog_proven_ns()) / NS_PER_MS));
    json_set_bool(status, "localCeiling", access(CEILING_FILE, F_OK) == 0);
    metrics_describe_losses(status);
    rollout_describe(status);
    return status;
}

static int on_request(int channel)
{
    AUTO_MESSAGE struct message request = {0};
    int received = link_receive(channel, &request, MSG_DONTWAIT);
    if (received < 0)
        return received == -EAGAIN ? 0 : received;
    bool is_offer = text_equal(json_string(request.body, "op", ""), "bundle");
    AUTO_MESSAGE struct message reply = {is_offer ? take_bundle(&request.payload) : describe_host_status()};
    return link_send(channel, &reply, MSG_DONTWAIT);
}

static int on_log_request(int channel)
{
    return outbox_serve(channel, &picketd.log, CURSOR_FILE);
}

static void on_start(void);

static struct helper helper = {"picket-fleet", on_start, .serve = on_request, .serve_second = on_log_request};

static void on_start(void)
{
    AUTO_JSON cJSON *settings = subscriber_describe(&subscriber);
    link_send(event_get_fd(helper.channel), &(struct message){settings, subscriber.credentials},
              MSG_DONTWAIT);
}

int fleet_prepare(void)
{
    return subscriber.settings->credentials ? subscriber_open(&subscriber) : 0;
}

// A host that has left its fleet, or cannot reach it, still holds its last bundle.
int fleet_start(void)
{
    rollout_begin();
    if (!subscriber.name)
        return 0;
    TRY(directory_make(FLEET_DIRECTORY, 0755));
    // Users' commands read the ceiling, to answer as the kernel would. All else in there is root's alone.
    if (chmod(STATE_DIRECTORY, 0711) < 0)
        return fail_errno("cannot open " FLEET_DIRECTORY " to users");
    return helper_start(&helper);
}
