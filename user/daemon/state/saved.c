#include "daemon/state/saved.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"

enum type {
    FLAG,       // bool
    UID,        // uid_t
    NUMBER,     // uint64_t
    EXACT,      // The same, but in a string, as a JSON number would be rounded.
    OPTIONAL,   // long long
    STRING,     // char *
    DOCUMENT,   // cJSON *
    KIND,       // bool, as "attach" or "run"
    END_REASON, // enum end_reason
    LIMITS,     // The caps among struct limit_state[]
};

#define FIELD(key, type, member) {key, type, offsetof(struct saved, member)}

// A released daemon's keys and forms must stay readable, for a live upgrade.
static const struct field {
    const char *key;
    enum type type;
    size_t offset;
} fields[] = {
    FIELD("kind", KIND, is_attached),
    FIELD("isSilent", FLAG, is_silent),
    FIELD("isStarting", FLAG, is_starting),
    FIELD("ownerUid", UID, owner),
    FIELD("uid", OPTIONAL, uid),
    FIELD("name", STRING, name),
    FIELD("cgroup", STRING, cgroup),
    FIELD("callerCgroup", STRING, caller_cgroup),
    FIELD("cgroupId", EXACT, cgroup_id),
    FIELD("startedMs", NUMBER, started_ms),
    FIELD("launcherStart", OPTIONAL, launcher_start),
    FIELD("logAfter", NUMBER, log_after),
    FIELD("command", DOCUMENT, command),
    FIELD("labels", DOCUMENT, labels),
    FIELD("containerId", DOCUMENT, container_id),
    FIELD("commits", DOCUMENT, commits),
    FIELD("generation", NUMBER, generation),
    FIELD("tables", EXACT, tables),
    FIELD("tableBytes", NUMBER, table_bytes),
    FIELD("expiresNs", EXACT, expires_ns),
    FIELD("policy", DOCUMENT, policy),
    FIELD("policyFile", DOCUMENT, policy_file),
    FIELD("policyHash", DOCUMENT, policy_hash),
    FIELD("profiles", DOCUMENT, profiles),
    FIELD("grants", DOCUMENT, grants),
    FIELD("context", DOCUMENT, context),
    FIELD("ceiling", DOCUMENT, ceiling),
    FIELD("ceilingHost", DOCUMENT, ceiling_host),
    FIELD("fleet", DOCUMENT, fleet),
    FIELD("ceilingSinceMs", OPTIONAL, ceiling_since_ms),
    FIELD("fleetSinceMs", OPTIONAL, fleet_since_ms),
    FIELD("fleetExpiresNs", EXACT, fleet_expires_ns),
    FIELD("fleetTables", EXACT, fleet_tables.enforced),
    FIELD("auditedTables", EXACT, fleet_tables.audited),
    FIELD("isCeilingUnlogged", FLAG, is_ceiling_unlogged),
    FIELD("limits", LIMITS, limits),
    FIELD("watchedBytes", NUMBER, watched_bytes),
    FIELD("headroomAtStart", OPTIONAL, headroom_at_start),
    FIELD("hasUnsetLimits", FLAG, has_unset_limits),
    FIELD("isCutOff", FLAG, is_cut_off),
    FIELD("toldAfter", OPTIONAL, told_after),
    FIELD("toldDenials", NUMBER, told_denials),
    FIELD("freeze", FLAG, was_frozen),
    FIELD("kill", FLAG, was_killed),
    FIELD("expired", FLAG, was_expired),
    FIELD("endReason", END_REASON, end_reason),
    FIELD("status", OPTIONAL, status),
    FIELD("denials", OPTIONAL, denials),
    FIELD("denialsLost", NUMBER, denials_lost),
    FIELD("allowedLost", NUMBER, allowed_lost),
};

#define each_field(field)                                                                                    \
    for (const struct field *(field) = fields; (field) < fields + ARRAY_LENGTH(fields); (field)++)

static const char *const end_reasons[] = {NULL,      "exited",   "stopped", "detached",      "failed",
                                          "expired", "tripwire", "limit",   "launcher-gone", "cgroup-removed",
                                          "lapsed",  "rebooted", "unknown"};
static const char *const approval_states[] = {"pending", "approved", "rejected", "used"};

_Static_assert(ARRAY_LENGTH(end_reasons) == END_REASON_COUNT, "a reason has no name");
_Static_assert(ARRAY_LENGTH(approval_states) == APPROVAL_STATE_COUNT, "a state has no name");

const char *const limit_file_names[] = {"memory.max", "pids.max", "cpu.max", "memory.swap.max"};

