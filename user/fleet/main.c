// picket-fleet: all that speaks to a NATS server. picketd starts it with no arguments and no rights,
// and `picket fleet` hands over to it.
#include <sodium.h>
#include <stdio.h>

#include "base/error.h"
#include "base/text.h"
#include "fleet/order.h"
#include "fleet/reader.h"
#include "fleet/server.h"

#define STATUS_UNREACHABLE 1
#define STATUS_BAD_INPUT 2

// Each returns the exit status, or a negative errno with the error message set.
static const struct {
    const char *name;
    int (*run)(const struct order *order);
} actions[] = {
    {"init", fleet_init},   {"enroll", fleet_enroll}, {"revoke", fleet_revoke},
    {"setup", fleet_setup}, {"read", fleet_read},
};

static int dispatch(const char *name, char **words)
{
    struct order order = order_read(words);
    for (size_t index = 0; index < ARRAY_LENGTH(actions); index++)
        if (text_equal(actions[index].name, name))
            return actions[index].run(&order);
    return fail(EINVAL, "picket starts this program; see `picket fleet --help`");
}

int main(int argc, char **argv)
{
    if (sodium_init() < 0)
        abort();
    program_invocation_short_name = "picket";
    int status = dispatch(argc > 1 ? argv[1] : "", argv + 1 + (argc > 1));
    if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        status = fail(EIO, "cannot write the output");
    if (status >= 0)
        return status;
    say("%s", error_message());
    return status == -ECONNREFUSED || status == -ETIMEDOUT ? STATUS_UNREACHABLE : STATUS_BAD_INPUT;
}
