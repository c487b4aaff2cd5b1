// The actions that sign. Each builds only on a bundle that it has verified.
#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/terminal.h"
#include "base/text.h"
#include "bundle/content.h"
#include "bundle/draft.h"
#include "event/record.h"
#include "fleet/admin.h"
#include "fleet/bundle_log.h"
#include "fleet/heartbeats.h"

static struct {
    const struct bundle *last;
    long long number, wait_seconds;
} change;

int fleet_keygen(const struct fleet_args *args)
{
    AUTO_FREE char *path = args->operands[0] ? copy_string(args->operands[0]) : bundle_log_default_key();
    AUTO_FREE char *folder = path_parent(path);
    TRY(args->operands[0] ? 0 : directory_make(folder, 0700));
    struct public_key key;
    TRY(key_generate(path, &key));
    AUTO_FREE char *encoded = public_key_format(&key);
    AUTO_FREE char *public_path = format_string("%s.pub", path);
    if (!args_value(args, "json")) {
        print_line(stdout, "Made the signing key %s. Keep it off the hosts and the servers.", path);
        print_line(stdout, "On each host, add the line in %s to " FLEET_KEYS_FILE ".", public_path);
        return 0;
    }
    AUTO_JSON cJSON *made = json_object();
    json_set_string(made, "keyFile", path);
    json_set_string(made, "publicKeyFile", public_path);
    json_set_string(made, "publicKey", encoded);
    json_print(made);
    return 0;
}

// An entry that does not verify may be another administrator's. Ignoring it would undo their change and reuse
// its number.
static int check_latest(const struct fleet_args *args)
{
    size_t count = bundle_log.entries.count;
    const struct bundle_log_entry *latest = count ? &bundle_log.entries.items[count - 1] : NULL;
    if (!latest || args_value(args, "force") ||
        (latest->bundle.json && text_equal(latest->bundle.digest, change.last->digest)))
        return 0;
    AUTO_FREE char *fault = latest->fault ? copy_string(latest->fault)
                                          : format_string("bundle %lld has been stored after bundle %lld",
                                                          latest->bundle.number, change.last->number);
    AUTO_FREE char *base = change.last->number ? format_string("builds on bundle %lld", change.last->number)
                                               : copy_string("starts afresh");
    return fail(EBADMSG,
                "the server's latest entry cannot be built on: %s. If it is another administrator's, "
                "give their public key with --trust; --force ignores it, and %s",
                fault, base);
}

static int begin(const struct fleet_args *args)
{
    TRY(args_number(args, "wait", 1, MAX_WAIT_SECONDS, &change.wait_seconds));
    TRY(args_number(args, "number", 1, MAX_BUNDLE_NUMBER, &change.number));
    TRY(bundle_log_open(args, true));
    change.last = bundle_log_newest();
    TRY(check_latest(args));
    if (change.number && change.number <= change.last->number)
        return fail(EINVAL, "--number must be above the last bundle's, %lld", change.last->number);
    change.number = change.number ?: change.last->number + 1;
    return 0;
}

// A mistyped label, or a small canary, may pick no host at all, and then every host looks healthy.
static void describe_reach(const struct bundle *added, cJSON *summary, bool as_json)
{
    const cJSON *newest = json_member(added->json, "releases")->child;
    if (!newest || (json_count(newest, "share", 0) == WHOLE_SHARE && !json_member(newest, "labels")->child) ||
        heartbeats_update() < 0)
        return;
    long long reached = 0, known = (long long)heartbeats.hosts.count;
    vector_each(heartbeat, &heartbeats.hosts)
        reached += release_picks(newest, heartbeat->host, json_member(heartbeat->json, "labels"));
    json_set_count(summary, "meantFor", reached);
    json_set_count(summary, "knownHosts", known);
    if (!reached)
        say("warning: release %lld is meant for none of the hosts that have reported",
            json_count(newest, "release", 0));
    else if (!as_json)
        print_line(stdout, "Release %lld is meant for %lld of the %lld hosts that have reported.",
                   json_count(newest, "release", 0), reached, known);
}

static int publish(const struct fleet_args *args, cJSON *draft, const char *action)
{
    record_set_time(draft, "created", clock_ns(CLOCK_REALTIME));
    json_set_string(draft, "by", admin_connection.credentials.name);
    json_set_string(draft, "action", action);
    AUTO_BUNDLE struct bundle added = {0};
    TRY(bundle_log_add(draft, &added));

    AUTO_JSON cJSON *summary = bundle_summarise(&added);
    bool as_json = args_value(args, "json");
    if (!as_json) {
        print_line(stdout, "Published bundle %lld: %s.", added.number, action);
        bundle_print_releases(summary);
    }
    describe_reach(&added, summary, as_json);
    fflush(stdout);
    struct status_query query = {&added, change.wait_seconds};
    int status = query.seconds ? status_await(&query, as_json ? summary : NULL) : 0;
    if (as_json)
        json_print(summary);
    return status;
}

static int read_rollout(const struct fleet_args *args, struct rollout *rollout)
{
    *rollout = (struct rollout){WHOLE_SHARE, args_value(args, "audit")};
    return args_value(args, "canary") ? share_parse(args_value(args, "canary"), &rollout->share) : 0;
}

int fleet_apply(const struct fleet_args *args)
{
    struct rollout rollout;
    TRY(read_rollout(args, &rollout));
    AUTO_JSON cJSON *labels = json_object();
    TRY(args_labels(args, labels));
    AUTO_JSON cJSON *content = NULL;
    TRY(content_load(args->operands[0], args_value(args, "policies"), &content));
    TRY(begin(args));
    AUTO_JSON cJSON *draft = draft_begin(change.last, change.number);
    TRY(draft_apply(draft, change.last->number, content, labels, rollout));
    return publish(args, draft, "apply");
}

int fleet_promote(const struct fleet_args *args)
{
    struct rollout rollout;
    TRY(read_rollout(args, &rollout));
    TRY(begin(args));
    AUTO_JSON cJSON *draft = draft_begin(change.last, change.number);
    TRY(draft_promote(draft, rollout, args_value(args, "all")));
    return publish(args, draft, "promote");
}

// The copy brings its own "previous", so a second rollback goes further back.
int fleet_rollback(const struct fleet_args *args)
{
    long long target = -1;
    TRY(args_number(args, "to", 0, MAX_BUNDLE_NUMBER, &target));
    TRY(begin(args));
    target = target < 0 ? json_count(change.last->json, "previous", -1) : target;
    if (target < 0 || !change.last->json)
        return fail(ENOENT, "there is nothing to roll back; `picket fleet history` lists the bundles");
    const struct bundle *earlier = target ? bundle_log_find(target) : &(struct bundle){0};
    if (!earlier)
        return fail(ENOENT,
                    "the server has no bundle %lld that verifies; see `picket fleet history`. If an "
                    "earlier key signed it, give that with --trust",
                    target);
    AUTO_JSON cJSON *draft = draft_begin(earlier, change.number);
    AUTO_FREE char *action =
        target ? format_string("rollback to %lld", target) : copy_string("rollback to no ceiling");
    return publish(args, draft, action);
}

int fleet_sign(const struct fleet_args *args)
{
    TRY(begin(args));
    if (!change.last->json)
        return fail(ENOENT, "there is no bundle to sign again; `picket fleet apply` makes one");
    AUTO_JSON cJSON *draft = draft_begin(change.last, change.number);
    return publish(args, draft, "sign");
}
