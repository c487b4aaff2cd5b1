// What picket hands over, once it has checked the usage:
//   picket-fleet ACTION [--FLAG=VALUE | --FLAG]... -- [OPERAND]...
#pragma once

#include "base/json.h"

struct fleet_args {
    char **flags;    // Up to the "--".
    char **operands; // Followed by a NULL.
};

// `words` follow the action.
struct fleet_args args_read(char **words);
// The value of the flag's `index`th use, "" if it takes none, or NULL.
const char *args_value_at(const struct fleet_args *args, const char *name, size_t index);

static inline const char *args_value(const struct fleet_args *args, const char *name)
{
    return args_value_at(args, name, 0);
}

// Leaves *number alone if the flag was not given.
int args_number(const struct fleet_args *args, const char *name, long long least, long long most,
                long long *number);
// Adds each --label to the object.
int args_labels(const struct fleet_args *args, cJSON *labels);