const struct limit_counter limit_counters[] = {
    [LIMIT_MEMORY] = {"memory.events", "oom_kill"},
    [LIMIT_PROCESSES] = {"pids.events", "max"},
    [LIMIT_CPUS] = {"cpu.stat", "nr_throttled"},
};

const char *end_reason_name(enum end_reason reason)
{
    return end_reasons[reason];
}

const char *approval_state_name(enum approval_state state)
{
    return approval_states[state];
}

// The last one's if there is no such name.
static unsigned index_of(const char *name, const char *const *names, unsigned count)
{
    unsigned index = 0;
    while (index + 1 < count && !(names[index] && text_equal(names[index], name)))
        index++;
    return index;
}

static void read_caps(struct limit_state *limits, const cJSON *caps)
{
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        const cJSON *cap = json_member(caps, limit_kinds[limit].key), *amount = json_member(cap, "amount");
        limits[limit].amount = amount ? amount->valuedouble : 0;
        limits[limit].rule = json_raw_string(cap, "rule");
    }
}

static void write_caps(const struct limit_state *limits, cJSON *caps)
{
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        if (!limits[limit].amount)
            continue;
        cJSON *cap = json_section(caps, limit_kinds[limit].key);
        json_set(cap, "amount", cJSON_CreateNumber(limits[limit].amount));
        json_set_string(cap, "rule", limits[limit].rule);
    }
}

static void free_field(struct saved *saved, const struct field *field)
{
    void *value = (char *)saved + field->offset;
    if (field->type == STRING)
        free(*(char **)value);
    else if (field->type == DOCUMENT)
        json_free(value);
    for (enum limit limit = 0; field->type == LIMITS && limit < LIMIT_COUNT; limit++)
        free(saved->limits[limit].rule);
}

static void read_field(struct saved *saved, const struct field *field, const cJSON *json)
{
    void *value = (char *)saved + field->offset;
    const cJSON *member = json_member(json, field->key);
    const char *text = json_string(json, field->key, "");
    switch (field->type) {
    case FLAG:
        *(bool *)value = cJSON_IsTrue(member);
        break;
    case UID:
        *(uid_t *)value = (uid_t)json_count(json, field->key, 0);
        break;
    case NUMBER:
        *(uint64_t *)value = (uint64_t)json_count(json, field->key, 0);
        break;
    case EXACT:
        *(uint64_t *)value = strtoull(text, NULL, 10);
        break;
    case OPTIONAL:
        *(long long *)value = json_count(json, field->key, UNSET);
        break;
    case STRING:
        *(char **)value = json_raw_string(json, field->key);
        break;
    case DOCUMENT:
        *(cJSON **)value = member ? json_copy(member) : NULL;
        break;
    case KIND:
        *(bool *)value = !text_equal(text, "run");
        break;
    case END_REASON:
        *(enum end_reason *)value = member ? index_of(text, end_reasons, END_REASON_COUNT) : END_NONE;
        break;
    case LIMITS:
        read_caps(value, member);
        break;
    }
}

// A flag that is clear is left out, as is all that is NULL or UNSET.
static void write_field(const struct saved *saved, const struct field *field, cJSON *json, bool is_for_saving)
{
    const void *value = (const char *)saved + field->offset;
    const char *key = field->key;
    char digits[sizeof "18446744073709551615"];
    if (is_for_saving && (field->type == NUMBER || field->type == EXACT) && !*(const uint64_t *)value)
        return;
    switch (field->type) {
    case FLAG:
        if (*(const bool *)value)
            json_set_bool(json, key, true);
        break;
    case UID:
        json_set_count(json, key, *(const uid_t *)value);
        break;
    case NUMBER:
        json_set_count(json, key, (long long)*(const uint64_t *)value);
        break;
    case EXACT:
        snprintf(digits, sizeof digits, "%" PRIu64, *(const uint64_t *)value);
        json_set_string(json, key, digits);
        break;
    case OPTIONAL:
        if (*(const long long *)value != UNSET)
            json_set_count(json, key, *(const long long *)value);
        break;
    case STRING:
        json_set_string(json, key, *(char *const *)value);
        break;
    case DOCUMENT:
        if (*(cJSON *const *)value && is_for_saving)
            cJSON_AddItemReferenceToObject(json, key, *(cJSON *const *)value);
        else if (*(cJSON *const *)value)
            json_set(json, key, json_copy(*(cJSON *const *)value));
        break;
    case KIND:
        json_set_string(json, key, *(const bool *)value ? "attach" : "run");
        break;
    case END_REASON:
        json_set_string(json, key, end_reasons[*(const enum end_reason *)value]);
        break;
    case LIMITS:
        write_caps(value, json_section(json, key));
        break;
    }
}

