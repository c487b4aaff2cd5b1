#include "fleet/names.h"

#include <ctype.h>

#include "base/error.h"
#include "base/text.h"

int fleet_name_check(const char *name)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.");
    if (name[length] || length > FLEET_NAME_BYTES || !isalnum((unsigned char)name[0]) ||
        name[length - 1] == '.' || strstr(name, ".."))
        return fail(EINVAL,
                    "\"%.100s\" cannot be a name in the fleet: use up to %d letters, digits, dashes, "
                    "underscores and single dots, as in a host name",
                    name, FLEET_NAME_BYTES);
    return 0;
}
