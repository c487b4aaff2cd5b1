// What picket hands over, once it has checked the usage:
//   picket-fleet ACTION [--FLAG=VALUE | --FLAG]... -- [OPERAND]...
#pragma once

#include "base/json.h"

struct order {
    char **flags;    // Up to the "--".
    char **operands; // Followed by a NULL.
};

// `words` follow the action.
struct order order_read(char **words);
// The value of the flag's `index`th use, "" if it takes none, or NULL.
const char *order_value_at(const struct order *order, const char *name, size_t index);

static inline const char *order_value(const struct order *order, const char *name)
{
    return order_value_at(order, name, 0);
}

// Leaves *number alone if the flag was not given.
int order_number(const struct order *order, const char *name, long long least, long long most,
                 long long *number);
// Adds each --label to the object.
int order_labels(const struct order *order, cJSON *labels);
