// GRUB's settings are shell scripts. So a shell reads them, and picket only ever adds a line after them all:
// no line of the host's is parsed or rewritten.
#include <glob.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "boot/change.h"
#include "boot/running.h"
#include "boot/tools.h"
#include "host/command_line.h"
#include "host/lsm_list.h"

#define DROP_INS GRUB_SETTINGS ".d"
// Read after those that cloud images and packages bring.
#define OWN_DROP_IN DROP_INS "/zz-picket.cfg"
#define MARK "# added by picket doctor"
#define COPY_SUFFIX ".before-picket"

static const struct generator {
    const char *name, *menu;
} generators[] = {{"grub-mkconfig", "/boot/grub/grub.cfg"}, {"grub2-mkconfig", "/boot/grub2/grub.cfg"}};

// Whether the first of this system's own entries turns "bpf" on. Others boot other systems, or recovery.
static bool menu_has_bpf(const char *path)
{
    AUTO_BUFFER struct buffer menu = {0};
    if (file_read(AT_FDCWD, path, BOOT_FILE_BYTES, &menu) < 0)
        return false;
    bool is_own = false;
    for (char *rest = menu.bytes, *line; (line = strsep(&rest, "\n"));) {
        line += strspn(line, " \t");
        if (text_starts_with(line, "### BEGIN "))
            is_own = strstr(line, "_linux") && !strstr(line, "_xen");
        const char *word = strsep(&line, " \t");
        if (is_own && line && lsm_list_has("linux,linuxefi,linux16", word))
            return lsm_list_is_set_with_bpf(line);
    }
    return false;
}

// Adds to the error message the likeliest reason why a shell cannot read the settings.
static int add_line_end_hint(int error)
{
    glob_t files = {0};
    glob("{" GRUB_SETTINGS "," DROP_INS "/*.cfg}", GLOB_BRACE, NULL, &files);
    for (size_t index = 0; index < files.gl_pathc; index++)
        if (boot_file_contains(files.gl_pathv[index], "\r\n"))
            error_set("%s; %s has Windows line ends (CRLF), which `sudo sed -i 's/\\r$//' %s` removes",
                      error_message(), files.gl_pathv[index], files.gl_pathv[index]);
    globfree(&files);
    return error;
}

// `values` gets GRUB_CMDLINE_LINUX and GRUB_CMDLINE_LINUX_DEFAULT, each ended by a NUL.
static int read_settings(bool has_drop_ins, struct buffer *values)
{
    AUTO_FREE char *script =
        format_string("for picket_file in " GRUB_SETTINGS
                      " %s; do [ ! -e \"$picket_file\" ] || . \"$picket_file\"; done >&2\n"
                      "printf '%%s\\0' \"$GRUB_CMDLINE_LINUX\" \"$GRUB_CMDLINE_LINUX_DEFAULT\"",
                      has_drop_ins ? DROP_INS "/*.cfg" : "");
    if (boot_tool_run((char *[]){"/bin/sh", "-c", script, NULL}, values) == 0 &&
        memchr(values->bytes, '\0', values->length))
        return 0;
    return add_line_end_hint(fail(EINVAL,
                                  "a shell cannot read GRUB's settings to their end, so nothing was "
                                  "changed. Fix: correct " GRUB_SETTINGS ", or the file named above"));
}

static int add_setting(const struct boot_change *change, const struct buffer *before)
{
    AUTO_FREE char *directory = path_parent(change->settings_file);
    TRY(directory_make(directory, 0755));
    AUTO_CLOSE int file = open(change->settings_file, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    bool ends_line = !before->length || before->bytes[before->length - 1] == '\n';
    AUTO_FREE char *line = format_string("%s%s\n", ends_line ? "" : "\n", change->setting);
    if (file < 0 || descriptor_write(file, line, strlen(line)) < 0 || fsync(file) < 0)
        return fail_errno("cannot write %s", change->settings_file);
    return 0;
}

static int generate(const struct boot_change *change)
{
    if (boot_tool_run(change->command.items, NULL) < 0)
        return add_line_end_hint(
            fail(EIO, "%s. Fix: correct what it reported, and try again", error_message()));
    if (menu_has_bpf(change->generated_file))
        return 0;
    return fail(EINVAL,
                "the first entry of the new %s did not get %s. Fix: add that by hand where this host's "
                "arguments are last set, in " DROP_INS " or /etc/grub.d, before any \"--\"",
                change->generated_file, change->argument);
}

// In place, which keeps its owner, label and links. `before` has no bytes if there was no such file.
static int restore(const char *path, const struct buffer *before)
{
    AUTO_BUFFER struct buffer now = {0};
    if (!before->bytes)
        return access(path, F_OK) == 0 ? unlink(path) : 0;
    bool has_only_grown = file_read(AT_FDCWD, path, BOOT_FILE_BYTES, &now) == 0 &&
                          now.length >= before->length && !memcmp(now.bytes, before->bytes, before->length);
    if (has_only_grown && now.length == before->length)
        return 0;
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0 || (!has_only_grown && descriptor_write(file, before->bytes, before->length) < 0))
        return -1;
    return ftruncate(file, (off_t)before->length) < 0 ? -1 : fsync(file);
}

