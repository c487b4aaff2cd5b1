#include "probe/variables.h"

#include "base/error.h"
#include "base/text.h"
#include "probe/corpus.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static const char *const filled_keys[] = {"target", "to",     "argv",   "interpreter",
                                          "input",  "output", "absent", "workspace"};

int variables_check_name(const char *name)
{
    if (!*name || name[strspn(name, NAME_CHARACTERS)])
        return fail(EINVAL, "\"%.100s\" cannot name a variable: use letters, digits and _", name);
    if (text_is_any(name, STRINGS("picket", "corpus", "scratch")))
        return fail(EINVAL, "{{%s}} is built in; choose another name", name);
    return 0;
}

// The length of the name, or 0 if no variable starts here.
static size_t name_at(const char *text)
{
    size_t length = text_starts_with(text, "{{") ? strspn(text + 2, NAME_CHARACTERS) : 0;
    return length && text_starts_with(text + 2 + length, "}}") ? length : 0;
}

static void replace_text(const cJSON *string, struct buffer *text)
{
    must(cJSON_SetValuestring((cJSON *)string, buffer_text(text)));
}

static int fill_string(const cJSON *variables, const cJSON *string, int *missing)
{
    AUTO_BUFFER struct buffer filled = {0};
    for (const char *at = string->valuestring; *at;) {
        size_t length = name_at(at);
        if (!length) {
            buffer_add_byte(&filled, *at++);
            continue;
        }
        AUTO_FREE char *name = must(strndup(at + 2, length));
        const cJSON *value = json_member(variables, name);
        if (cJSON_IsString(value))
            buffer_add_string(&filled, value->valuestring);
        else
            error_set("{{%.100s}} has no value", name);
        if (!value)
            return -ENOENT;
        *missing += !cJSON_IsString(value);
        at += length + strlen("{{}}");
    }
    replace_text(string, &filled);
    return 0;
}

int variables_fill(const cJSON *variables, cJSON *probe)
{
    int missing = 0;
    for (size_t index = 0; index < ARRAY_LENGTH(filled_keys); index++)
        each_listed(string, json_member(probe, filled_keys[index]))
            TRY(fill_string(variables, string, &missing));
    return missing;
}

static void protect_string(const cJSON *string)
{
    AUTO_BUFFER struct buffer text = {0};
    for (const char *at = string->valuestring; *at; at++)
        if (name_at(at))
            buffer_add_string(&text, "\\x7b");
        else
            buffer_add_byte(&text, *at);
    replace_text(string, &text);
}

void variables_protect(cJSON *probe)
{
    for (size_t index = 0; index < ARRAY_LENGTH(filled_keys); index++)
        each_listed(string, json_member(probe, filled_keys[index]))
            if (cJSON_IsString(string))
                protect_string(string);
}
