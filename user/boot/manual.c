// Steps for hosts whose boot settings picket does not edit: they lie outside Linux, or are built into an
// image that may have to be signed.
#include "base/error.h"
#include "base/files.h"
#include "boot/change.h"
#include "boot/running.h"
#include "boot/tools.h"

#define KERNEL_ARGUMENTS "/etc/kernel/cmdline"
#define LOADER_VARIABLE(name) "/sys/firmware/efi/efivars/" name "-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
#define MAX_FILE_BYTES 65536
#define REPLACING "in place of any lsm= there"

#define STEP(...) strings_format(&change->steps, __VA_ARGS__)
#define UNDO(...) strings_format(&change->undo, __VA_ARGS__)

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

static bool has_tool(const char *name)
{
    AUTO_FREE char *path = boot_tool_find(name);
    return path;
}

// The loader leaves its name for the system that it starts, in UTF-16.
static bool was_booted_by(const char *loader)
{
    AUTO_BUFFER struct buffer variable = {0};
    AUTO_BUFFER struct buffer name = {0};
    file_read(AT_FDCWD, LOADER_VARIABLE("LoaderInfo"), MAX_FILE_BYTES, &variable);
    for (size_t at = 0; at < variable.length; at++)
        if (variable.bytes[at])
            buffer_add_byte(&name, variable.bytes[at]);
    return strstr(buffer_text(&name), loader);
}

static void describe_wsl(struct boot_change *change)
{
    STEP("in Windows, open or create %%UserProfile%%\\.wslconfig, and give it these lines:");
    STEP("  [wsl2]");
    STEP("  kernelCommandLine = %s", change->argument);
    STEP("if it has a kernelCommandLine already, add the argument to that line, " REPLACING);
    STEP("in PowerShell, run `wsl --shutdown`, which stops every distribution; then open this one again");
}

static void describe_ostree(struct boot_change *change)
{
    AUTO_FREE char *before = running_setting("lsm");
    STEP("sudo rpm-ostree kargs --%s=%s", before ? "replace" : "append", change->argument);
    if (before)
        UNDO("sudo rpm-ostree kargs --replace=lsm=%s", before);
    else
        UNDO("sudo rpm-ostree kargs --delete=%s", change->argument);
}

// A new option goes last, where it overrules an older lsm=.
static void describe_kernelstub(struct boot_change *change)
{
    STEP("sudo kernelstub --add-options %s", change->argument);
    UNDO("sudo kernelstub --delete-options %s", change->argument);
}

static const char *command_to_rebuild(void)
{
    if (has_tool("proxmox-boot-tool"))
        return "sudo proxmox-boot-tool refresh";
    if (has_tool("sdbootutil"))
        return "sudo sdbootutil update-all-entries";
    if (has_tool("mkinitcpio"))
        return "sudo mkinitcpio -P";
    if (has_tool("update-initramfs"))
        return "sudo kernel-install add \"$(uname -r)\" \"/boot/vmlinuz-$(uname -r)\" "
               "\"/boot/initrd.img-$(uname -r)\"";
    return "sudo kernel-install add \"$(uname -r)\" \"/usr/lib/modules/$(uname -r)/vmlinuz\"";
}

static void describe_image(struct boot_change *change)
{
    // The file replaces the whole command line, so one with only lsm= would not find the root.
    if (!exists(KERNEL_ARGUMENTS))
        STEP("copy /proc/cmdline to " KERNEL_ARGUMENTS ", without any initrd= or BOOT_IMAGE=");
    STEP("add %s to the line in " KERNEL_ARGUMENTS ", " REPLACING, change->argument);
    STEP("%s", command_to_rebuild());
    STEP("check that `sudo bootctl list` shows it; with Secure Boot, a rebuilt image has to be signed");
}

static void describe_entry(struct boot_change *change)
{
    STEP("find the default entry's file: `sudo bootctl list` shows it as \"source\", under loader/entries");
    STEP("add %s to its \"options\" line, " REPLACING, change->argument);
    if (exists(KERNEL_ARGUMENTS))
        STEP("do the same in " KERNEL_ARGUMENTS ", from which later kernels get theirs");
}

static void describe_unknown(struct boot_change *change)
{
    STEP("add %s to the kernel's command line, " REPLACING, change->argument);
    STEP("in a container, that is the command line of the machine that runs it");
}

// `describe` adds the steps. It says how to undo them only if that takes other steps.
static int plan(struct boot_change *change, const char *loader, void (*describe)(struct boot_change *))
{
    AUTO_BUFFER struct buffer next_boot = {0};
    if (describe == describe_image || describe == describe_entry)
        file_read(AT_FDCWD, KERNEL_ARGUMENTS, MAX_FILE_BYTES, &next_boot);
    // The file may have comments.
    AUTO_BUFFER struct buffer words = {0};
    for (char *rest = next_boot.bytes, *line; (line = strsep(&rest, "\n"));)
        if (line[strspn(line, " \t")] != '#')
            buffer_format(&words, "%s ", line);
    TRY(running_make_argument(buffer_text(&words), &change->argument));
    change->loader = loader;
    describe(change);
    AUTO_FREE char *before = running_setting("lsm");
    if (!change->undo.count && before)
        UNDO("take the same steps with lsm=%s", before);
    else if (!change->undo.count)
        UNDO("take the same steps, removing %s", change->argument);
    return 1;
}

int manual_plan_known(struct boot_change *change)
{
    AUTO_FREE char *from_grub = running_setting("BOOT_IMAGE");
    if (running_is_wsl())
        return plan(change, "WSL2", describe_wsl);
    if (exists("/run/ostree-booted") && has_tool("rpm-ostree"))
        return plan(change, "rpm-ostree", describe_ostree);
    if (!from_grub && has_tool("kernelstub") && exists("/etc/kernelstub/configuration"))
        return plan(change, "kernelstub", describe_kernelstub);
    // Recent kernel images have a stub of their own, and take GRUB's command line all the same.
    if (!from_grub && exists(LOADER_VARIABLE("StubInfo")))
        return plan(change, "a unified kernel image", describe_image);
    return was_booted_by("systemd-boot") ? plan(change, "systemd-boot", describe_entry) : 0;
}

int manual_plan_other(struct boot_change *change)
{
    if (exists("/boot/loader/entries") || exists("/efi/loader/entries") || exists("/boot/efi/loader/entries"))
        return plan(change, "boot loader entries, as of systemd-boot", describe_entry);
    return plan(change, "none that picket knows", describe_unknown);
}
