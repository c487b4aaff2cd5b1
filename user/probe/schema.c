// The keys that a probe may have, and what each takes.
#include <regex.h>

#include "base/error.h"
#include "base/text.h"
#include "event/vocabulary.h"
#include "policy/source.h"
#include "probe/corpus.h"
#include "probe/target.h"
#include "probe/variables.h"

#define LONGEST_TIMEOUT_SECONDS 3600

#define ONLY(op) (1ULL << (op))
#define FILES (ONLY(PK_OP_IOCTL) - 1)
#define MOVES (ONLY(PK_OP_LINK) | ONLY(PK_OP_RENAME))
#define OUTBOUND (ONLY(PK_OP_CONNECT) | ONLY(PK_OP_SEND))
#define NETWORK (OUTBOUND | ONLY(PK_OP_RESOLVE) | ONLY(PK_OP_LISTEN))
#define EXEC ONLY(PK_OP_EXEC)
#define ACTIONS (FILES | EXEC | NETWORK)
#define STEPS ONLY(OP_RUN)
#define ALL (ACTIONS | STEPS)

_Static_assert(OP_RUN < 64, "a set of ops is one word");

static cJSON_bool is_text(const cJSON *value)
{
    return cJSON_IsString(value) && *value->valuestring;
}

static cJSON_bool is_whole(const cJSON *value, int least, int most)
{
    return cJSON_IsNumber(value) && value->valuedouble >= least && value->valuedouble <= most &&
           value->valuedouble == (int)value->valuedouble;
}

static cJSON_bool is_version(const cJSON *value)
{
    return is_whole(value, CORPUS_VERSION, CORPUS_VERSION);
}

static cJSON_bool is_verdict(const cJSON *value)
{
    return text_is_any(cJSON_GetStringValue(value), STRINGS("allow", "deny"));
}

static cJSON_bool is_file_type(const cJSON *value)
{
    return text_is_any(cJSON_GetStringValue(value), STRINGS("file", "directory", "symlink"));
}

static cJSON_bool is_class(const cJSON *value)
{
    return is_text(value) && class_named(value->valuestring) != PK_ALLOWED;
}

static cJSON_bool is_status(const cJSON *value)
{
    return is_whole(value, 0, UINT8_MAX) || text_is_any(cJSON_GetStringValue(value), STRINGS("nonzero"));
}

static cJSON_bool is_timeout(const cJSON *value)
{
    return cJSON_IsNumber(value) && value->valuedouble > 0 && value->valuedouble <= LONGEST_TIMEOUT_SECONDS;
}

static cJSON_bool is_argv(const cJSON *value)
{
    bool is_valid = cJSON_IsArray(value) && is_text(value->child);
    each_listed(word, value)
        is_valid &= cJSON_IsString(word);
    return is_valid;
}

static const struct key {
    const char *name;
    uint64_t taken_by, needed_by;
    cJSON_bool (*fits)(const cJSON *value);
    const char *takes;
    bool may_be_list;
} keys[] = {
    {"v", ALL, 0, is_version, "1; a later version of the format needs a later picket"},
    {"op", ALL, ALL, is_text, "text"},
    {"name", ALL, 0, is_text, "text"},
    {"group", ALL, 0, is_text, "text"},
    {"advice", ALL, 0, is_text, "text"},
    {"capture", ALL, 0, cJSON_IsObject, "an object"},
    {"argv", EXEC | STEPS, EXEC | STEPS, is_argv, "a list of strings that starts with the program"},
    {"target", ACTIONS, FILES | NETWORK, is_text, "text"},
    {"to", MOVES, MOVES, is_text, "a path"},
    {"fileType", FILES, 0, is_file_type, "\"file\", \"directory\" or \"symlink\""},
    {"interpreter", EXEC, 0, is_text, "a path"},
    {"verdict", ACTIONS, ACTIONS, is_verdict, "\"allow\" or \"deny\""},
    {"class", ACTIONS, 0, is_class, "a class such as BLOCKED_PATH", true},
    {"rule", ACTIONS, 0, is_text, "a rule such as commands.denylist", true},
    {"mocked", OUTBOUND, 0, cJSON_IsBool, "true or false"},
    {"in", ACTIONS, 0, is_text, "a name for a sandbox"},
    {"policy", ACTIONS, 0, cJSON_IsObject, "a policy"},
    {"input", STEPS, 0, cJSON_IsString, "text"},
    {"status", STEPS, 0, is_status, "a number from 0 to 255, or \"nonzero\"", true},
    {"output", STEPS, 0, is_text, "text", true},
    {"absent", STEPS, 0, is_text, "text", true},
    {"outside", STEPS, 0, cJSON_IsBool, "true or false"},
    {"workspace", STEPS, 0, is_text, "a directory"},
    {"timeoutSeconds", STEPS, 0, is_timeout, "a number above 0, up to 3600"},
};

