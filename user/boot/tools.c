#include "boot/tools.h"

#include <signal.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "boot/running.h"
#include "host/lsm_list.h"
#include "host/process.h"

bool boot_file_contains(const char *path, const char *text)
{
    AUTO_BUFFER struct buffer contents = {0};
    buffer_add_byte(&contents, '\n');
    return file_read(AT_FDCWD, path, BOOT_FILE_BYTES, &contents) == 0 && strstr(contents.bytes, text);
}

char *boot_tool_find(const char *name)
{
    char directories[] = SYSTEM_PATH;
    for (char *rest = directories, *directory; (directory = strsep(&rest, ":"));) {
        AUTO_FREE char *path = path_join(directory, name);
        if (access(path, F_OK) == 0)
            return TAKE(path);
    }
    return NULL;
}

// A GRUB_ variable of the caller's would otherwise end up in the boot menu. The menu's language is kept.
static int prepare_tool(const void *context)
{
    sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
    umask(022);
    const char *given = getenv("LANG");
    AUTO_FREE char *language = copy_string(given ? given : "C");
    if (chdir("/") < 0 || clearenv() != 0 || setenv("LANG", language, true) < 0)
        return -1;
    return setenv("PATH", SYSTEM_PATH, true);
}

int boot_tool_run(char *const *argv, struct buffer *output)
{
    AUTO_BUFFER struct buffer unwanted = {0};
    return process_capture(argv, prepare_tool, NULL, output ? output : &unwanted);
}

void boot_tool_command(strings *command, const char *const *words)
{
    for (; *words; words++)
        strings_add(command, *words);
    strings_keep(command, NULL);
}

char *boot_tool_describe(const strings *command)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_format(&text, "sudo %s", path_name(command->items[0]));
    for (size_t index = 1; command->items[index]; index++)
        buffer_format(&text, " %s", command->items[index]);
    return buffer_take(&text);
}

int boot_tool_require_root(const char *loader)
{
    if (geteuid() == 0)
        return 0;
    AUTO_FREE char *argument = NULL;
    TRY(running_make_argument("", &argument));
    return fail(EPERM,
                "this host needs %s, and only root can give that to %s. Fix: run `" LSM_FIX_COMMAND "`",
                argument, loader);
}
