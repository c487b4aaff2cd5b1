#include "config/host_labels.h"

#include "base/error.h"
#include "base/text.h"

#define MAX_LABELS 32
#define MAX_WORD_BYTES 63

static bool is_word(const char *text)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-/";
    return text && *text && !text[strspn(text, allowed)] && strlen(text) <= MAX_WORD_BYTES;
}

int host_labels_check(const cJSON *labels)
{
    if (!cJSON_IsObject(labels) || cJSON_GetArraySize(labels) > MAX_LABELS)
        return fail(EINVAL, "labels are an object of up to %d strings", MAX_LABELS);
    json_each(label, labels) {
        if (!is_word(label->string) || !is_word(cJSON_GetStringValue(label)))
            return fail(EINVAL,
                        "the label \"%.100s\": its key and its value are each a string of 1 to %d letters, "
                        "digits and _.-/",
                        label->string, MAX_WORD_BYTES);
        if (json_member(labels, label->string) != label)
            return fail(EINVAL, "the label \"%s\" is given twice; a host has one value for it",
                        label->string);
    }
    return 0;
}

int host_labels_add(cJSON *labels, const char *pair)
{
    const char *equals = strchr(pair, '=');
    if (!equals)
        return fail(EINVAL, "--label takes KEY=VALUE, not \"%.100s\"", pair);
    AUTO_FREE char *key = must(strndup(pair, (size_t)(equals - pair)));
    must(cJSON_AddStringToObject(labels, key, equals + 1));
    return host_labels_check(labels);
}

bool host_labels_include(const cJSON *labels, const cJSON *wanted)
{
    json_each(label, wanted)
        if (!text_equal(json_string(labels, label->string, ""), label->valuestring))
            return false;
    return true;
}

char *host_labels_format(const cJSON *labels)
{
    struct buffer text = {0};
    json_each(label, labels)
        buffer_format(&text, "%s%s=%s", text.length ? "," : "", label->string, label->valuestring);
    return buffer_take(&text);
}
