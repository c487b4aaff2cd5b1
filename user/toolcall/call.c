#include "toolcall/call.h"

#include "base/error.h"
#include "base/text.h"
#include "policy/tools.h"
#include "toolcall/strict.h"

#define NAME_KEYS STRINGS("name", "tool", "tool_name")
#define ARGS_KEYS STRINGS("args", "arguments", "input", "tool_input")

// Two of the keys are an error, because the harness might use the one that was not checked.
static int find_only(const cJSON *object, const char *const *keys, cJSON **found)
{
    for (*found = NULL; *keys; keys++) {
        cJSON *member = json_member(object, *keys);
        if (member && *found)
            return fail(EINVAL, "it has both \"%s\" and \"%s\"", (*found)->string, *keys);
        *found = member ? member : *found;
    }
    return 0;
}

static const char *first_string(const cJSON *object, const char *const *keys)
{
    const char *text = NULL;
    while (*keys && !text)
        text = json_string(object, *keys++, NULL);
    return text;
}

static int read_name(struct call *call)
{
    cJSON *name;
    TRY(find_only(call->document, NAME_KEYS, &name));
    if (!name || !cJSON_IsString(name) || !*name->valuestring || strlen(name->valuestring) > TOOL_NAME_BYTES)
        return fail(
            EINVAL,
            "it needs the tool's name, a string of 1 to %d bytes, in \"name\", \"tool\" or \"tool_name\"",
            TOOL_NAME_BYTES);
    TRY(strict_check(name));
    call->name = name->valuestring;
    if (text_equal(name->string, "tool_name"))
        call->hook_event = json_string(call->document, "hook_event_name", NULL);
    return 0;
}

// In {"tool": "read", "path": "a"}, they stand beside the name.
static cJSON *collect_top_level_args(struct call *call)
{
    call->own_args = json_object();
    json_each(member, call->document)
        if (member->valuestring != call->name && !text_equal(member->string, "result") &&
            !text_equal(member->string, "error"))
            cJSON_AddItemReferenceToObject(call->own_args, member->string, member);
    return call->own_args;
}

static int read_args(struct call *call)
{
    cJSON *args;
    TRY(find_only(call->document, ARGS_KEYS, &args));
    if (!args) {
        args = collect_top_level_args(call);
    } else if (cJSON_IsString(args) &&
               text_equal(args->string, "arguments")) { // As OpenAI's models write it.
        int parsed = strict_parse(args->valuestring, strlen(args->valuestring), &call->own_args);
        if (parsed < 0)
            return fail(-parsed, "in \"arguments\", %s", error_message());
        args = call->own_args;
    }
    if (!cJSON_IsObject(args))
        return fail(EINVAL, "its arguments must be an object, in { }");
    TRY(strict_check(args));
    call->args = args;
    return 0;
}

static bool mentions_missing_file(const cJSON *error)
{
    static const char *const signs[] = {"NOT_FOUND",           "ENOENT",
                                        "FileNotFoundError",   "No such file or directory",
                                        "File not found",      "File does not exist",
                                        "Path does not exist", "Directory does not exist"};
    AUTO_FREE char *text = error ? json_text(error) : NULL;
    for (size_t index = 0; text && index < ARRAY_LENGTH(signs); index++)
        for (const char *at = text; (at = strcasestr(at, signs[index])); at++)
            if (at[-1] != '_') // As in MODULE_NOT_FOUND. The text starts with a quote or a bracket.
                return true;
    return false;
}

static bool is_given(const cJSON *value)
{
    return value && !cJSON_IsNull(value) && !cJSON_IsFalse(value) &&
           !(cJSON_IsString(value) && !*value->valuestring);
}

// Only errors are searched, because a tool's output may contain the same words.
static void read_outcome(struct call *call, const cJSON *args, const cJSON *result)
{
    const cJSON *error = json_member(call->document, "error");
    error = is_given(error) ? error : json_member(result, "error");
    call->has_run = true;
    call->has_failed = is_given(error);
    call->misses_file = mentions_missing_file(error) || mentions_missing_file(json_member(result, "stderr"));
    call->file = first_string(args, STRINGS("file_path", "notebook_path", "path", "file", "filename"));
}

int call_parse(char *text, size_t length, struct call *call)
{
    TRY(strict_parse(text, length, &call->document));
    const cJSON *document = call->document;
    if (!cJSON_IsObject(document))
        return fail(EINVAL, "it must be an object, such as {\"name\": \"read\", \"args\": {}}");
    TRY(strict_check_keys(document));
    TRY(read_name(call));
    call->id = first_string(document, STRINGS("tool_use_id", "call_id", "id"));
    // The harness reports these runs in a form that a model cannot forge.
    if (text_is_any(call->hook_event, STRINGS("PostToolUse", "PostToolUseFailure"))) {
        read_outcome(call, json_member(document, "tool_input"), json_member(document, "tool_response"));
        return 0;
    }
    TRY(read_args(call));
    if (!call->hook_event && (json_member(document, "result") || json_member(document, "error")))
        read_outcome(call, call->args, json_member(document, "result"));
    return 0;
}

void call_free(struct call *call)
{
    json_free(&call->own_args);
    json_free(&call->document);
}
