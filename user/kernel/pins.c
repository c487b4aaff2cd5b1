#include "kernel/pins.h"

#include <bpf/bpf.h>
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "host/process.h"

void pins_remove(const char *directory)
{
    AUTO_STRINGS strings pins = {0};
    directory_list(AT_FDCWD, directory, &pins);
    vector_each(pin, &pins) {
        AUTO_FREE char *path = path_join(directory, *pin);
        unlink(path);
    }
    rmdir(directory);
}

void pins_drop_other_links(const char *kept)
{
    AUTO_STRINGS strings sets = {0};
    directory_list(AT_FDCWD, PIN_DIRECTORY, &sets);
    vector_each(set, &sets) {
        AUTO_FREE char *path = path_join(PIN_DIRECTORY, *set);
        if (text_starts_with(*set, "links-") && !text_equal(path, kept))
            pins_remove(path);
    }
}

// A bpffs that goes away with a private mount namespace would take enforcement with it, silently.
static int mount_bpffs(void)
{
    struct statfs filesystem;
    if (statfs(BPF_DIRECTORY, &filesystem) == 0 && filesystem.f_type == BPF_FS_MAGIC)
        return 0;
    if (process_namespace(getpid(), "mnt") != process_namespace(1, "mnt"))
        return fail(ENOENT,
                    BPF_DIRECTORY " is not mounted. Fix: on the host, mount -t bpf bpf " BPF_DIRECTORY);
    return mount("bpf", BPF_DIRECTORY, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=0700") < 0
               ? fail_errno("cannot mount " BPF_DIRECTORY)
               : 0;
}

// Every version keeps these two facts where they are: the layout's number starts `settings`, and
// `cgroups` has a key for each live sandbox.
static int check_layout(void)
{
    AUTO_CLOSE int settings = bpf_obj_get(MAP_PINS "/settings");
    AUTO_CLOSE int cgroups = bpf_obj_get(MAP_PINS "/cgroups");
    struct bpf_map_info map = {0};
    if (settings < 0 || bpf_obj_get_info_by_fd(settings, &map, &(__u32){sizeof map}) < 0)
        return 0;
    AUTO_FREE __u32 *version = allocate(map.value_size + sizeof *version);
    if (bpf_map_lookup_elem(settings, &(__u32){0}, version) < 0 || !*version || *version == PK_LAYOUT_VERSION)
        return 0;
    if (cgroups >= 0 && bpf_map_get_next_key(cgroups, NULL, &(__u64){0}) == 0)
        return fail(EPROTO,
                    "the pinned state has layout %u, and this picket knows layout %d. Its sandboxes are "
                    "still enforced. "
                    "Fix: end them with the picket that started them",
                    *version, PK_LAYOUT_VERSION);
    pins_drop_other_links("");
    pins_remove(MAP_PINS);
    return 0;
}

int pins_prepare(void)
{
    TRY(mount_bpffs());
    TRY(check_layout());
    TRY(directory_make(MAP_PINS, 0700));
    // Never closed: while it is open, an ordinary umount fails.
    return open(PIN_DIRECTORY, O_RDONLY | O_DIRECTORY | O_CLOEXEC) < 0
               ? fail_errno("cannot open " PIN_DIRECTORY)
               : 0;
}

static bool open_links(struct kernel *kernel, const char *directory, const strings *names)
{
    vector_each(name, names) {
        AUTO_FREE char *path = path_join(directory, *name);
        int link = bpf_obj_get(path);
        if (link < 0)
            break;
        vector_push(&kernel->links, link);
    }
    if (kernel->links.count == names->count)
        return true;
    while (kernel->links.count)
        close(kernel->links.items[--kernel->links.count]);
    return false;
}

char *pins_adopt_links(struct kernel *kernel, const char *build, const strings *names)
{
    AUTO_FREE char *prefix = format_string("links-%s-", build);
    AUTO_STRINGS strings sets = {0};
    directory_list(AT_FDCWD, PIN_DIRECTORY, &sets);
    vector_each(set, &sets) {
        AUTO_FREE char *directory = path_join(PIN_DIRECTORY, *set);
        if (text_starts_with(*set, prefix) && open_links(kernel, directory, names))
            return TAKE(directory);
    }
    return NULL;
}

char *pins_new_links(const char *build)
{
    AUTO_FREE char *directory = format_string(PIN_DIRECTORY "/links-%s-%08x", build, arc4random());
    return directory_make(directory, 0700) == 0 ? TAKE(directory) : NULL;
}
