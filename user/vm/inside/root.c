#include <sys/mount.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "vm/inside/inside.h"

#define LIVE "/.picket/live"
#define CACHED "/.picket/cached"
#define ROOT "/.picket/root"
#define FILES "/.picket/files"

static int bind_into_root(const char *source, const char *path)
{
    AUTO_FREE char *target = format_string(ROOT "%s", path);
    return mount(source, target, NULL, MS_BIND, NULL) < 0 ? fail_errno("cannot mount %s in the guest", path)
                                                          : 0;
}

// Neither is read-only, or a write would fail before the hooks could log it. The host refuses it as well.
static int mount_host(enum vm_port port, const char *place, const char *cache)
{
    AUTO_CLOSE int relay = boot_relay_port(port);
    TRY(relay);
    AUTO_FREE char *options =
        format_string("trans=fd,rfdno=%d,wfdno=%d,version=9p2000.L,access=any,msize=%d,cache=%s", relay,
                      relay, VM_FILE_MESSAGE_BYTES, cache);
    return boot_mount("9p", place, MS_NOSUID | MS_NODEV | MS_NOATIME, options);
}

static int bind_each(const cJSON *job, const char *key, const char *tree)
{
    AUTO_STRINGS strings directories = {0};
    json_raw_strings(job, key, &directories);
    vector_each(directory, &directories) {
        AUTO_FREE char *source = format_string("%s%s", tree, *directory);
        TRY(bind_into_root(source, *directory));
    }
    return 0;
}

static int replace_files(const cJSON *job)
{
    TRY(boot_mount("tmpfs", FILES, 0, NULL));
    unsigned number = 0;
    json_each(file, json_member(job, "files")) {
        AUTO_FREE char *path = json_raw_string(file, "path"), *text = json_raw_string(file, "text");
        AUTO_FREE char *source = format_string(FILES "/%u", number++);
        TRY(file_replace(source, text, 0644));
        TRY(bind_into_root(source, path));
    }
    return 0;
}

static int mount_own(void)
{
    static const struct {
        const char *type, *place, *options;
    } mounts[] = {
        {"proc", "/proc"},
        {"sysfs", "/sys"},
        {"cgroup2", "/sys/fs/cgroup"},
        {"securityfs", "/sys/kernel/security"},
        {"bpf", BPF_DIRECTORY, "mode=0700"},
        {"devtmpfs", "/dev"},
        {"devpts", "/dev/pts", "gid=5,mode=0620"},
        {"tmpfs", RUN_DIRECTORY, "mode=0755"},
        {"tmpfs", STATE_DIRECTORY, "mode=0700"},
    };
    static const char *const links[][2] = {{"/proc/self/fd", "/dev/fd"},
                                           {"/proc/self/fd/0", "/dev/stdin"},
                                           {"/proc/self/fd/1", "/dev/stdout"},
                                           {"/proc/self/fd/2", "/dev/stderr"}};
    for (size_t index = 0; index < ARRAY_LENGTH(mounts); index++) {
        AUTO_FREE char *place = format_string(ROOT "%s", mounts[index].place);
        TRY(boot_mount(mounts[index].type, place, MS_NOSUID, mounts[index].options));
    }
    for (size_t index = 0; index < ARRAY_LENGTH(links); index++)
        if (symlink(links[index][0], links[index][1]) < 0)
            return fail_errno("cannot make %s", links[index][1]);
    // A workspace can be there.
    if (access(LIVE "/dev/shm", F_OK) == 0 && mkdir("/dev/shm", 01777) == 0)
        TRY(bind_into_root(LIVE "/dev/shm", "/dev/shm"));
    return 0;
}

// The live mount drops a dentry as soon as it is unused. Every exec looks these up, so they are kept open.
static void hold_busy_names(const cJSON *job)
{
    static const char *const names[] = {"/bin", "/lib", "/lib64", "/sbin"};
    for (size_t index = 0; index < ARRAY_LENGTH(names); index++)
        open(names[index], O_PATH | O_NOFOLLOW | O_CLOEXEC);
    AUTO_FREE char *workspace = json_raw_string(json_member(job, "context"), "workspace");
    open(workspace, O_PATH | O_CLOEXEC);
}

static int store_fleet_ceiling(const cJSON *job)
{
    const cJSON *files = json_member(job, "fleet");
    json_each(file, files) {
        AUTO_FREE char *path = path_join(FLEET_CURRENT, file->string),
                       *text = json_raw_string(files, file->string);
        TRY(directory_make(FLEET_CURRENT, 0755));
        TRY(file_replace(path, text, 0644));
    }
    return 0;
}

int root_enter(const cJSON *job)
{
    TRY(mount_host(PORT_LIVE_FILES, LIVE, "mmap"));
    TRY(mount_host(PORT_CACHED_FILES, CACHED, "loose"));
    TRY(directory_make(ROOT, 0755));
    TRY(bind_into_root(LIVE, "/"));
    TRY(bind_each(job, "cached", CACHED));
    TRY(bind_each(job, "live", LIVE));
    TRY(replace_files(job));
    TRY(mount_own());
    if (chdir(ROOT) < 0 || mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0 || chdir("/") < 0)
        return fail_errno("cannot make the host's files the guest's root");
    hold_busy_names(job);
    TRY(store_fleet_ceiling(job));
    return file_replace(VM_MARKER, "", 0644);
}
