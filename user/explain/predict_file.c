// Follows file_open in bpf/files.bpf.c.
#include <ctype.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "explain/naming.h"
#include "explain/other_names.h"
#include "explain/predict.h"
#include "shared/kernel_files.h"

// Not in linux/magic.h.
#define MQUEUE_MAGIC 0x19800202

// Of the nearest directory that exists, for a file that does not yet.
static unsigned long filesystem_of(const char *path)
{
    AUTO_FREE char *place = copy_string(path);
    struct statfs filesystem = {0};
    for (char *slash; statfs(place, &filesystem) < 0 && (slash = strrchr(place, '/'));)
        *slash = '\0';
    return (unsigned long)filesystem.f_type;
}

// This process stands for the sandbox's own, so /proc/self is open. Any other is outside.
static bool is_forbidden_proc_entry(const char *path, bool writing)
{
    // It need not be mounted at /proc.
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *directory = must(strndup(path, (size_t)(slash - path)));
        if (filesystem_of(directory) == PROC_SUPER_MAGIC)
            return isdigit((unsigned char)slash[1]) ? strtol(slash + 1, NULL, 10) != getpid() : writing;
    }
    return writing;
}

// `status` is zeroed if the file does not exist.
static bool is_protected(const char *path, const struct stat *status, bool writing)
{
    unsigned long magic = filesystem_of(path);
    if (magic == PROC_SUPER_MAGIC)
        return is_forbidden_proc_entry(path, writing) ||
               (writing && text_equal(path_name(path), PK_SESSION_NICE_FILE));
    if (magic == MQUEUE_MAGIC || (writing && pk_is_control_filesystem(magic)))
        return true;
    if (!S_ISCHR(status->st_mode))
        return S_ISBLK(status->st_mode);
    // A terminal that exists already was not made by the sandbox.
    return major(status->st_rdev) == UNIX98_PTY_SLAVE_MAJOR ||
           pk_is_raw_device(major(status->st_rdev), minor(status->st_rdev));
}

// A sandbox inherits the standard streams, and may open again what it has open.
static bool is_held(const struct stat *status, bool writing)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        struct stat held;
        if (fstat(stream, &held) == 0 && held.st_dev == status->st_dev && held.st_ino == status->st_ino &&
            (fcntl(stream, F_GETFL) & O_ACCMODE) != (writing ? O_RDONLY : O_WRONLY))
            return true;
    }
    return false;
}

// For a file whose path is writable, as `verdict` says.
static struct verdict judge_edit(const struct plan *plan, const char *path, const struct stat *status,
                                 struct verdict verdict)
{
    if (pk_lends_identity(status->st_mode))
        return verdict_builtin(PK_PRIVILEGE_DENIED, PK_RULE_SETUID);
    if (!other_names_are_writable(plan, path, status))
        return verdict_builtin(PK_SCOPE_ESCAPE, PK_RULE_HARD_LINK);
    return verdict;
}

int predict_file(const struct predictor *predictor, const char *path, bool writing,
                 struct prediction *prediction)
{
    if (!*path)
        return fail(EINVAL, "the path is empty");
    AUTO_FREE char *file = predictor_resolve(predictor, path);
    struct stat status = {0};
    bool exists = predictor_stat(predictor, file, &status);
    bool is_directory = exists ? S_ISDIR(status.st_mode) : path[strlen(path) - 1] == '/';
    struct verdict verdict = query_path_named(plan_rules(predictor->plan), file, naming_of_path(file),
                                              is_directory ? PK_KIND_DIRECTORY : PK_KIND_FILE, writing);
    if (is_protected(file, &status, writing))
        verdict = verdict_builtin(PK_PRIVILEGE_DENIED, PK_RULE_SELF_PROTECTION);
    else if (writing && S_ISREG(status.st_mode) && (!verdict.class || verdict.audited))
        verdict = judge_edit(predictor->plan, file, &status, verdict);

    const char *note = NULL;
    if (verdict.class && exists && is_held(&status, writing)) {
        verdict = verdict_builtin(PK_ALLOWED, PK_RULE_NONE);
        note = "it is open already, as a standard stream";
    } else if (!verdict.class && plan_hides(predictor->plan, file)) {
        note = "this is the sandbox's private scratch space; the host's files do not show there";
    }
    prediction_set(prediction, writing ? PK_OP_WRITE : PK_OP_READ, file, verdict);
    json_set_string(prediction->record, "note", note);
    return 0;
}
