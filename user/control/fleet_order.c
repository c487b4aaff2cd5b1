#include "control/fleet_order.h"

#include "base/error.h"
#include "base/text.h"
#include "config/host_labels.h"

struct order order_read(char **words)
{
    char **end = words;
    while (*end && !text_equal(*end, "--"))
        end++;
    return (struct order){words, *end ? end + 1 : end};
}

const char *order_value_at(const struct order *order, const char *name, size_t index)
{
    for (char **word = order->flags; word < order->operands; word++) {
        if (!text_starts_with(*word, "--") || !text_starts_with(*word + 2, name))
            continue;
        const char *rest = *word + 2 + strlen(name);
        if ((!*rest || *rest == '=') && !index--)
            return *rest ? rest + 1 : rest;
    }
    return NULL;
}

int order_number(const struct order *order, const char *name, long long least, long long most,
                 long long *number)
{
    const char *text = order_value(order, name);
    if (text && !text_to_number(text, least, most, number))
        return fail(EINVAL, "--%s takes a whole number from %lld to %lld, not \"%.100s\"", name, least, most,
                    text);
    return 0;
}

int order_labels(const struct order *order, cJSON *labels)
{
    const char *pair;
    for (size_t index = 0; (pair = order_value_at(order, "label", index)); index++)
        TRY(host_labels_add(labels, pair));
    return 0;
}
