#include "base/error.h"
#include "policy/settings.h"

// Returns whether the value stays. A list with a gap could mean something else, so it goes whole.
// NOLINTNEXTLINE(misc-no-recursion): cJSON has bounded the depth.
static bool filter(struct settings_copy *copy, cJSON *value, const char *key, const char *name)
{
    if (settings_omit(copy, key))
        return false;
    if (cJSON_IsString(value))
        return settings_keep(copy, key, name, value->valuestring);
    if (!value->child) {
        AUTO_FREE char *spelt = json_text(value);
        return !cJSON_IsNumber(value) || settings_keep(copy, key, name, spelt);
    }
    for (cJSON *item = value->child, *next; item; item = next) {
        next = item->next;
        AUTO_FREE char *inner = item->string ? settings_join(key, item->string) : NULL;
        if (filter(copy, item, inner ? inner : key, inner ? item->string : name))
            continue;
        if (!inner)
            return false;
        cJSON_Delete(cJSON_DetachItemViaPointer(value, item));
    }
    return true;
}

int settings_scan_json(struct settings_copy *copy, const char *text)
{
    if (!text[strspn(text, " \t\n")])
        return 0;
    const char *end = text;
    AUTO_JSON cJSON *document = cJSON_ParseWithOpts(text, &end, true);
    if (!cJSON_IsObject(document) || !filter(copy, document, "", ""))
        return settings_reject(text, document ? text : end);
    AUTO_FREE char *spelt = must(cJSON_Print(document));
    buffer_format(&copy->text, "%s\n", spelt);
    return 0;
}
