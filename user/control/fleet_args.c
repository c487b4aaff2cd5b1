#include "control/fleet_args.h"

#include "base/error.h"
#include "base/text.h"
#include "config/host_labels.h"

struct fleet_args args_read(char **words)
{
    char **end = words;
    while (*end && !text_equal(*end, "--"))
        end++;
    return (struct fleet_args){words, *end ? end + 1 : end};
}

const char *args_value_at(const struct fleet_args *args, const char *name, size_t index)
{
    for (char **word = args->flags; word < args->operands; word++) {
        if (!text_starts_with(*word, "--") || !text_starts_with(*word + 2, name))
            continue;
        const char *rest = *word + 2 + strlen(name);
        if ((!*rest || *rest == '=') && !index--)
            return *rest ? rest + 1 : rest;
    }
    return NULL;
}

int args_number(const struct fleet_args *args, const char *name, long long least, long long most,
                long long *number)
{
    const char *text = args_value(args, name);
    if (text && !text_to_number(text, least, most, number))
        return fail(EINVAL, "--%s takes a whole number from %lld to %lld, not \"%.100s\"", name, least, most,
                    text);
    return 0;
}

int args_labels(const struct fleet_args *args, cJSON *labels)
{
    const char *pair;
    for (size_t index = 0; (pair = args_value_at(args, "label", index)); index++)
        TRY(host_labels_add(labels, pair));
    return 0;
}
