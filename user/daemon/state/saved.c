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
    AMOUNT,     // double
};

#define FIELD(key, type, member) NESTED(type, member, key)
#define NESTED(type, member, ...) {{__VA_ARGS__}, type, offsetof(struct saved, member)}
#define LIMIT(key, limit)                                                                                    \
    NESTED(AMOUNT, limits[limit].amount, "limits", key, "amount"),                                           \
        NESTED(STRING, limits[limit].rule, "limits", key, "rule"),                                           \
        NESTED(FLAG, limits[limit].is_reached, "limitsReached", key)
#define SETTING(name, file)                                                                                  \
    NESTED(STRING, settings[file].managers, "cgroupSettings", name, "managers"),                             \
        NESTED(STRING, settings[file].set, "cgroupSettings", name, "set")

// A released daemon's keys and forms must stay readable, for a live upgrade.
static const struct field {
    const char *path[4]; // The keys that lead to it, and NULL.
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
    FIELD("removedVariables", DOCUMENT, removed_variables),
    FIELD("editedVariables", DOCUMENT, edited_variables),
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
    LIMIT("memoryMB", LIMIT_MEMORY),
    LIMIT("processes", LIMIT_PROCESSES),
    LIMIT("cpus", LIMIT_CPUS),
    LIMIT("scratchMB", LIMIT_SCRATCH),
    NESTED(NUMBER, limits[LIMIT_MEMORY].counted_before, "limitCounts", "oom_kill"),
    NESTED(NUMBER, limits[LIMIT_PROCESSES].counted_before, "limitCounts", "max"),
    NESTED(NUMBER, limits[LIMIT_CPUS].counted_before, "limitCounts", "nr_throttled"),
    SETTING("memory.max", FILE_MEMORY_MAX),
    SETTING("memory.swap.max", FILE_SWAP_MAX),
    SETTING("pids.max", FILE_PIDS_MAX),
    SETTING("cpu.max", FILE_CPU_MAX),
    FIELD("watchedBytes", NUMBER, watched_bytes),
    FIELD("headroomAtStart", OPTIONAL, headroom_at_start),
    FIELD("hasUnsetLimits", FLAG, has_unset_limits),
    FIELD("isCutOff", FLAG, is_cut_off),
    FIELD("askMs", NUMBER, ask_ms),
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

static const struct field *const fields_end = fields + ARRAY_LENGTH(fields);

const char *const end_reasons[END_REASON_COUNT] = {
    NULL,    "exited",        "stopped",        "detached", "failed",   "expired", "tripwire",
    "limit", "launcher-gone", "cgroup-removed", "lapsed",   "rebooted", "unknown"};
const char *const approval_states[APPROVAL_STATE_COUNT] = {"pending", "approved", "rejected", "used"};

// The last one's if there is no such name.
static unsigned index_of(const char *name, const char *const *names, unsigned count)
{
    unsigned index = 0;
    while (index + 1 < count && !(names[index] && text_equal(names[index], name)))
        index++;
    return index;
}

static void free_field(struct saved *saved, const struct field *field)
{
    void *value = (char *)saved + field->offset;
    if (field->type == STRING)
        free(*(char **)value);
    else if (field->type == DOCUMENT)
        json_free(value);
}

static void read_field(struct saved *saved, const struct field *field, const cJSON *json)
{
    void *value = (char *)saved + field->offset;
    const char *const *key = field->path;
    for (; key[1]; key++)
        json = json_member(json, *key);
    const cJSON *member = json_member(json, *key);
    const char *text = json_string(json, *key, "");
    switch (field->type) {
    case FLAG:
        *(bool *)value = cJSON_IsTrue(member);
        break;
    case UID:
        *(uid_t *)value = (uid_t)json_count(json, *key, 0);
        break;
    case NUMBER:
        *(uint64_t *)value = (uint64_t)json_count(json, *key, 0);
        break;
    case EXACT:
        *(uint64_t *)value = strtoull(text, NULL, 10);
        break;
    case OPTIONAL:
        *(long long *)value = json_count(json, *key, UNSET);
        break;
    case STRING:
        *(char **)value = json_raw_string(json, *key);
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
    case AMOUNT:
        *(double *)value = member ? member->valuedouble : 0;
        break;
    }
}

static cJSON *new_string(const char *text)
{
    AUTO_FREE char *escaped = text ? text_escaped(text) : NULL;
    return text ? must(cJSON_CreateString(escaped)) : NULL;
}

static cJSON *new_number(double number)
{
    return must(cJSON_CreateNumber(number));
}

// NULL for what is left out: a flag that is clear, no amount, and all that is NULL or UNSET.
static cJSON *to_json(enum type type, const void *value)
{
    AUTO_FREE char *digits = type == EXACT ? format_string("%" PRIu64, *(const uint64_t *)value) : NULL;
    switch (type) {
    case FLAG:
        return *(const bool *)value ? must(cJSON_CreateTrue()) : NULL;
    case UID:
        return new_number(*(const uid_t *)value);
    case NUMBER:
        return new_number((double)*(const uint64_t *)value);
    case EXACT:
        return new_string(digits);
    case OPTIONAL:
        return *(const long long *)value == UNSET ? NULL : new_number((double)*(const long long *)value);
    case STRING:
        return new_string(*(char *const *)value);
    case DOCUMENT:
        return *(cJSON *const *)value ? json_copy(*(cJSON *const *)value) : NULL;
    case KIND:
        return new_string(*(const bool *)value ? "attach" : "run");
    case END_REASON:
        return new_string(end_reasons[*(const enum end_reason *)value]);
    default:
        return *(const double *)value ? new_number(*(const double *)value) : NULL;
    }
}

static void write_field(const struct saved *saved, const struct field *field, cJSON *json)
{
    cJSON *member = to_json(field->type, (const char *)saved + field->offset);
    if (!member)
        return;
    const char *const *key = field->path;
    for (; key[1]; key++)
        json = json_section(json, *key);
    json_set(json, *key, member);
}

static void follow_context(struct saved *saved)
{
    saved->audits = json_is_true(saved->context, "audits");
    saved->has_only_mocks =
        json_is_true(saved->context, "dryRun") && !json_is_true(saved->context, "liveNetwork");
}

void saved_read(struct saved *saved, const cJSON *json, const char *const *keys)
{
    for (const struct field *field = fields; field < fields_end; field++) {
        if (!text_is_any(*field->path, keys) || !json_member(json, *field->path))
            continue;
        free_field(saved, field);
        read_field(saved, field, json);
    }
    follow_context(saved);
}

void saved_describe(const struct saved *saved, cJSON *json, const char *const *keys)
{
    for (; *keys; keys++)
        for (const struct field *field = fields; field < fields_end; field++)
            if (**field->path == **keys && text_equal(*field->path, *keys))
                write_field(saved, field, json);
}

static struct approval read_approval(const cJSON *json)
{
    struct approval approval = {
        .key = strtoull(json_string(json, "key", "0"), NULL, 16),
        .state = index_of(json_string(json, "state", ""), approval_states, APPROVAL_STATE_COUNT),
        .details = json_copy(json),
    };
    snprintf(approval.id, sizeof approval.id, "%s", json_string(json, "approval", ""));
    for (const char *const *key = STRINGS("approval", "key", "state"); *key; key++)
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
    for (const struct field *field = fields; field < fields_end; field++)
        read_field(saved, field, json);
    follow_context(saved);
    json_each(approval, json_member(json, "approvals"))
        if (cJSON_IsObject(approval))
            vector_push(&saved->approvals, read_approval(approval));
}

cJSON *saved_to_json(const struct saved *saved)
{
    cJSON *json = json_object(), *approvals = json_set_array(json, "approvals");
    for (const struct field *field = fields; field < fields_end; field++) {
        const void *value = (const char *)saved + field->offset;
        if (field->type == DOCUMENT && *(cJSON *const *)value)
            cJSON_AddItemReferenceToObject(json, *field->path, *(cJSON *const *)value);
        else if ((field->type != NUMBER && field->type != EXACT) || *(const uint64_t *)value)
            write_field(saved, field, json);
    }
    vector_each(approval, &saved->approvals) {
        AUTO_FREE char *key = format_string("%" PRIx64, approval->key);
        json_set_string(json_append(approvals, approval_describe(approval)), "key", key);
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
    for (const struct field *field = fields; field < fields_end; field++)
        free_field(saved, field);
    vector_each(approval, &saved->approvals)
        cJSON_Delete(approval->details);
    free(saved->approvals.items);
    *saved = (struct saved){0};
}
