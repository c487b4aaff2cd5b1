#include "boot/running.h"

#include <zlib.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "host/command_line.h"
#include "host/lsm_list.h"

#define MAX_TYPES_BYTES (64 << 20)
#define MAX_LINE_BYTES 65536
#define BUILT_IN_LIST "CONFIG_LSM=\""
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-,"
// security= picks one of these and turns the others off.
#define MAJOR_MODULES "selinux,smack,apparmor,tomoyo"
// The kernel places these itself, whatever lsm= says.
#define FIXED_MODULES "capability,ima,evm"

static char *read_release(void)
{
    AUTO_BUFFER struct buffer release = {0};
    file_read(AT_FDCWD, "/proc/sys/kernel/osrelease", 256, &release);
    return must(strndup(buffer_text(&release), strcspn(buffer_text(&release), "\n")));
}

bool running_is_wsl(void)
{
    AUTO_FREE char *release = read_release();
    return strcasestr(release, "microsoft") || strstr(release, "WSL");
}

int running_check_bpf_lsm(void)
{
    static const char hook[] = "bpf_lsm_file_open";
    AUTO_BUFFER struct buffer types = {0};
    if (file_read(AT_FDCWD, "/sys/kernel/btf/vmlinux", MAX_TYPES_BYTES, &types) == 0 &&
        memmem(types.bytes, types.length, hook, sizeof hook))
        return 0;
    return fail(ENOSYS, LSM_NOT_BUILT_IN "%s",
                running_is_wsl() ? "; on WSL, `wsl --update` in Windows brings one" : "");
}

// zlib reads a plain file too.
static char *find_built_in_list(const char *path)
{
    gzFile config = gzopen(path, "re");
    if (!config)
        return NULL;
    char line[1024], *value = line + strlen(BUILT_IN_LIST), *list = NULL;
    while (!list && gzgets(config, line, sizeof line))
        if (text_starts_with(line, BUILT_IN_LIST))
            list = must(strndup(value, strcspn(value, "\"")));
    gzclose(config);
    return list;
}

static char *read_built_in_list(void)
{
    AUTO_FREE char *release = read_release();
    AUTO_FREE char *in_boot = format_string("/boot/config-%s", release);
    AUTO_FREE char *with_modules = format_string("/usr/lib/modules/%s/config", release);
    return find_built_in_list("/proc/config.gz") ?: find_built_in_list(in_boot) ?: find_built_in_list(with_modules);
}

char *running_setting(const char *name)
{
    AUTO_BUFFER struct buffer this_boot = {0};
    file_read(AT_FDCWD, "/proc/cmdline", MAX_LINE_BYTES, &this_boot);
    return command_line_value(buffer_text(&this_boot), name);
}

bool running_lists_bpf(void)
{
    AUTO_FREE char *list = lsm_list_read_active() ?: running_setting("lsm") ?: read_built_in_list();
    return list && lsm_list_has(list, "bpf");
}

static void add_names(strings *names, const char *list, const char *left_out)
{
    AUTO_FREE char *copy = copy_string(list);
    for (char *rest = copy, *name; (name = strsep(&rest, ","));)
        if (*name && !lsm_list_has(left_out, name))
            strings_add_unique(names, name);
}

// The built-in list is the better source, as the active one omits a module that has no hooks. Before
// Linux 6.4 "integrity" has none, and IMA panics if it is left out. A name that a kernel lacks is ignored.
static int add_default_names(strings *names, const char *next_boot)
{
    AUTO_FREE char *list = read_built_in_list(), *active = lsm_list_read_active();
    if (!list && !active)
        return fail(ENOENT, "cannot tell which security modules this host uses, as neither their list nor "
                            "the kernel's configuration can be read. Fix: run `sudo mount -t securityfs "
                            "securityfs /sys/kernel/security`, and try again");
    if (!list)
        list = format_string("%s,integrity", active);
    // An lsm= makes the kernel ignore security=, so the list has to carry that choice.
    AUTO_FREE char *major = command_line_value(next_boot, "security") ?: running_setting("security");
    add_names(names, list, major ? FIXED_MODULES "," MAJOR_MODULES : FIXED_MODULES);
    add_names(names, major ? major : "", "");
    return 0;
}

int running_make_argument(const char *next_boot, char **argument)
{
    AUTO_STRINGS strings names = {0};
    AUTO_FREE char *chosen = command_line_value(next_boot, "lsm") ?: running_setting("lsm");
    if (chosen)
        add_names(&names, chosen, "");
    else
        TRY(add_default_names(&names, next_boot));
    strings_add_unique(&names, "bpf");

    AUTO_BUFFER struct buffer text = {0};
    vector_each(name, &names) {
        // It is about to be written into a script that root runs.
        if ((*name)[strspn(*name, NAME_CHARACTERS)])
            return fail(EINVAL,
                        "this host's LSM list holds \"%.100s\", which is no module's name. Fix: correct "
                        "lsm= or security= in the boot loader's settings",
                        *name);
        buffer_format(&text, "%s%s", text.length ? "," : "lsm=", *name);
    }
    *argument = buffer_take(&text);
    return 0;
}
