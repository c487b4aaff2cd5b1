// Puts back what someone has taken away from under a running daemon, which holds every link and map open.
#include <bpf/bpf.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "host/cgroup.h"
#include "kernel/pins.h"

#define FTRACE_SWITCH "/proc/sys/kernel/ftrace_enabled"

struct pin {
    char *path;
    int descriptor;
    bool is_cgroup_link; // The kind that can be detached while it is held.
    struct stat status;
};

static VECTOR(struct pin) pins;
static bool lacks_pins; // One could not be put back.

// The two that hold pins, as they were at the last look.
static struct {
    char *path;
    struct stat status;
} folders[2];

static int note_identity(struct pin *pin)
{
    return lstat(pin->path, &pin->status) < 0 ? fail_errno("cannot find %s", pin->path) : 0;
}

static struct bpf_link_info describe_link(int link)
{
    struct bpf_link_info info = {0};
    bpf_obj_get_info_by_fd(link, &info, &(__u32){sizeof info});
    return info;
}

static int hold(const char *folder, const strings *names, bool are_links)
{
    vector_each(name, names) {
        struct pin *pin = vector_extend(&pins, 1);
        pin->path = path_join(folder, *name);
        pin->descriptor = bpf_obj_get(pin->path);
        if (pin->descriptor < 0)
            return fail_errno("cannot open %s", pin->path);
        pin->is_cgroup_link = are_links && describe_link(pin->descriptor).type == BPF_LINK_TYPE_CGROUP;
        TRY(note_identity(pin));
    }
    return 0;
}

int pins_hold(const char *links, const strings *names)
{
    folders[0].path = copy_string(MAP_PINS);
    folders[1].path = copy_string(links);
    AUTO_STRINGS strings maps = {0};
    TRY(directory_list(AT_FDCWD, MAP_PINS, &maps));
    TRY(hold(MAP_PINS, &maps, false));
    return hold(links, names, true);
}

static int pin_again(struct pin *pin)
{
    AUTO_FREE char *directory = path_parent(pin->path);
    TRY(pins_mount());
    TRY(directory_make(directory, 0700));
    unlink(pin->path);
    if (bpf_obj_pin(pin->descriptor, pin->path) < 0)
        return fail_errno("cannot pin %s", pin->path);
    return note_identity(pin);
}

// Returns whether they may have changed. No pin can go without changing its folder. A time that is recent
// proves nothing, as it is coarse.
static bool note_folders(void)
{
    bool have_changed = false;
    for (size_t index = 0; index < ARRAY_LENGTH(folders); index++) {
        struct stat now = {0}, *before = &folders[index].status;
        bool is_settled = folders[index].path && lstat(folders[index].path, &now) == 0 &&
                          (uint64_t)now.st_ctime + 1 < clock_ns(CLOCK_REALTIME) / NS_PER_SECOND;
        have_changed |= !is_settled || !stat_is_same_file(&now, before) || now.st_ctime != before->st_ctime ||
                        now.st_ctim.tv_nsec != before->st_ctim.tv_nsec;
        *before = is_settled ? now : (struct stat){0};
    }
    return have_changed;
}

int kernel_repair_pins(void)
{
    bool have_changed = note_folders();
    if (!have_changed && !lacks_pins)
        return 0;
    lacks_pins = true;
    int repaired = 0;
    vector_each(pin, &pins) {
        struct stat status;
        if (lstat(pin->path, &status) == 0 && stat_is_same_file(&status, &pin->status))
            continue;
        TRY(pin_again(pin));
        repaired++;
    }
    lacks_pins = false;
    return repaired;
}

int kernel_repair_links(void)
{
    int repaired = 0;
    vector_each(pin, &pins) {
        struct bpf_link_info info =
            pin->is_cgroup_link ? describe_link(pin->descriptor) : (struct bpf_link_info){0};
        if (info.type != BPF_LINK_TYPE_CGROUP || info.cgroup.cgroup_id)
            continue;
        AUTO_CLOSE int root = cgroup_open("/");
        AUTO_CLOSE int program = bpf_prog_get_fd_by_id(info.prog_id);
        int link =
            root < 0 || program < 0 ? -1 : bpf_link_create(program, root, info.cgroup.attach_type, NULL);
        if (link < 0)
            return fail_errno("the hook %s was detached, and does not attach again", path_name(pin->path));
        close(pin->descriptor);
        pin->descriptor = link;
        // If this fails, kernel_repair_pins tries again.
        pin->status.st_ino = 0;
        lacks_pins = true;
        pin_again(pin);
        repaired++;
    }
    return repaired;
}

bool kernel_is_ftrace_off(void)
{
    AUTO_BUFFER struct buffer setting = {0};
    return file_read(AT_FDCWD, FTRACE_SWITCH, 16, &setting) == 0 && text_equal(setting.bytes, "0\n");
}

int kernel_turn_ftrace_on(void)
{
    return file_write(AT_FDCWD, FTRACE_SWITCH, "1");
}