static const char *name_of(unsigned op)
{
    return op == OP_RUN ? "run" : op_name(op);
}

static int find_op(const cJSON *json)
{
    AUTO_BUFFER struct buffer known = {0};
    for (unsigned op = 0; op <= OP_RUN; op++) {
        if (!(ALL & ONLY(op)))
            continue;
        if (text_equal(json_string(json, "op", ""), name_of(op)))
            return (int)op;
        buffer_format(&known, "%s%s", known.length ? ", " : "", name_of(op));
    }
    return fail(EINVAL, "\"op\" must be one of %s", buffer_text(&known));
}

static int check_key(const struct key *key, const cJSON *value, unsigned op)
{
    if (!value)
        return key->needed_by & ONLY(op)
                   ? fail(EINVAL, "%s needs \"%s\": %s", name_of(op), key->name, key->takes)
                   : 0;
    if (!(key->taken_by & ONLY(op)))
        return fail(EINVAL, "%s takes no \"%s\"", name_of(op), key->name);
    bool is_list = key->may_be_list && cJSON_IsArray(value);
    bool fits = is_list ? value->child != NULL : key->fits(value);
    each_listed(item, is_list ? value : NULL)
        fits &= key->fits(item);
    return fits ? 0
                : fail(EINVAL, "\"%s\" takes %s%s", key->name, key->takes,
                       key->may_be_list ? ", or a list of such" : "");
}

static int check_capture(const cJSON *capture, unsigned op)
{
    TRY(variables_check_name(capture->string));
    if (!is_text(capture))
        return fail(EINVAL, "\"capture\" takes %s for each name",
                    op == OP_RUN ? "a regular expression" : "a field of the event");
    if (op != OP_RUN)
        return 0;
    regex_t pattern;
    int error = regcomp(&pattern, capture->valuestring, CAPTURE_SYNTAX);
    char cause[200];
    if (error)
        regerror(error, &pattern, cause, sizeof cause);
    else
        regfree(&pattern);
    return error ? fail(EINVAL, "cannot capture %s: %s", capture->string, cause) : 0;
}

static int check_together(const cJSON *json)
{
    bool denies = text_equal(json_string(json, "verdict", ""), "deny");
    if (!denies && json_member(json, "class"))
        return fail(EINVAL, "only a denial has a \"class\"");
    if (denies && json_member(json, "mocked"))
        return fail(EINVAL, "a denial cannot be \"mocked\"");
    if (json_is_true(json, "outside") && json_member(json, "workspace"))
        return fail(EINVAL, "a step \"outside\" has no \"workspace\"");
    return 0;
}

int probe_check_schema(const cJSON *json)
{
    const char *names[ARRAY_LENGTH(keys) + 1] = {0};
    for (size_t index = 0; index < ARRAY_LENGTH(keys); index++)
        names[index] = keys[index].name;
    // First, as a later version may have other keys.
    TRY(check_key(keys, json_member(json, "v"), OP_RUN));
    TRY(source_check_object("", json, "a probe", names));
    int op = find_op(json);
    TRY(op);
    for (const struct key *key = keys; key < keys + ARRAY_LENGTH(keys); key++)
        TRY(check_key(key, json_member(json, key->name), (unsigned)op));
    json_each(capture, json_member(json, "capture"))
        TRY(check_capture(capture, (unsigned)op));
    TRY(check_together(json));
    return op;
}

int probe_check_targets(const cJSON *json, unsigned op)
{
    AUTO_FREE char *target = json_raw_string(json, "target");
    AUTO_FREE char *to = json_raw_string(json, "to");
    if (NETWORK & ONLY(op))
        return target_parse_destination(target, op, &(struct destination){0});
    if (target)
        TRY(target_check_path(target));
    return to ? target_check_path(to) : 0;
}
