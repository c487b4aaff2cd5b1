// Fedora's and RHEL's tool. It edits every boot entry, and the defaults that later kernels inherit.
#include "base/error.h"
#include "base/text.h"
#include "boot/change.h"
#include "boot/running.h"
#include "boot/tools.h"
#include "host/command_line.h"
#include "host/lsm_list.h"

#define ARGUMENTS_KEY "args=\""

// Adds the command line of each of the entries that `which` names.
static int list_entries(char *program, char *which, strings *lines)
{
    AUTO_BUFFER struct buffer listing = {0};
    if (boot_tool_run((char *[]){program, which, NULL}, &listing) < 0)
        return fail(EIO, "cannot list the boot entries: %s. Fix: correct what `sudo grubby %s` reports",
                    error_message(), which);
    for (char *rest = listing.bytes, *line; (line = strsep(&rest, "\n"));) {
        if (!text_starts_with(line, ARGUMENTS_KEY))
            continue;
        line += strlen(ARGUMENTS_KEY);
        const char *end = strrchr(line, '"');
        strings_keep(lines, must(strndup(line, end ? (size_t)(end - line) : strlen(line))));
    }
    return 0;
}

static bool all_set_alike(const strings *lines, const char *name)
{
    AUTO_STRINGS strings values = {0};
    vector_each(line, lines) {
        AUTO_FREE char *value = command_line_value(*line, name);
        strings_add_unique(&values, value ? value : "");
    }
    return values.count == 1;
}

static int update(const struct boot_change *change)
{
    AUTO_STRINGS strings lines = {0};
    TRY(boot_tool_run(change->command.items, NULL));
    TRY(list_entries(change->command.items[0], "--info=DEFAULT", &lines));
    if (!lines.count || !lsm_list_is_set_with_bpf(lines.items[0]))
        return fail(EINVAL, "the default entry did not get %s", change->argument);
    return 0;
}

static int make(const struct boot_change *change)
{
    int result = update(change);
    if (result == 0)
        return 0;
    AUTO_FREE char *cause = copy_string(error_message());
    if (boot_tool_run(change->undo_command.items, NULL) < 0)
        return fail(-result,
                    "%s, and undoing it failed too. Fix: look at `sudo grubby --info=ALL` before you reboot",
                    cause);
    return fail(
        -result,
        "the boot settings are as they were: %s. Fix: add %s to the files in /boot/loader/entries by hand",
        cause, change->argument);
}

// Some releases overwrite every line that starts with GRUB_CMDLINE_LINUX, and so lose the _DEFAULT one.
static const char *option_to_spare_settings(const char *program)
{
    bool would_lose = boot_file_contains(program, "s/^GRUB_CMDLINE_LINUX.*") &&
                      boot_file_contains(GRUB_SETTINGS, "\nGRUB_CMDLINE_LINUX_");
    return would_lose ? "--no-etc-grub-update" : NULL;
}

int grubby_plan(struct boot_change *change)
{
    AUTO_FREE char *program = boot_tool_find("grubby");
    if (!program)
        return 0;
    TRY(boot_tool_require_root("grubby"));
    AUTO_STRINGS strings lines = {0};
    TRY(list_entries(program, "--info=ALL", &lines));
    if (!lines.count)
        return 0;
    // If the entries have different lists, one list for all would overwrite some.
    bool is_for_all = all_set_alike(&lines, "lsm") && all_set_alike(&lines, "security");
    AUTO_STRINGS strings chosen = {0};
    TRY(list_entries(program, "--info=DEFAULT", &chosen));
    const char *next_boot = chosen.count ? chosen.items[0] : lines.items[0];
    TRY(running_make_argument(next_boot, &change->argument));

    change->loader = is_for_all ? "grubby" : "grubby; the default entry only, as the entries' lists differ";
    change->make = make;
    if (lsm_list_is_set_with_bpf(next_boot))
        return 1;
    const char *entries = is_for_all ? "--update-kernel=ALL" : "--update-kernel=DEFAULT";
    AUTO_FREE char *before = command_line_value(next_boot, "lsm");
    AUTO_FREE char *set = format_string("--args=%s", change->argument);
    AUTO_FREE char *unset =
        before ? format_string("--args=lsm=%s", before) : copy_string("--remove-args=lsm");
    const char *spare = option_to_spare_settings(program);
    boot_tool_command(&change->command, STRINGS(program, entries, set, spare));
    boot_tool_command(&change->undo_command, STRINGS(program, entries, unset, spare));
    strings_keep(&change->steps, boot_tool_describe(&change->command));
    strings_keep(&change->undo, boot_tool_describe(&change->undo_command));
    return 1;
}
