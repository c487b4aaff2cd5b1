// picket-fleet: all that speaks to a NATS server. picketd starts it with no arguments and no rights,
// and `picket fleet` hands over to it.
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/helper.h"
#include "base/text.h"
#include "fleet/admin.h"
#include "fleet/agent.h"
#include "fleet/bundle_log.h"

#define STATUS_TRY_AGAIN 1
#define STATUS_BAD_INPUT 2

// Each returns the exit status, or a negative errno with the error message set.
static const struct {
    const char *name;
    int (*run)(const struct fleet_args *args);
} actions[] = {
    {"keygen", fleet_keygen},     {"apply", fleet_apply},   {"promote", fleet_promote},
    {"rollback", fleet_rollback}, {"sign", fleet_sign},     {"status", fleet_status},
    {"history", fleet_history},   {"forget", fleet_forget}, {"init", fleet_init},
    {"enroll", fleet_enroll},     {"revoke", fleet_revoke}, {"setup", fleet_setup},
    {"read", fleet_read},
};

static int dispatch(const char *name, char **words)
{
    struct fleet_args args = args_read(words);
    for (size_t index = 0; index < ARRAY_LENGTH(actions); index++)
        if (text_equal(actions[index].name, name))
            return actions[index].run(&args);
    return fail(EINVAL, "picket starts this program; see `picket fleet --help`");
}

int main(int argc, char **argv)
{
    if (sodium_init() < 0)
        abort();
    // The forwarder's thread may be inside libnats or OpenSSL, which exit would tear down under it.
    if (argc < 2)
        _exit(helper_begin() ?: agent_run());
    program_invocation_short_name = "picket";
    int status = dispatch(argv[1], argv + 2);
    vector_each(key, &bundle_log.keys)
        sodium_memzero(key, sizeof *key);
    connection_drop(&admin_connection);
    if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        status = fail(EIO, "cannot write the output");
    if (status >= 0)
        return status;
    say("%s", error_message());
    return status == -ECONNREFUSED || status == -ETIMEDOUT || status == -ENOTCONN || status == -EBUSY
               ? STATUS_TRY_AGAIN
               : STATUS_BAD_INPUT;
}
