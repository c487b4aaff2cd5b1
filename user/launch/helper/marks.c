// Tells a user what overlayfs has noted on the directories of their own layer, in attributes that only root
// can read.
#include <linux/capability.h>
#include <linux/limits.h>
#include <sys/xattr.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "control/launch_protocol.h"
#include "control/layer_marks.h"
#include "launch/helper/helper.h"

static struct buffer marks;

// `held` is a descriptor's number, and so its path. One that is not set is "".
static int read_attribute(const char *held, const char *name, char value[PATH_MAX])
{
    int length = WITH_RIGHTS(RIGHT(SYS_ADMIN), (int)getxattr(held, name, value, PATH_MAX - 1));
    if (length < 0 && errno != ENODATA)
        return fail_errno("cannot read %s", name);
    value[length < 0 ? 0 : length] = '\0';
    return 0;
}

int step_read_marks(char **operands)
{
    // There, every such attribute would seem to be missing.
    if (authority == IN_NAMESPACE)
        return fail(EPERM, LAUNCH_HELPER " did not get root's rights, as it had when the dry run began");
    long long directory;
    struct stat status;
    if (!text_to_number(operands[0], 0, INT32_MAX, &directory) || fstat((int)directory, &status) < 0 ||
        !S_ISDIR(status.st_mode) || (authority != AS_ROOT && status.st_uid != getuid()))
        return fail(EPERM, "a layer has to be in directories of your own");
    AUTO_FREE char *held = format_string("%lld", directory);
    char opaque[PATH_MAX], redirect[PATH_MAX];
    TRY(read_attribute(held, "trusted.overlay.opaque", opaque));
    TRY(read_attribute(held, "trusted.overlay.redirect", redirect));
    buffer_format(&marks, "%c%s%c", text_equal(opaque, "y") ? MARK_OPAQUE : MARK_MERGED, redirect, '\0');
    return 0;
}

int step_write_marks(char **operands)
{
    return descriptor_write((int)strtol(operands[0], NULL, 10), marks.bytes, marks.length);
}
