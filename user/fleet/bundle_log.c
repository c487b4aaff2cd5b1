#include "fleet/bundle_log.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "fleet/names.h"
#include "fleet/scan.h"

struct bundle_log bundle_log;

char *bundle_log_default_key(void)
{
    const char *home = getenv("HOME");
    return path_join(home ? home : "/", FLEET_KEY_IN_HOME);
}

static int load_keys(const struct fleet_args *args, bool signs)
{
    const char *path;
    for (size_t index = 0; (path = args_value_at(args, "trust", index)); index++)
        TRY(public_keys_load(path, &bundle_log.trusted));
    for (size_t index = 0; (path = args_value_at(args, "key", index)); index++)
        TRY(key_load(path, &bundle_log.keys));
    AUTO_FREE char *usual = bundle_log_default_key();
    if (!bundle_log.keys.count && (signs || !bundle_log.trusted.count))
        TRY(key_load(usual, &bundle_log.keys));
    vector_each(key, &bundle_log.keys)
        vector_push(&bundle_log.trusted, key->public_part);
    return 0;
}

static void take_entry(natsMsg *message)
{
    struct bundle_log_entry entry = {0};
    if (*nats_message_header(message, "KV-Operation"))
        entry.fault = copy_string("the bundle has been deleted");
    else if (bundle_read(natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message),
                         &bundle_log.trusted, &entry.bundle) < 0)
        entry.fault = copy_string(error_message());
    vector_push(&bundle_log.entries, entry);
}

int bundle_log_read(void)
{
    AUTO_SCAN struct scan scan = {BUCKET_STREAM(POLICY_BUCKET), BUNDLE_SUBJECT, .watched = -1};
    while (!scan_is_current(&scan)) {
        natsMsg *message = NULL;
        TRY(scan_next_in_bucket(&scan, &message));
        if (!message)
            continue;
        natsMsg_Destroy(bundle_log.last);
        bundle_log.last = message;
        bundle_log.revision = scan.position;
        if (bundle_log.trusted.count)
            take_entry(message);
    }
    return 0;
}

int bundle_log_open(const struct fleet_args *args, bool signs)
{
    TRY(load_keys(args, signs));
    TRY(connection_open_admin(args_value(args, "credentials")));
    return bundle_log_read();
}

const struct bundle *bundle_log_newest(void)
{
    static const struct bundle none;
    const struct bundle *newest = &none;
    vector_each(entry, &bundle_log.entries)
        newest = entry->bundle.number > newest->number ? &entry->bundle : newest;
    return newest;
}

const struct bundle *bundle_log_find(long long number)
{
    vector_each(entry, &bundle_log.entries)
        if (entry->bundle.json && entry->bundle.number == number)
            return &entry->bundle;
    return NULL;
}

int bundle_log_add(const cJSON *draft, struct bundle *added)
{
    AUTO_FREE char *body = json_text(draft);
    AUTO_BUFFER struct buffer sealed = {0};
    TRY(envelope_seal(body, &bundle_log.keys, &sealed));
    TRY(bundle_read(sealed.bytes, sealed.length, &bundle_log.trusted, added));
    AUTO_FREE char *revision = format_string("%" PRIu64, bundle_log.revision);
    struct nats_header condition = {"Nats-Expected-Last-Subject-Sequence", revision};
    int result = connection_store(&admin_connection, BUNDLE_SUBJECT, &condition, sealed.bytes, sealed.length);
    if (result == -EREMOTE && strstr(error_message(), "wrong last sequence"))
        return fail(EBUSY, "another bundle was published meanwhile, so this one was not; see `picket fleet "
                           "history`, and try again");
    if (result == -ETIMEDOUT || result == -ENOTCONN)
        return fail(ETIMEDOUT,
                    "%s. Bundle %lld may have been stored all the same; see `picket fleet history`",
                    error_message(), added->number);
    return result;
}
