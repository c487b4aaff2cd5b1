#include "changes/layers.h"

#include <sys/statvfs.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "host/mount_table.h"
#include "shared/kernel_files.h"

#define MAX_PLACES 1000

const struct layer *layers_find(const struct dry_run *dry_run, const char *path)
{
    const struct layer *found = NULL;
    vector_each(layer, &dry_run->layers)
        if (path_is_within(path, layer->root) && (!found || strlen(layer->root) > strlen(found->root)))
            found = layer;
    return found;
}

static const struct layer *layer_at(const struct dry_run *dry_run, const char *root)
{
    const struct layer *layer = layers_find(dry_run, root);
    return layer && text_equal(layer->root, root) ? layer : NULL;
}

static bool holds_changes(const struct layer *layer)
{
    return layer && layer->directory && !layer->is_scratch;
}

const struct layer *layers_beneath(const struct dry_run *base, const struct layer *layer)
{
    const struct layer *found = base ? layer_at(base, layer->root) : NULL;
    return holds_changes(found) ? found : NULL;
}

char *layers_locate(const struct dry_run *dry_run, const char *path)
{
    const struct layer *layer = layers_find(dry_run, path);
    return holds_changes(layer) ? format_string("%s/upper%s", layer->directory, path + strlen(layer->root))
                                : NULL;
}

static bool is_real_directory(const char *path)
{
    AUTO_FREE char *resolved = realpath(path, NULL);
    return resolved && text_equal(resolved, path) && path_is_directory(path);
}

static bool holds_writable_files(const char *directory)
{
    struct statfs status;
    return statfs(directory, &status) == 0 && !(status.f_flags & ST_RDONLY) &&
           status.f_type != DEVPTS_SUPER_MAGIC && !pk_is_control_filesystem((unsigned long)status.f_type) &&
           faccessat(AT_FDCWD, directory, X_OK, AT_EACCESS) == 0;
}

// The directory to overlay, or NULL for none. The hooks deny any write that would not go to an overlay.
static char *root_for(const struct context *context, const struct pattern *place)
{
    const char *path = place->literal;
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    if (context_hides(context, path) || (path_is_within(path, "/dev") && !path_is_within(path, "/dev/shm")) ||
        (exists && !S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode)))
        return NULL;
    AUTO_FREE char *root = copy_string(path);
    while (!is_real_directory(root) && root[1]) {
        AUTO_FREE char *child = root;
        root = path_parent(child);
    }
    return holds_writable_files(root) && (exists || faccessat(AT_FDCWD, root, W_OK, AT_EACCESS) == 0)
               ? TAKE(root)
               : NULL;
}

// A mount point cannot be removed, so `rm -rf out` works only if the overlay is on the parent. That is safe
// only if the parent holds no mount and not the daemon's socket, which the overlay would hide.
static bool can_cover_parent(const struct plan *plan, const mount_table *mounts, const char *parent)
{
    vector_each(mount, mounts)
        if (path_is_within(mount->point, parent) && !text_equal(mount->point, parent))
            return false;
    return !plan_hides(plan, parent) && !path_is_within(INSIDE_SOCKET, parent) &&
           faccessat(AT_FDCWD, parent, R_OK | W_OK, AT_EACCESS) == 0;
}

static void add_layer(struct dry_run *dry_run, const char *root, bool is_overlay, bool is_scratch)
{
    if (!layer_at(dry_run, root))
        vector_push(&dry_run->layers,
                    {copy_string(root),
                     is_overlay ? format_string("%s/%zu", dry_run->directory, dry_run->layers.count) : NULL,
                     is_scratch});
}

