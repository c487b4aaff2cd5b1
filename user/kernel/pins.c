#include "kernel/pins.h"

#include <bpf/bpf.h>
#include <glob.h>
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "host/cgroup.h"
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

// The paths in PIN_DIRECTORY that match the glob "links-", `start` and `rest`.
static strings find_links(const char *start, const char *rest)
{
    strings paths = {0};
    AUTO_FREE char *pattern = format_string(PIN_DIRECTORY "/links-%s%s", start, rest);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t index = 0; index < found.gl_pathc; index++)
        strings_add(&paths, found.gl_pathv[index]);
    globfree(&found);
    return paths;
}

void pins_drop_other_links(const char *kept)
{
    AUTO_STRINGS strings sets = find_links("*", "");
    vector_each(set, &sets)
        if (!text_equal(*set, kept))
            pins_remove(*set);
}

int pins_open_link(const char *name)
{
    AUTO_STRINGS strings pins = find_links("*/", name);
    int link = -ENOENT;
    vector_each(pin, &pins)
        link = link < 0 ? bpf_obj_get(*pin) : link;
    return link;
}

// A bpffs that goes away with a private mount namespace would take enforcement with it, silently.
int pins_mount(void)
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

// In every version the layout's number starts `settings`. Returns 0 if nothing is pinned.
static __u32 pinned_layout(void)
{
    AUTO_CLOSE int settings = bpf_obj_get(MAP_PINS "/settings");
    __u32 bytes = kernel_map_shape(settings).value_size;
    AUTO_FREE __u32 *version = allocate(bytes + sizeof *version);
    return bytes && bpf_map_lookup_elem(settings, &(__u32){0}, version) == 0 ? *version : 0;
}

// In every version these are the keys of `cgroups`.
int pins_list_cgroups(cgroup_ids *ids)
{
    AUTO_CLOSE int cgroups = bpf_obj_get(MAP_PINS "/cgroups");
    if (cgroups < 0)
        return errno == ENOENT ? 0 : fail_errno("cannot tell which cgroups are confined");
    for (uint64_t id; bpf_map_get_next_key(cgroups, ids->count ? &id : NULL, &id) == 0;)
        vector_push(ids, id);
    return 0;
}

// An attached cgroup counts even when empty: its manager may put processes in.
// Returns a string to free, or NULL.
static char *find_live_cgroup(void)
{
    AUTO_VECTOR cgroup_ids confined = {0};
    pins_list_cgroups(&confined);
    vector_each(id, &confined) {
        AUTO_CLOSE int cgroup = cgroup_open_id(*id);
        AUTO_FREE char *path = cgroup < 0 ? NULL : cgroup_path(cgroup);
        if (path && (!cgroup_is_launched(path) || cgroup_is_populated(cgroup)))
            return TAKE(path);
    }
    return NULL;
}

bool kernel_has_pinned_sandboxes(void)
{
    AUTO_FREE char *live = find_live_cgroup();
    return live;
}

int kernel_check_layout(void)
{
    __u32 layout = pinned_layout();
    AUTO_FREE char *live = layout && layout != PK_LAYOUT_VERSION ? find_live_cgroup() : NULL;
    if (!live)
        return 0;
    return fail(EPROTO,
                "the pinned state has layout %u, and this picket knows layout %d. Its sandboxes are still "
                "enforced, such as the cgroup %s. Fix: let them end, or end them with the picket that "
                "started them, and start this daemon again",
                layout, PK_LAYOUT_VERSION, live);
}

void pins_drop_all(void)
{
    pins_drop_other_links("");
    pins_remove(MAP_PINS);
}

int pins_prepare(void)
{
    TRY(pins_mount());
    TRY(kernel_check_layout());
    if (pinned_layout() != PK_LAYOUT_VERSION)
        pins_drop_all();
    TRY(directory_make(MAP_PINS, 0700));
    // Never closed: while it is open, an ordinary umount fails.
    return open(PIN_DIRECTORY, O_RDONLY | O_DIRECTORY | O_CLOEXEC) < 0
               ? fail_errno("cannot open " PIN_DIRECTORY)
               : 0;
}

static bool has_links(const char *directory, const strings *names)
{
    vector_each(name, names) {
        AUTO_FREE char *path = path_join(directory, *name);
        AUTO_CLOSE int link = bpf_obj_get(path);
        if (link < 0)
            return false;
    }
    return true;
}

char *pins_adopt_links(struct kernel *kernel, const char *build, const strings *names)
{
    AUTO_STRINGS strings links = find_links("*/", "*");
    AUTO_STRINGS strings sets = find_links("*", "");
    AUTO_STRINGS strings own_sets = find_links(build, "-*");
    kernel->was_attached = links.count;
    vector_each(set, &own_sets)
        if (has_links(*set, names))
            return copy_string(*set);
    // An upgrade that was cut short leaves part of a set too, but beside the old one.
    kernel->lacked_a_link = own_sets.count == sets.count;
    return NULL;
}

int pins_make_set(const char *directory)
{
    AUTO_VECTOR cgroup_ids confined = {0};
    TRY(pins_list_cgroups(&confined));
    if (!confined.count)
        pins_drop_all();
    TRY(directory_make(MAP_PINS, 0700));
    return directory_make(directory, 0700);
}