static const struct field *field_named(const char *key)
{
    each_field(field) if (*field->key == *key && text_equal(field->key, key)) return field;
    abort();
}

static void follow_context(struct saved *saved)
{
    saved->audits = json_is_true(saved->context, "audits");
    saved->has_only_mocks =
        json_is_true(saved->context, "dryRun") && !json_is_true(saved->context, "liveNetwork");
}

void saved_read_keys(struct saved *saved, const cJSON *json, const char *const *keys)
{
    for (; *keys; keys++) {
        if (!json_member(json, *keys))
            continue;
        free_field(saved, field_named(*keys));
        read_field(saved, field_named(*keys), json);
    }
    follow_context(saved);
}

void saved_describe_keys(const struct saved *saved, cJSON *json, const char *const *keys)
{
    for (; *keys; keys++)
        write_field(saved, field_named(*keys), json, false);
}

static struct approval read_approval(const cJSON *json)
{
    struct approval approval = {
        .key = strtoull(json_string(json, "key", "0"), NULL, 16),
        .state = index_of(json_string(json, "state", ""), approval_states, APPROVAL_STATE_COUNT),
        .details = json_copy(json),
    };
    snprintf(approval.id, sizeof approval.id, "%s", json_string(json, "approval", ""));
    for (const char *const *key = (const char *const[]){"approval", "key", "state", NULL}; *key; key++)
        cJSON_DeleteItemFromObjectCaseSensitive(approval.details, *key);
    return approval;
}

cJSON *approval_describe(const struct approval *approval)
{
    cJSON *json = json_object();
    json_set_string(json, "approval", approval->id);
    json_set_string(json, "state", approval_states[approval->state]);
    json_each(detail, approval->details)
        json_copy_member(json, approval->details, detail->string);
    return json;
}

void saved_from_json(struct saved *saved, const cJSON *json)
{
    *saved = (struct saved){0};
    each_field(field) read_field(saved, field, json);
    follow_context(saved);
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        saved->limits[limit].is_reached =
            json_is_true(json_member(json, "limitsReached"), limit_kinds[limit].key);
    for (enum limit limit = 0; limit < ARRAY_LENGTH(limit_counters); limit++)
        saved->limits[limit].counted_before =
            (uint64_t)json_count(json_member(json, "limitCounts"), limit_counters[limit].key, 0);
    for (enum limit_file file = 0; file < LIMIT_FILE_COUNT; file++) {
        const cJSON *setting = json_member(json_member(json, "cgroupSettings"), limit_file_names[file]);
        saved->settings[file] =
            (struct cgroup_setting){json_raw_string(setting, "managers"), json_raw_string(setting, "set")};
    }
    const cJSON *approvals = json_member(json, "approvals");
    json_each(approval, approvals)
        if (cJSON_IsObject(approval))
            vector_push(&saved->approvals, read_approval(approval));
}

cJSON *saved_to_json(const struct saved *saved)
{
    cJSON *json = json_object();
    each_field(field) write_field(saved, field, json, true);
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        if (saved->limits[limit].is_reached)
            json_set_bool(json_section(json, "limitsReached"), limit_kinds[limit].key, true);
    for (enum limit limit = 0; limit < ARRAY_LENGTH(limit_counters); limit++)
        if (saved->limits[limit].counted_before)
            json_set_count(json_section(json, "limitCounts"), limit_counters[limit].key,
                           (long long)saved->limits[limit].counted_before);
    for (enum limit_file file = 0; file < LIMIT_FILE_COUNT; file++) {
        if (!saved->settings[file].managers)
            continue;
        cJSON *setting = json_section(json_section(json, "cgroupSettings"), limit_file_names[file]);
        json_set_string(setting, "managers", saved->settings[file].managers);
        json_set_string(setting, "set", saved->settings[file].set);
    }
    cJSON *approvals = json_set_array(json, "approvals");
    vector_each(approval, &saved->approvals) {
        AUTO_FREE char *key = format_string("%" PRIx64, approval->key);
        cJSON *item = approval_describe(approval);
        json_set_string(item, "key", key);
        json_append(approvals, item);
    }
    return json;
}

void saved_copy(struct saved *copy, const struct saved *saved)
{
    AUTO_JSON cJSON *json = saved_to_json(saved);
    saved_from_json(copy, json);
}

void saved_free(struct saved *saved)
{
    each_field(field) free_field(saved, field);
    for (enum limit_file file = 0; file < LIMIT_FILE_COUNT; file++) {
        free(saved->settings[file].managers);
        free(saved->settings[file].set);
    }
    vector_each(approval, &saved->approvals)
        cJSON_Delete(approval->details);
    free(saved->approvals.items);
    *saved = (struct saved){0};
}
