#include "toolcall/claim.h"

#include <sys/param.h>

#include "base/text.h"
#include "base/tokens.h"
#include "control/claims.h"
#include "event/redact.h"
#include "event/vocabulary.h"

#define KEPT_BYTES 3000
#define KEPT_STRING_BYTES 1024
#define VALUE_COST 8
// Well past the truncation point, so that a secret that spans it is still recognised.
#define SEARCHED_BYTES (16 << 10)

struct excerpt {
    size_t room;
    bool is_cut, is_redacted;
};

// Returns a string to free.
static char *shorten(const char *text, size_t most, struct excerpt *excerpt)
{
    AUTO_FREE char *searched = must(strndup(text, SEARCHED_BYTES));
    AUTO_FREE char *redacted = redact_text(searched);
    const char *kept = redacted ? redacted : searched;
    size_t length = strnlen(kept, most);
    while (length && (kept[length] & 0xc0) == 0x80)
        length--;
    excerpt->is_redacted |= redacted != NULL;
    excerpt->is_cut |= kept[length] || text[strlen(searched)];
    excerpt->room -= MIN(excerpt->room, length);
    return must(strndup(kept, length));
}

static bool is_secret(const cJSON *value)
{
    return value->string && !cJSON_IsBool(value) && !cJSON_IsNull(value) &&
           token_is_named_by(value->string, strnlen(value->string, KEPT_STRING_BYTES));
}

// A list that starts with strings may be a program and its arguments.
static void redact_as_line(const cJSON *list, strings *line, struct excerpt *excerpt)
{
    for (const cJSON *item = list->child; cJSON_IsString(item) && line->count * VALUE_COST <= excerpt->room;
         item = item->next) {
        const char *word = strings_keep(line, must(strndup(item->valuestring, SEARCHED_BYTES)));
        excerpt->is_cut |= item->valuestring[strlen(word)] != '\0';
    }
    excerpt->is_redacted |= redact_line(line);
}

// `text` stands in for a string's own, unless it is NULL.
// NOLINTNEXTLINE(misc-no-recursion): the call's depth has been bounded.
static cJSON *copy_shortened(const cJSON *value, const char *text, struct excerpt *excerpt)
{
    excerpt->room -= MIN(excerpt->room, VALUE_COST);
    if (is_secret(value)) {
        excerpt->is_redacted = true;
        return must(cJSON_CreateString(REDACTED));
    }
    if (cJSON_IsString(value)) {
        AUTO_FREE char *kept =
            shorten(text ? text : value->valuestring, MIN(excerpt->room, KEPT_STRING_BYTES), excerpt);
        return must(cJSON_CreateString(kept));
    }
    cJSON *copy = must(cJSON_Duplicate(value, false));
    const cJSON *inner = value->child;
    AUTO_STRINGS strings line = {0};
    if (cJSON_IsArray(value))
        redact_as_line(value, &line, excerpt);
    for (size_t index = 0; inner && excerpt->room; inner = inner->next, index++) {
        AUTO_FREE char *key = inner->string ? shorten(inner->string, CLAIM_NAME_BYTES, excerpt) : NULL;
        cJSON *item = copy_shortened(inner, index < line.count ? line.items[index] : NULL, excerpt);
        if (key)
            cJSON_AddItemToObject(copy, key, item);
        else
            json_append(copy, item);
    }
    excerpt->is_cut |= inner != NULL;
    return copy;
}

// Returns whether it is whole.
static bool set_shortened(cJSON *body, const char *key, const char *text, size_t most)
{
    struct excerpt excerpt = {0};
    AUTO_FREE char *kept = text ? shorten(text, most, &excerpt) : NULL;
    json_set_string(body, key, kept);
    return !excerpt.is_redacted && !excerpt.is_cut;
}

void claim_call(const struct call *call, const struct tool_verdict *verdict, cJSON *body)
{
    struct excerpt excerpt = {.room = KEPT_BYTES};
    excerpt.is_redacted = !set_shortened(body, "tool", call->name, CLAIM_NAME_BYTES);
    set_shortened(body, "callId", call->id, CLAIM_ID_BYTES);
    json_set_string(body, "class", verdict->class ? class_name(verdict->class) : NULL);
    json_set_string(body, "rule", verdict->rule);
    set_shortened(body, "reason", verdict->reason, CLAIM_TEXT_BYTES);
    if (!call->args)
        return;
    AUTO_JSON cJSON *args = copy_shortened(call->args, NULL, &excerpt);
    AUTO_FREE char *text = json_text(args);
    // Escapes can make it several times as long.
    bool fits = strlen(text) <= CLAIM_ARGS_BYTES;
    json_set_string(body, "args", fits ? text : "{}");
    json_set_bool(body, "argsCut", excerpt.is_cut || !fits);
    json_set_bool(body, "redacted", excerpt.is_redacted);
}

void claim_result(const struct call *call, cJSON *body)
{
    set_shortened(body, "tool", call->name, CLAIM_NAME_BYTES);
    set_shortened(body, "callId", call->id, CLAIM_ID_BYTES);
    json_set_bool(body, "failed", call->has_failed);
    json_set_bool(body, "missesFile", call->misses_file);
    set_shortened(body, "file", call->misses_file ? call->file : NULL, CLAIM_TEXT_BYTES);
}
