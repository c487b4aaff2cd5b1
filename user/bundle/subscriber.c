#include "bundle/subscriber.h"

#include <sys/utsname.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "bundle/content.h"
#include "bundle/store.h"

#define MAX_CREDENTIALS_BYTES (64 << 10)
#define MAX_REASON_BYTES 1000

int subscriber_open(struct subscriber *subscriber)
{
    const char *path = subscriber->settings->credentials;
    struct stat status;
    if (file_read(AT_FDCWD, path, MAX_CREDENTIALS_BYTES, &subscriber->credentials) < 0)
        return fail(ENOENT, "%s; `picket fleet enroll` issues a host's credentials", error_message());
    AUTO_JSON cJSON *json = cJSON_Parse(subscriber->credentials.bytes);
    if (!*json_string(json, "name", "") || !text_equal(json_string(json, "role", ""), "host"))
        return fail(EINVAL, "%s is not a host's credentials; `picket fleet enroll` issues them", path);
    if (stat(path, &status) == 0 && (status.st_mode & S_IRWXO))
        return fail(EPERM, "%s holds a private key, and is open to every user. Fix: chmod 600 %s", path,
                    path);
    subscriber->name = copy_string(json_string(json, "name", ""));
    return 0;
}

static int check_order(const struct bundle *bundle, const cJSON *held)
{
    long long number = json_count(held, "bundle", 0);
    if (bundle->number < number)
        return fail(ESTALE, "bundle %lld is older than the host's, %lld", bundle->number, number);
    if (bundle->number == number && !text_equal(bundle->digest, json_string(held, "digest", "")))
        return fail(ESTALE, "bundle %lld is not the one that the host has under that number", number);
    return 0;
}

// Checks only this host's contents: another host's may use keys that this version of picket does not know.
static int check_selected(const struct subscriber *subscriber, const struct bundle *bundle,
                          struct selection selection)
{
    const char *hashes[] = {selection.enforced, selection.audited};
    for (size_t index = 0; index < ARRAY_LENGTH(hashes); index++)
        if (hashes[index] &&
            content_check(bundle_content(bundle, hashes[index]), subscriber->on_progress) < 0)
            return fail(EINVAL, "bundle %lld is invalid: %s", bundle->number, error_message());
    return 0;
}

// The keys are read each time, so that a change of them needs no restart.
static int consider(const struct subscriber *subscriber, const char *bytes, size_t length)
{
    AUTO_VECTOR public_keys trusted = {0};
    TRY(public_keys_load(subscriber->settings->trusted_keys, &trusted));
    AUTO_BUNDLE struct bundle bundle = {0};
    TRY(bundle_read(bytes, length, &trusted, &bundle));
    AUTO_JSON cJSON *held = NULL;
    TRY(bundle_store_read(subscriber->directory, &held));
    TRY(check_order(&bundle, held));

    // The host's labels may have changed since it took this same bundle.
    struct selection selection = bundle_select(&bundle, subscriber->name, subscriber->settings->labels);
    AUTO_JSON cJSON *wanted = bundle_store_describe(&bundle, selection);
    if (bundle.number == json_count(held, "bundle", 0) && bundle_store_has_same_contents(held, wanted))
        return 0;
    TRY(check_selected(subscriber, &bundle, selection));
    if (subscriber->accepting)
        subscriber->accepting(wanted);
    if (bundle_store_replace(subscriber->directory, &bundle, wanted, subscriber->on_progress) < 0)
        return fail(EIO, "bundle %lld cannot be stored: %s", bundle.number, error_message());
    return 1;
}

enum offer_outcome subscriber_offer(struct subscriber *subscriber, const char *bytes, size_t length)
{
    int result = consider(subscriber, bytes, length);
    AUTO_FREE char *earlier = TAKE(subscriber->refusal);
    if (result >= 0)
        return result ? OFFER_TAKEN : earlier ? OFFER_RECOVERED : OFFER_UNCHANGED;
    subscriber->refusal = must(strndup(error_message(), MAX_REASON_BYTES));
    char hash[DIGEST_BYTES];
    digest_hex(bytes, length, hash);
    bool is_repeat =
        earlier && text_equal(earlier, subscriber->refusal) && text_equal(hash, subscriber->refused_hash);
    memcpy(subscriber->refused_hash, hash, sizeof hash);
    return is_repeat ? OFFER_REFUSED_AGAIN : OFFER_REFUSED;
}

cJSON *subscriber_answer(enum offer_outcome outcome)
{
    cJSON *answer = json_object();
    json_set_bool(answer, "refused", outcome == OFFER_REFUSED || outcome == OFFER_REFUSED_AGAIN);
    json_set_bool(answer, "changed", outcome != OFFER_UNCHANGED && outcome != OFFER_REFUSED_AGAIN);
    return answer;
}

cJSON *subscriber_describe(const struct subscriber *subscriber)
{
    cJSON *status = NULL;
    if (bundle_store_read(subscriber->directory, &status) < 0) {
        json_free(&status);
        status = json_object();
        json_set_string(status, "problem", error_message());
    }
    struct utsname system;
    json_set_count(status, "v", HEARTBEAT_VERSION);
    json_set_string(status, "version", PICKET_VERSION);
    json_set_string(status, "kernel", uname(&system) == 0 ? system.release : NULL);
    json_set_count(status, "heartbeatSeconds", subscriber->settings->heartbeat_seconds);
    if (subscriber->settings->labels)
        json_set(status, "labels", json_copy(subscriber->settings->labels));
    json_set_string(status, "refusal", subscriber->refusal);
    return status;
}
