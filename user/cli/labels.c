#include "cli/labels.h"

#include "base/error.h"
#include "base/text.h"

#define MAX_LABELS 32
#define MAX_LABEL_BYTES 512

int labels_describe(const struct invocation *invocation, cJSON *body)
{
    json_set_string(body, "name", flag_value(invocation, "name"));
    vector_each(given, &invocation->flags) {
        if (!text_equal(given->flag->name, "label"))
            continue;
        const char *equals = strchr(given->value, '=');
        if (!equals || equals == given->value || strlen(given->value) > MAX_LABEL_BYTES)
            return fail(EINVAL, "--label takes KEY=VALUE, of up to %d bytes", MAX_LABEL_BYTES);
        AUTO_FREE char *raw = must(strndup(given->value, (size_t)(equals - given->value)));
        AUTO_FREE char *key = text_escaped(raw);
        cJSON *labels = json_section(body, "labels");
        if (json_member(labels, key))
            return fail(EINVAL, "the label \"%s\" is given twice", key);
        if (cJSON_GetArraySize(labels) == MAX_LABELS)
            return fail(EINVAL, "more than the limit of %d labels", MAX_LABELS);
        json_set_string(labels, key, equals + 1);
    }
    return 0;
}
