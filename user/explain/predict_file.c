// Gathers the facts about a file that file_open in bpf/files.bpf.c would find.
#include <ctype.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "explain/naming.h"
#include "explain/other_names.h"
#include "explain/predict.h"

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
static enum pk_file_owner owner_of_proc_entry(const char *path)
{
    // It need not be mounted at /proc.
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *directory = must(strndup(path, (size_t)(slash - path)));
        if (filesystem_of(directory) != PROC_SUPER_MAGIC)
            continue;
        if (!isdigit((unsigned char)slash[1]))
            break;
        return strtol(slash + 1, NULL, 10) == getpid() ? PK_OWNED_BY_SANDBOX : PK_OWNED_BY_OUTSIDER;
    }
    return PK_OWNED_BY_NOBODY;
}

// `status` is zeroed if the file does not exist.
static struct pk_file_facts facts_of(const char *path, const struct stat *status)
{
    struct pk_file_facts file = {filesystem_of(path), status->st_mode, major(status->st_rdev),
                                 minor(status->st_rdev),
                                 .is_session_nice_file = text_equal(path_name(path), PK_SESSION_NICE_FILE)};
    if (file.magic == PROC_SUPER_MAGIC)
        file.owner = owner_of_proc_entry(path);
    // A terminal that exists already was not made by the sandbox.
    if (S_ISCHR(file.mode) && file.major == UNIX98_PTY_SLAVE_MAJOR)
        file.owner = PK_OWNED_BY_OUTSIDER;
    return file;
}

// A sandbox inherits the standard streams, and may open again what it has open.
static bool is_held(const struct stat *status, bool writing)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        struct stat held;
        if (fstat(stream, &held) == 0 && stat_is_same_file(&held, status) &&
            (fcntl(stream, F_GETFL) & O_ACCMODE) != (writing ? O_RDONLY : O_WRONLY))
            return true;
    }
    return false;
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
    enum pk_op op = writing ? PK_OP_WRITE : PK_OP_READ;
    struct file_facts facts = {naming_of_path(file), is_directory ? PK_KIND_DIRECTORY : PK_KIND_FILE,
                               facts_of(file, &status)};
    struct verdict verdict = query_file(plan_rules(predictor->plan), file, &facts, op);
    // Finding a file's other names takes a search, so that waits until the path is known to be writable.
    if (writing && S_ISREG(status.st_mode) && (!verdict.class || verdict.audited)) {
        facts.edit.lends_identity = pk_lends_identity(status.st_mode);
        facts.edit.has_unwritable_name = !other_names_are_writable(predictor->plan, file, &status);
        verdict = query_file(plan_rules(predictor->plan), file, &facts, op);
    }

    const char *note = NULL;
    if (verdict.class && exists && is_held(&status, writing)) {
        verdict = verdict_builtin(PK_ALLOWED, PK_RULE_NONE);
        note = "it is open already, as a standard stream";
    } else if (!verdict.class && plan_hides(predictor->plan, file)) {
        note = "this is the sandbox's private scratch space; the host's files do not show there";
    }
    prediction_set(prediction, op, file, verdict);
    json_set_string(prediction->record, "note", note);
    return 0;
}
