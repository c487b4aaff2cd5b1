#include "control/owners.h"

#include <pwd.h>

#include "base/files.h"
#include "base/text.h"
#include "host/mount_table.h"
#include "policy/search.h"

struct views {
    mount_table inside, host;
};

static void views_free(struct views *views)
{
    mount_table_free(&views->inside);
    mount_table_free(&views->host);
}

static void add_aliases(const struct views *views, const char *literal, const char *wildcards,
                        strings *places)
{
    AUTO_STRINGS strings aliases = {0};
    mount_table_find_aliases(&views->inside, literal, &views->host, &aliases);
    vector_each(alias, &aliases)
        strings_keep(places, writers_place(*alias, wildcards));
}

static void find_on_host(const struct writer *writer, strings *places)
{
    CLEANUP(views_free) struct views views = {0};
    // Whoever was there has gone, and all that it could write is on record from its attach.
    if (mount_table_read_at_root(writer->context->root, &views.inside) < 0 ||
        mount_table_read_at_root(NULL, &views.host) < 0)
        return;
    vector_each(place, writer->places) {
        AUTO_FREE char *literal = writers_literal(*place);
        const char *wildcards = writers_wildcards(*place);
        add_aliases(&views, literal, wildcards, places);
        vector_each(mount, &views.inside) {
            AUTO_VECTOR struct progress progress = search_follow(literal, wildcards, mount->point);
            if ((progress.beneath || progress.left.count) && !text_equal(mount->point, literal))
                add_aliases(&views, mount->point, "", places);
        }
    }
}

static void record_for(uid_t owner, const strings *places, const char *cgroup)
{
    const struct passwd *account = getpwuid(owner);
    if (!account)
        return;
    AUTO_CONTEXT struct context context = {.home = copy_string(account->pw_dir)};
    struct writer writer = {&context, {true, owner}, places};
    writer_begin(&writer, cgroup);
    // Its lock is left to last as long as this process, since a guest has no cgroup here to go by.
    free(writer.name);
}

void owners_begin_writer(struct writer *writer, const char *cgroup)
{
    writer_begin(writer, cgroup);
    if (!writer->name || geteuid() != 0)
        return;
    bool is_container = writer->context->root;
    AUTO_STRINGS strings on_host = {0};
    if (is_container)
        find_on_host(writer, &on_host);
    const strings *places = is_container ? &on_host : writer->places;
    CLEANUP(intern_free) struct intern seen = {0};
    vector_each(place, places) {
        AUTO_FREE char *literal = writers_literal(*place);
        struct stat status;
        // Root owns /tmp, and whatever else every sandbox has.
        if (stat(literal, &status) < 0 || intern_holds(&seen, &status.st_uid, sizeof status.st_uid) ||
            (!is_container && (status.st_uid == writer->user.uid || status.st_uid == 0)))
            continue;
        intern_add(&seen, &status.st_uid, sizeof status.st_uid);
        record_for(status.st_uid, places, cgroup);
    }
}
