#include "explain/naming.h"

#include <linux/fs.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include "base/files.h"
#include "base/text.h"

// On 9P, statfs gives the type of the server's own file system.
static bool lies_beneath_9p(const char *path)
{
    bool found = false;
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    for (const struct mntent *mount; mounts && !found && (mount = getmntent(mounts));)
        found = text_equal(mount->mnt_type, "9p") && path_is_within(path, mount->mnt_dir) &&
                !text_equal(path, mount->mnt_dir);
    if (mounts)
        endmntent(mounts);
    return found;
}

static enum pk_naming naming_of_directory(const char *path)
{
    struct statfs filesystem;
    if (statfs(path, &filesystem) < 0)
        return PK_NAMING_EXACT;
    enum pk_naming naming = pk_naming_of_filesystem((unsigned long)filesystem.f_type);
    AUTO_CLOSE int directory = naming ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int flags = 0;
    if (directory >= 0 && ioctl(directory, FS_IOC_GETFLAGS, &flags) == 0 && (flags & FS_CASEFOLD_FL))
        return PK_NAMING_CASELESS;
    return naming;
}

enum pk_naming naming_of_path(const char *path)
{
    enum pk_naming naming = lies_beneath_9p(path) ? pk_naming_of_filesystem(V9FS_MAGIC) : PK_NAMING_EXACT;
    for (const char *slash = path; slash && slash[1]; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *directory = must(strndup(path, (size_t)(slash - path) + 1));
        naming = pk_looser_naming(naming, naming_of_directory(directory));
    }
    return naming;
}