static int make(const struct boot_change *change)
{
    AUTO_BUFFER struct buffer settings = {0};
    AUTO_BUFFER struct buffer menu = {0};
    TRY(file_read(AT_FDCWD, change->generated_file, BOOT_FILE_BYTES, &menu));
    if (access(change->settings_file, F_OK) == 0)
        TRY(file_read(AT_FDCWD, change->settings_file, BOOT_FILE_BYTES, &settings));
    // Somebody may have edited the menu itself, and generating it drops that.
    AUTO_FREE char *copy = format_string("%s" COPY_SUFFIX, change->generated_file);
    TRY(file_replace(copy, menu.bytes, 0600));
    int result = change->setting ? add_setting(change, &settings) : 0;
    if (result == 0)
        result = generate(change);
    if (result == 0)
        return 0;
    AUTO_FREE char *cause = copy_string(error_message());
    bool is_menu_back = restore(change->generated_file, &menu) == 0;
    if (restore(change->settings_file, &settings) < 0 || !is_menu_back)
        return fail(-result, "%s could not be put back, so look at it before you reboot: %s",
                    is_menu_back ? change->settings_file : change->generated_file, cause);
    unlink(copy);
    return fail(-result, "the boot settings are as they were: %s", cause);
}

// The last lsm= wins, and an entry has _DEFAULT last. Where the host has none, picket's goes first, so that
// one which the host sets later is not silently overruled.
static char *format_setting(const char *always, const char *by_default, const char *argument)
{
    AUTO_FREE char *in_always = command_line_value(always, "lsm");
    AUTO_FREE char *in_default = command_line_value(by_default, "lsm");
    const char *variable = in_default ? "GRUB_CMDLINE_LINUX_DEFAULT" : "GRUB_CMDLINE_LINUX";
    if (in_always || in_default)
        return format_string("%s=\"$%s %s\" " MARK, variable, variable, argument);
    return format_string("%s=\"%s $%s\" " MARK, variable, argument, variable);
}

static void describe(struct boot_change *change, bool has_drop_ins)
{
    AUTO_FREE char *command = boot_tool_describe(&change->command);
    if (change->setting) {
        strings_format(&change->steps, "add this line to %s:", change->settings_file);
        strings_format(&change->steps, "  %s", change->setting);
    }
    if (change->setting || !menu_has_bpf(change->generated_file)) {
        strings_format(&change->steps, "keep a copy of the menu as %s" COPY_SUFFIX, change->generated_file);
        strings_add(&change->steps, command);
    }
    if (change->setting || boot_file_contains(change->settings_file, MARK))
        strings_format(&change->undo, "%s && %s",
                       has_drop_ins ? "sudo rm " OWN_DROP_IN
                                    : "sudo sed -i --follow-symlinks '/" MARK "/d' " GRUB_SETTINGS,
                       command);
}

static int plan(const char *program, const char *menu, struct boot_change *change)
{
    TRY(boot_tool_require_root("GRUB"));
    // Reading them is an addition of Debian's, which some other distributions have too.
    bool has_drop_ins = boot_file_contains(program, "default/grub.d");
    AUTO_BUFFER struct buffer values = {0};
    TRY(read_settings(has_drop_ins, &values));
    const char *always = values.bytes, *by_default = always + strlen(always) + 1;
    AUTO_FREE char *next_boot = format_string("%s %s", always, by_default);
    TRY(running_make_argument(next_boot, &change->argument));

    change->loader = "GRUB";
    change->make = make;
    change->settings_file = has_drop_ins ? OWN_DROP_IN : GRUB_SETTINGS;
    change->generated_file = menu;
    if (!lsm_list_is_set_with_bpf(next_boot))
        change->setting = format_setting(always, by_default, change->argument);
    AUTO_FREE char *wrapper = boot_tool_find("update-grub");
    if (wrapper)
        boot_tool_command(&change->command, STRINGS(wrapper));
    else
        boot_tool_command(&change->command, STRINGS(program, "-o", menu));
    describe(change, has_drop_ins);
    return 1;
}

int grub_plan(struct boot_change *change)
{
    for (size_t index = 0; index < ARRAY_LENGTH(generators); index++) {
        const char *menu = generators[index].menu;
        AUTO_FREE char *program = boot_tool_find(generators[index].name);
        // A menu that calls blscfg takes its entries, arguments and all, from other files.
        if (program && (access(menu, F_OK) == 0 || errno == EACCES) && !boot_file_contains(menu, "\nblscfg"))
            return plan(program, menu, change);
    }
    return 0;
}
