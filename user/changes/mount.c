// The steps that mount a dry run's layers over the host's directories.
#include "base/error.h"
#include "base/files.h"
#include "changes/layers.h"
#include "host/mount_table.h"

// The slots that one mount is made from, filled before any mount can hide them.
struct parts {
    const char *lower, *base, *base_work, *upper, *work;
};

static const char *open_within(struct script *script, const char *directory, const char *name)
{
    AUTO_FREE char *path = path_join(directory, name);
    return script_open(script, "open", path);
}

static int open_parts(const struct layer *layer, const struct layer *beneath, struct script *script,
                      struct parts *parts)
{
    parts->lower = script_open(script, layer->directory ? "open" : "hold", layer->root);
    if (!layer->directory)
        return 0;
    parts->upper = open_within(script, layer->directory, "upper");
    parts->work = open_within(script, layer->directory, "work");
    parts->base = beneath ? open_within(script, beneath->directory, "upper") : NO_SLOT;
    parts->base_work = NO_SLOT;
    // A base that lies within what it covers is mounted another way, which takes a closed work directory.
    if (!beneath || !path_is_within(beneath->directory, layer->root))
        return 0;
    AUTO_FREE char *work = path_join(layer->directory, "base-work");
    TRY(directory_make(work, 0500));
    parts->base_work = script_open(script, "open", work);
    return 0;
}

// With privileges, picket-launch stacks two overlays. The kernel refuses that on a file system that is itself
// stacked.
static bool lack_room_for_two(const struct dry_run *dry_run)
{
    vector_each(layer, &dry_run->layers) {
        AUTO_CLOSE int root = layer->directory && getuid() ? open(layer->root, O_PATH | O_CLOEXEC) : -1;
        if (mount_is_stacked(root))
            return true;
    }
    return false;
}

bool layers_need_user_namespace(const struct dry_run *dry_run)
{
    return script_obstacle() || lack_room_for_two(dry_run);
}

int layers_plan_mounts(const struct dry_run *dry_run, const struct dry_run *base, struct script *script)
{
    const struct layer *layers = dry_run->layers.items;
    if (lack_room_for_two(dry_run))
        script->forgoes_rights = "the dry run covers a directory that is itself on overlayfs or eCryptfs";
    AUTO_FREE struct parts *all = allocate(dry_run->layers.count * sizeof *all);
    for (size_t index = 0; index < dry_run->layers.count; index++)
        TRY(open_parts(&layers[index], layers_beneath(base, &layers[index]), script, &all[index]));
    for (size_t index = 0; index < dry_run->layers.count; index++) {
        const struct parts *parts = &all[index];
        if (layers[index].directory)
            script_step(script, "overlay", layers[index].root, parts->lower, parts->base, parts->base_work,
                        parts->upper, parts->work);
        else
            script_step(script, "restore", parts->lower, layers[index].root);
    }
    return 0;
}
