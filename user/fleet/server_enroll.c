// `picket fleet enroll` and `revoke`.
#include "base/error.h"
#include "base/files.h"
#include "base/terminal.h"
#include "fleet/deployment.h"
#include "fleet/names.h"
#include "fleet/server.h"

// A reload would not do: nats-server 2.9 leaves the imports of a new account out of one.
static void print_next_step(const struct deployment *deployment)
{
    AUTO_FREE char *folder = deployment_server_folder(deployment, 0);
    print_line(stdout,
               "For this to take effect, copy %s/members.conf to each server and restart nats-server.",
               folder);
}

int fleet_enroll(const struct fleet_args *args)
{
    char *directory = args->operands[0], **names = args->operands + 1;
    AUTO_DEPLOYMENT struct deployment deployment = NO_DEPLOYMENT;
    TRY(deployment_open(directory, &deployment));
    AUTO_STRINGS strings distinct = {0};
    for (char **name = names; *name; name++) {
        TRY(fleet_name_check(*name));
        if (deployment_is_enrolled(&deployment, *name))
            return fail(EEXIST, "%s is enrolled already; to replace its credentials, revoke it first", *name);
        strings_add_unique(&distinct, *name);
    }
    vector_each(name, &distinct)
        TRY(deployment_add(&deployment, *name, args_value(args, "admin")));
    TRY(deployment_save(&deployment));
    vector_each(name, &distinct) {
        AUTO_FREE char *path = deployment_credentials_path(&deployment, *name);
        print_line(stdout, "Enrolled %s; move %s to it.", *name, path);
    }
    print_next_step(&deployment);
    return 0;
}

int fleet_revoke(const struct fleet_args *args)
{
    char *directory = args->operands[0], **names = args->operands + 1;
    AUTO_DEPLOYMENT struct deployment deployment = NO_DEPLOYMENT;
    TRY(deployment_open(directory, &deployment));
    for (char **name = names; *name; name++)
        if (!deployment_is_enrolled(&deployment, *name))
            return fail(ENOENT, "\"%.100s\" is not enrolled; %s/roster.json lists those who are", *name,
                        directory);
    for (char **name = names; *name; name++)
        deployment_remove(&deployment, *name);
    TRY(deployment_save(&deployment));
    for (char **name = names; *name; name++) {
        AUTO_FREE char *path = deployment_credentials_path(&deployment, *name);
        unlink(path);
        print_line(stdout, "Revoked %s.", *name);
    }
    print_next_step(&deployment);
    return 0;
}
