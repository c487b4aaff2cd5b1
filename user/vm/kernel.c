#include "vm/kernel.h"

#include "base/embed.h"
#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "host/process.h"
#include "policy/resolve.h"
#include "vm/access.h"
#include "vm/architecture.h"
#include "vm/protocol.h"

EMBED(fetch_kernel, "user/vm/fetch-kernel")
EMBED(host_kernel, "user/vm/host-kernel")

static int find_qemu(const char *search_path, char **found)
{
    *found = resolve_first_program(&(struct resolve_options){0}, search_path, QEMU_PROGRAM);
    if (!*found)
        return fail(ENOENT,
                    QEMU_PROGRAM " was not found. Fix: install QEMU (apt-get install " QEMU_PACKAGE ")");
    return 0;
}

// Within a function, fetch-kernel only defines its own, as it does when it is sourced.
static char *build_script(void)
{
    // The script's tools must not come from where a sandbox can write.
    return format_string("PATH=%s\nfetch_kernel() {\n%s\n}\nfetch_kernel\n%s", SYSTEM_PATH,
                         embedded_fetch_kernel, embedded_host_kernel);
}

static int run_script(const struct launch *launch, const char *wanted, char *qemu, struct buffer *output)
{
    AUTO_FREE char *choice = !wanted               ? copy_string("default")
                             : strchr(wanted, '/') ? path_absolute(wanted)
                                                   : copy_string(wanted);
    AUTO_FREE char *script = build_script();
    char *argv[] = {"/bin/bash", "-p", "-c", script, "picket", "prepare", choice, qemu, NULL};
    if (launch_run_outside(launch, argv, output) == 0)
        return 0;
    return fail(ENOENT, "there is no kernel to boot (%s), so nothing was run; see --vm-kernel",
                error_message());
}

int guest_kernel_prepare(const struct launch *launch, const char *wanted, struct guest_kernel *kernel)
{
    const struct plan *plan = &launch->plan;
    AUTO_FREE char *found = NULL;
    TRY(find_qemu(plan->context.search_path, &found));
    AUTO_FREE char *qemu = realpath(found, NULL), *directory = path_parent(found);
    AUTO_FREE char *named_in = resolve_path(&(struct resolve_options){0}, directory);
    if (!qemu || access_is_granted(launch, qemu, true) || access_is_granted(launch, named_in, true))
        return fail(EPERM, "the sandbox could write %s, so it is not run; change PATH", found);

    AUTO_BUFFER struct buffer output = {0};
    TRY(run_script(launch, wanted, qemu, &output));
    char *rest = output.bytes;
    const char *folder = strsep(&rest, "\n"), *accelerator = strsep(&rest, "\n");
    kernel->folder = realpath(folder, NULL);
    if (!kernel->folder || !accelerator)
        return fail(EINVAL, "cannot use the kernel in %s", folder);
    if (access_is_granted(launch, kernel->folder, true))
        return fail(EPERM, "the sandbox could write the kernel in %s; keep it elsewhere", kernel->folder);
    kernel->has_kvm = text_equal(accelerator, "kvm");
    strings_keep(&kernel->command, TAKE(qemu));
    for (const char *word; (word = strsep(&rest, "\n")) && *word;)
        strings_add(&kernel->command, word);
    return 0;
}

static int join_streams(const void *context)
{
    return dup2(STDOUT_FILENO, STDERR_FILENO) < 0 ? -1 : 0;
}

// The script's last line is its answer, or why it has none.
static int describe_default(char *qemu, char **summary)
{
    AUTO_FREE char *script = build_script();
    AUTO_BUFFER struct buffer output = {0};
    char *argv[] = {"/bin/bash", "-p", "-c", script, "picket", "describe", "default", qemu, NULL};
    int result = process_capture(argv, join_streams, NULL, &output);
    const char *last = NULL;
    for (char *rest = output.bytes, *line; (line = strsep(&rest, "\n"));)
        last = *line ? line : last;
    if (!last)
        return fail(ENOENT, "cannot look for a kernel: %s", error_message());
    if (result < 0)
        return fail(ENOENT, "%s", last + (text_starts_with(last, "picket: ") ? strlen("picket: ") : 0));
    const char *speed = access("/dev/kvm", R_OK | W_OK) == 0
                            ? "with KVM if that really boots a guest, and otherwise emulated"
                            : "emulated, and so slow, as you cannot use /dev/kvm";
    *summary = format_string("%s; boots %s", speed, last);
    return 0;
}

int guest_kernel_examine(char **summary)
{
    AUTO_FREE char *qemu = NULL;
    AUTO_STRINGS strings files = {0};
    const char *search_path = getenv("PATH");
    TRY(find_qemu(search_path ? search_path : SYSTEM_PATH, &qemu));
    TRY(programs_list_files(VM_INIT_PROGRAM, &files));
    AUTO_CLOSE int root = access_locate("/");
    if (root < 0)
        return fail(-root, "openat2 does not work here (%s). Fix: boot Linux 5.6 or later", strerror(-root));
    return describe_default(qemu, summary);
}
