#include "host/mount_table.h"

#include <linux/magic.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/files.h"

#define MAX_TABLE_BYTES (64 << 20)

// The kernel writes a space, a tab, a line break and a backslash as a backslash and three octal digits.
static char *take_field(char **line)
{
    const char *field = strsep(line, " ");
    char *text = copy_string(field ? field : ""), *end = text;
    for (const char *at = text; *at; at++) {
        bool is_escape = *at == '\\' && strspn(at + 1, "01234567") >= 3;
        *end++ = (char)(is_escape ? strtol((char[]){at[1], at[2], at[3], '\0'}, NULL, 8) : *at);
        at += is_escape ? 3 : 0;
    }
    *end = '\0';
    return text;
}

int mount_table_read(const char *mountinfo, mount_table *mounts)
{
    AUTO_BUFFER struct buffer text = {0};
    TRY(file_read(AT_FDCWD, mountinfo, MAX_TABLE_BYTES, &text));
    for (char *rest = text.bytes, *line; (line = strsep(&rest, "\n")) && *line;) {
        char *tail = strstr(line, " - ");
        if (!tail)
            return fail(EPROTO, "%s is not a table of mounts", mountinfo);
        struct mount_entry *entry = vector_extend(mounts, 1);
        entry->id = strtoull(line, &line, 10);
        entry->parent = strtoull(line, &line, 10);
        unsigned major = (unsigned)strtoul(line, &line, 10);
        entry->device = makedev(major, (unsigned)strtoul(line + 1, &line, 10));
        line++;
        entry->root = take_field(&line);
        entry->point = take_field(&line);
        tail += strlen(" - ");
        entry->type = take_field(&tail);
        entry->source = take_field(&tail);
    }
    return 0;
}

int mount_table_read_at_root(const char *root, mount_table *mounts)
{
    AUTO_FREE char *process = path_parent(root ? root : "/proc/self/root");
    AUTO_FREE char *mountinfo = path_join(process, "mountinfo");
    return mount_table_read(mountinfo, mounts);
}

// Returns a string to free.
static char *rebase(const char *path, const char *from, const char *to)
{
    const char *rest = path + strlen(from);
    rest += *rest == '/';
    return *rest ? path_join(to, rest) : copy_string(to);
}

void mount_table_find_aliases(const mount_table *from, const char *path, const mount_table *to,
                              strings *aliases)
{
    const struct mount_entry *holder = NULL;
    vector_each(entry, from)
        if (path_is_within(path, entry->point) && (!holder || strlen(entry->point) >= strlen(holder->point)))
            holder = entry;
    if (!holder)
        return;
    AUTO_FREE char *within = rebase(path, holder->point, holder->root);
    vector_each(entry, to)
        if (entry->device == holder->device && path_is_within(within, entry->root))
            strings_keep(aliases, rebase(within, entry->root, entry->point));
}

void mount_table_free(mount_table *mounts)
{
    vector_each(entry, mounts) {
        free(entry->root);
        free(entry->point);
        free(entry->type);
        free(entry->source);
    }
    free(mounts->items);
}

uint64_t mount_id_of(int directory, const char *path)
{
    struct statx status;
    int flags = AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT;
    return statx(directory, path, flags, STATX_MNT_ID, &status) < 0 ? 0 : status.stx_mnt_id;
}

bool mount_is_stacked(int directory)
{
    struct statfs filesystem;
    return fstatfs(directory, &filesystem) == 0 &&
           (filesystem.f_type == OVERLAYFS_SUPER_MAGIC || filesystem.f_type == ECRYPTFS_SUPER_MAGIC);
}
