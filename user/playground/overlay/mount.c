// Mounting a dry run's layers over the host's directories.
#include <linux/openat2.h>
#include <sys/mount.h>
#include <sys/statvfs.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "playground/overlay/layers.h"

// With these, a layer holds whole files under their own names, whoever mounts it and however the kernel
// was built. Nothing is synced, since a change set has the hashes to tell what a crash has damaged.
#define OPTIONS "userxattr,index=off,metacopy=off,xino=off,volatile"
#define HELD "/proc/self/fd/%d"

// What one mount is made from, opened before any mount can hide it. Each may be -1.
struct parts {
    int lower, upper, work;
    int base_upper, base_work;
};

static int hold_directory(const char *directory, const char *name, int *held)
{
    AUTO_FREE char *path = name ? path_join(directory, name) : copy_string(directory);
    *held = open_resolving(AT_FDCWD, path, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    return *held < 0 ? fail_errno("cannot open %s", path) : 0;
}

static int hold_parts(const struct layer *layer, const struct layer *beneath, struct parts *parts)
{
    if (!layer->directory) {
        parts->lower =
            open_tree(AT_FDCWD, layer->root, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_NO_AUTOMOUNT);
        return parts->lower < 0 && errno != ENOENT ? fail_errno("cannot keep %s visible", layer->root) : 0;
    }
    TRY(hold_directory(layer->root, NULL, &parts->lower));
    TRY(hold_directory(layer->directory, "upper", &parts->upper));
    TRY(hold_directory(layer->directory, "work", &parts->work));
    if (!beneath)
        return 0;
    TRY(hold_directory(beneath->directory, "upper", &parts->base_upper));
    // An upper directory may lie in a lower one, but a lower one may not: that takes two mounts.
    if (!path_is_within(beneath->directory, layer->root))
        return 0;
    AUTO_FREE char *work = path_join(layer->directory, "base-work");
    TRY(directory_make(work, 0700));
    return hold_directory(work, NULL, &parts->base_work);
}

static int mount_overlay(const char *root, int middle, int lower, int upper, int work)
{
    struct statvfs status;
    if (fstatvfs(lower, &status) < 0)
        return fail_errno("cannot examine %s", root);
    unsigned long flags = MS_NOSUID | MS_NODEV | (status.f_flag & ST_NOEXEC ? MS_NOEXEC : 0);
    AUTO_FREE char *above = middle < 0 ? copy_string("") : format_string(HELD ":", middle);
    AUTO_FREE char *options = format_string(OPTIONS ",lowerdir=%s" HELD ",upperdir=" HELD ",workdir=" HELD,
                                            above, lower, upper, work);
    // overlayfs keeps its mounter's rights, and needs more than a user's for its own directory.
    TRY(identity_use_full_rights(true));
    int error = mount(PK_MOUNT_NAME, root, "overlay", flags, options) < 0 ? errno : 0;
    TRY(identity_use_full_rights(false));
    // If it cannot use the upper directory, it settles for being read-only.
    if (!error && (statvfs(root, &status) < 0 || (status.f_flag & ST_RDONLY)))
        error = EROFS;
    if (!error)
        return 0;
    return fail(error,
                "cannot mount an overlay on %s (%s); the kernel needs overlayfs, ~/" STATE_DIRECTORY_IN_HOME
                " has to be on a local disk, and `dmesg` may say more",
                root, strerror(error));
}

static int mount_layer(const struct layer *layer, const struct parts *parts)
{
    if (!layer->directory)
        return parts->lower >= 0 &&
                       move_mount(parts->lower, "", AT_FDCWD, layer->root, MOVE_MOUNT_F_EMPTY_PATH) < 0 &&
                       errno != ENOENT
                   ? fail_errno("cannot keep %s visible", layer->root)
                   : 0;
    if (parts->base_work < 0)
        return mount_overlay(layer->root, parts->base_upper, parts->lower, parts->upper, parts->work);
    AUTO_CLOSE int merged = -1;
    TRY(mount_overlay(layer->root, -1, parts->lower, parts->base_upper, parts->base_work));
    TRY(hold_directory(layer->root, NULL, &merged));
    return mount_overlay(layer->root, -1, merged, parts->upper, parts->work);
}

int layers_mount(const struct dry_run *dry_run, const struct dry_run *base)
{
    const struct layer *layers = dry_run->layers.items;
    VECTOR(struct parts) held = {0};
    int result = 0;
    for (size_t index = 0; result == 0 && index < dry_run->layers.count; index++) {
        vector_push(&held, {-1, -1, -1, -1, -1});
        result = hold_parts(&layers[index], layers_beneath(base, &layers[index]), &held.items[index]);
    }
    vector_each(parts, &held) {
        if (result == 0)
            result = mount_layer(&layers[parts - held.items], parts);
        int *each[] = {&parts->lower, &parts->upper, &parts->work, &parts->base_upper, &parts->base_work};
        for (size_t index = 0; index < ARRAY_LENGTH(each); index++)
            close_descriptor(each[index]);
    }
    free(held.items);
    return result;
}
