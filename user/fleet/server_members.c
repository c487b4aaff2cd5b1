// `picket fleet enroll` and `revoke`.
#include "base/error.h"
#include "base/files.h"
#include "base/terminal.h"
#include "base/text.h"
#include "fleet/names.h"
#include "fleet/roster.h"
#include "fleet/server.h"

// A reload would not do: nats-server 2.9 leaves the imports of a new account out of one.
static void print_next_step(const struct roster *roster)
{
    AUTO_FREE char *folder = roster_server_folder(roster, 0);
    print_line(stdout, "For it to count, copy %s/members.conf to each server and restart nats-server.",
               folder);
}

int fleet_enroll(const struct order *order)
{
    char *directory = order->operands[0], **names = order->operands + 1;
    AUTO_ROSTER struct roster roster = NO_ROSTER;
    TRY(roster_open(directory, &roster));
    AUTO_STRINGS strings distinct = {0};
    for (char **name = names; *name; name++) {
        TRY(fleet_name_check(*name));
        if (roster_holds(&roster, *name))
            return fail(EEXIST, "%s is enrolled already; to replace its credentials, revoke it first", *name);
        strings_add_unique(&distinct, *name);
    }
    vector_each(name, &distinct)
        TRY(roster_add(&roster, *name, order_value(order, "admin")));
    TRY(roster_save(&roster));
    vector_each(name, &distinct) {
        AUTO_FREE char *path = roster_credentials_path(&roster, *name);
        print_line(stdout, "Enrolled %s; move %s to it.", *name, path);
    }
    print_next_step(&roster);
    return 0;
}

int fleet_revoke(const struct order *order)
{
    char *directory = order->operands[0], **names = order->operands + 1;
    AUTO_ROSTER struct roster roster = NO_ROSTER;
    TRY(roster_open(directory, &roster));
    for (char **name = names; *name; name++)
        if (!roster_holds(&roster, *name))
            return fail(ENOENT, "\"%.100s\" is not enrolled; %s/roster.json lists those who are", *name,
                        directory);
    for (char **name = names; *name; name++)
        roster_remove(&roster, *name);
    TRY(roster_save(&roster));
    for (char **name = names; *name; name++) {
        AUTO_FREE char *path = roster_credentials_path(&roster, *name);
        unlink(path);
        print_line(stdout, "Revoked %s.", *name);
    }
    print_next_step(&roster);
    return 0;
}