static int cover_places(const struct plan *plan, const mount_table *mounts, bool is_scratch,
                        struct dry_run *dry_run)
{
    const struct context *context = &plan->context;
    if (context->overlaid.count > MAX_PLACES)
        return fail(E2BIG,
                    "a dry run can cover at most %d writable places; list the directories that hold them",
                    MAX_PLACES);
    AUTO_STRINGS strings roots = {0};
    vector_each(place, &context->overlaid) {
        AUTO_FREE char *root = root_for(context, place);
        if (!root)
            continue;
        if (text_equal(root, "/"))
            return fail(EINVAL,
                        "a dry run cannot cover /, which it would have to for %s%s; allow writing only "
                        "beneath a directory that exists",
                        place->literal, place->wildcards);
        AUTO_FREE char *parent = path_parent(root);
        bool is_removable = !*place->wildcards && text_equal(root, place->literal);
        strings_keep(&roots,
                     is_removable && can_cover_parent(plan, mounts, parent) ? TAKE(parent) : TAKE(root));
    }
    vector_sort(&roots, text_compare_items);
    vector_each(root, &roots) {
        const struct layer *outer = layers_find(dry_run, *root);
        if (!outer || mount_id_of(AT_FDCWD, outer->root) != mount_id_of(AT_FDCWD, *root))
            add_layer(dry_run, *root, true, is_scratch);
    }
    return 0;
}

static bool may_be_written(const struct context *context, const char *path)
{
    vector_each(place, &context->overlaid)
        if (path_is_within(path, place->literal))
            return true;
    return false;
}

// An overlay shows one file system, so what is mounted beneath its root has to be mounted again.
static int cover_mount(const struct context *context, const char *path, struct dry_run *dry_run)
{
    AUTO_FREE char *parent = path_parent(path);
    const struct layer *outer = layers_find(dry_run, parent);
    if (!outer)
        return 0;
    // Only root may see what a mount hides.
    if (geteuid() != 0)
        return fail(EPERM,
                    "a dry run has to cover %s, and only root can, because %s is mounted in it; use sudo, "
                    "or unmount that",
                    outer->root, path);
    uint64_t mount = mount_id_of(AT_FDCWD, path);
    if (mount && mount != mount_id_of(AT_FDCWD, parent))
        add_layer(dry_run, path,
                  may_be_written(context, path) && is_real_directory(path) && holds_writable_files(path),
                  outer->is_scratch);
    return 0;
}

// Connecting to a socket through an overlay fails before any hook judges or logs it, so sockets are mounted
// back on top. The exception is one that the sandbox may remove but not connect to: a mount cannot be
// removed.
static void keep_sockets(const struct plan *plan, struct dry_run *dry_run)
{
    AUTO_BUFFER struct buffer table = {0};
    file_read(AT_FDCWD, "/proc/net/unix", SIZE_MAX, &table);
    for (char *rest = table.bytes, *line; (line = strsep(&rest, "\n"));) {
        const char *bound = strstr(line, " /");
        AUTO_FREE char *path = bound ? realpath(bound + 1, NULL) : NULL;
        struct stat status;
        if (path && layers_find(dry_run, path) && stat(path, &status) == 0 && S_ISSOCK(status.st_mode) &&
            (!query_allows(plan->compiled.tables, path, true) ||
             query_unix(plan_rules(plan), path).rule != PK_RULE_EGRESS))
            add_layer(dry_run, path, false, true);
    }
}

int layers_plan(const struct launch *launch, const struct dry_run *base, struct dry_run *dry_run)
{
    const struct context *context = &launch->plan.context;
    if (base)
        vector_each(layer, &base->layers)
            if (holds_changes(layer))
                add_layer(dry_run, layer->root, true, true);
    AUTO_MOUNT_TABLE mount_table mounts = {0};
    TRY(mount_table_read("/proc/self/mountinfo", &mounts));
    TRY(cover_places(&launch->plan, &mounts, base, dry_run));
    if (launch->cache_source)
        add_layer(dry_run, launch->cache_source, true, true);
    vector_each(mount, &mounts)
        TRY(cover_mount(context, mount->point, dry_run));
    keep_sockets(&launch->plan, dry_run);
    vector_sort(&dry_run->layers, text_compare_items);
    return 0;
}
