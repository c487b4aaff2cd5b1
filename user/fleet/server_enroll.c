// `picket fleet enroll` and `revoke`.
#include "base/error.h"
#include "base/files.h"
#include "base/terminal.h"
#include "fleet/admin.h"
#include "fleet/credentials.h"
#include "fleet/deployment.h"

// A reload would not do: nats-server 2.9 leaves the imports of a new account out of one.
static void print_next_step(void)
{
    AUTO_FREE char *folder = deployment_server_folder(0);
    print_line(stdout,
               "For this to take effect, copy %s/members.conf to each server and restart nats-server.",
               folder);
}

int fleet_enroll(const struct fleet_args *args)
{
    char *directory = args->operands[0], **names = args->operands + 1;
    TRY(deployment_open(directory));
    AUTO_STRINGS strings distinct = {0};
    for (char **name = names; *name; name++) {
        TRY(fleet_name_check(*name));
        if (json_member(deployment.members, *name))
            return fail(EEXIST, "%s is enrolled already; to replace its credentials, revoke it first", *name);
        strings_add_unique(&distinct, *name);
    }
    vector_each(name, &distinct)
        TRY(deployment_add(*name, args_value(args, "admin")));
    TRY(deployment_save());
    vector_each(name, &distinct) {
        AUTO_FREE char *path = deployment_credentials_path(*name);
        print_line(stdout, "Enrolled %s; move %s to it.", *name, path);
    }
    print_next_step();
    return 0;
}

int fleet_revoke(const struct fleet_args *args)
{
    char *directory = args->operands[0], **names = args->operands + 1;
    TRY(deployment_open(directory));
    for (char **name = names; *name; name++)
        if (!json_member(deployment.members, *name))
            return fail(ENOENT, "\"%.100s\" is not enrolled; %s/roster.json lists those who are", *name,
                        directory);
    for (char **name = names; *name; name++)
        cJSON_DeleteItemFromObjectCaseSensitive(deployment.members, *name);
    TRY(deployment_save());
    for (char **name = names; *name; name++) {
        AUTO_FREE char *path = deployment_credentials_path(*name);
        unlink(path);
        print_line(stdout, "Revoked %s.", *name);
    }
    print_next_step();
    return 0;
}
