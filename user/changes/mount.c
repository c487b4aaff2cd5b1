// The directories of a dry run's layers, and the steps that mount them over the host's.
#include "base/error.h"
#include "base/files.h"
#include "changes/layers.h"
#include "host/mount_table.h"

// The top of an overlay takes its mode, and as far as we may set them its owner and group, from the upper
// directory.
static int copy_owner_and_mode(const char *model, const char *upper, bool keeps_group)
{
    struct stat status;
    if (stat(model, &status) < 0 || (keeps_group && chown(upper, status.st_uid, status.st_gid) < 0 &&
                                     chown(upper, (uid_t)-1, status.st_gid) < 0 && errno != EPERM))
        return -1;
    return chmod(upper, status.st_mode & ALLPERMS);
}

static int make_overlay(const struct layer *layer, const struct layer *beneath, bool keeps_group,
                        struct script *opens, struct script *mounts)
{
    AUTO_FREE char *upper = path_join(layer->directory, "upper");
    AUTO_FREE char *work = path_join(layer->directory, "work");
    AUTO_FREE char *base = beneath ? path_join(beneath->directory, "upper") : NULL;
    // A base that lies within what it covers is mounted another way, which takes a closed work directory.
    AUTO_FREE char *base_work = beneath && path_is_within(beneath->directory, layer->root)
                                    ? path_join(layer->directory, "base-work")
                                    : NULL;
    TRY(directory_make(upper, 0700));
    TRY(directory_make(work, 0700));
    if (copy_owner_and_mode(base ? base : layer->root, upper, keeps_group) < 0)
        return fail_errno("cannot make a layer for %s", layer->root);
    if (base_work)
        TRY(directory_make(base_work, 0500));
    const char *parts[] = {layer->root, base, base_work, upper, work};
    script_step(mounts, "overlay", layer->root);
    for (size_t index = 0; index < ARRAY_LENGTH(parts); index++)
        script_step(mounts, parts[index] ? script_open(opens, "open", parts[index]) : NO_SLOT);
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

int layers_make(struct dry_run *dry_run, const struct dry_run *base, struct script *script)
{
    if (lack_room_for_two(dry_run))
        script->forgoes_rights = "the dry run covers a directory that is itself on overlayfs or eCryptfs";
    dry_run->keeps_groups = !script->forgoes_rights && !script_obstacle();
    // These come last, so that every slot is filled before any mount can hide it.
    AUTO_SCRIPT struct script mounts = {0};
    vector_each(layer, &dry_run->layers) {
        if (layer->directory)
            TRY(make_overlay(layer, layers_beneath(base, layer), dry_run->keeps_groups, script, &mounts));
        else
            script_step(&mounts, "restore", script_open(script, "hold", layer->root), layer->root);
    }
    strings_add_copies(&script->steps, &mounts.steps);
    return 0;
}
