// Gathers the facts about a file that file_open in bpf/files.bpf.c would find.
#include <ctype.h>
#include <fts.h>
#include <linux/fs.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "explain/predict.h"
#include "policy/pattern.h"
#include "policy/repository.h"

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

// On 9P, statfs gives the type of the server's own file system.
static bool lies_beneath_9p(const char *path)
{
    bool found = false;
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    for (const struct mntent *mount; mounts && !found && (mount = getmntent(mounts));)
        found = text_equal(mount->mnt_type, "9p") && path_is_within(path, mount->mnt_dir) &&
                !text_equal(path, mount->mnt_dir);
    if (mounts)
        endmntent(mounts);
    return found;
}

static enum pk_naming naming_of_directory(const char *path)
{
    struct statfs filesystem;
    if (statfs(path, &filesystem) < 0)
        return PK_NAMING_EXACT;
    enum pk_naming naming = pk_naming_of_filesystem((unsigned long)filesystem.f_type);
    AUTO_CLOSE int directory = naming ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int flags = 0;
    if (directory >= 0 && ioctl(directory, FS_IOC_GETFLAGS, &flags) == 0 && (flags & FS_CASEFOLD_FL))
        return PK_NAMING_CASELESS;
    return naming;
}

// The loosest naming among the directories above a resolved path, as bpf/walk.bpf.c finds it. Those that do
// not exist are passed over.
static enum pk_naming naming_of_path(const char *path)
{
    enum pk_naming naming = lies_beneath_9p(path) ? pk_naming_of_filesystem(V9FS_MAGIC) : PK_NAMING_EXACT;
    for (const char *slash = path; slash && slash[1]; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *directory = must(strndup(path, (size_t)(slash - path) + 1));
        naming = pk_looser_naming(naming, naming_of_directory(directory));
    }
    return naming;
}

static bool is_writable(const struct plan *plan, const char *path, enum pk_kind kind)
{
    struct verdict verdict =
        query_file(plan_rules(plan), path, &(struct file_facts){naming_of_path(path), kind}, PK_OP_WRITE);
    return !verdict.class || (verdict.audited && verdict.by_ceiling);
}

// Where the entries that allow writing start. None lies within another.
static void list_places(const struct plan *plan, strings *places)
{
    const struct context *context = &plan->context;
    AUTO_STRINGS strings starts = {0};
    strings_add(&starts, context->workspace);
    vector_each(rule, &plan->compiled.rules) {
        const char *text = rule->entry.text;
        if (!text || !(strchr("/~.", *text) && pattern_validate(text, PATTERN_ALLOWING) == 0))
            continue;
        AUTO_PATTERN struct pattern entry = pattern_split(text, PATTERN_ALLOWING, context);
        AUTO_FREE char *start = entry.literal ? realpath(entry.literal, NULL) : NULL;
        if (start && (*entry.wildcards ? strstr(rule->entry.rule, "allowedWritePaths") != NULL
                                       : is_writable(plan, start, PK_KIND_DIRECTORY)))
            strings_keep(&starts, TAKE(start));
    }
    paths_sort(&starts);
    vector_each(start, &starts)
        if (!places->count || !path_is_within(*start, places->items[places->count - 1]))
            strings_add(places, *start);
}

// Stops once it has `wanted`.
static nlink_t count_writable_names(const struct plan *plan, char *place, const char *path,
                                    const struct stat *file, nlink_t wanted)
{
    nlink_t count = 0;
    FTS *walk = fts_open((char *[]){place, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    for (FTSENT *entry; walk && count < wanted && (entry = fts_read(walk));) {
        const struct stat *status = entry->fts_statp;
        if (entry->fts_info == FTS_D && status->st_dev != file->st_dev &&
            !path_is_within(path, entry->fts_path))
            fts_set(walk, entry, FTS_SKIP);
        if (entry->fts_info == FTS_F && stat_is_same_file(status, file))
            count += !plan_hides(plan, entry->fts_path) && is_writable(plan, entry->fts_path, PK_KIND_FILE);
    }
    if (walk)
        fts_close(walk);
    return count;
}

// Whether every name of the regular file at a resolved path lies where the sandbox may write. bpf/links.h
// finds them in the kernel's cache.
static bool other_names_are_writable(const struct plan *plan, const char *path, const struct stat *status)
{
    if (status->st_nlink <= 1)
        return true;
    if (naming_of_path(path) == PK_NAMING_DOS)
        return false;
    AUTO_STRINGS strings places = {0};
    list_places(plan, &places);
    nlink_t missing = status->st_nlink;
    vector_each(place, &places)
        missing -= count_writable_names(plan, *place, path, status, missing);
    return !missing;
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
    const char *note = NULL;
    struct file_facts known = facts;
    known.content = PK_CONTENT_KNOWN;
    struct verdict if_known = query_file(plan_rules(predictor->plan), file, &known, op);
    if (verdict.class == PK_BLOCKED_PATH && !verdict.audited && (!if_known.class || if_known.audited) &&
        repository_knows_content(&predictor->plan->context, &predictor->plan->policy, file, writing)) {
        facts = known;
        verdict = if_known;
        note = is_directory     ? "it has a secret's name, but each file in it is judged by itself"
               : status.st_size ? "it has a secret's name, but git has its content, or a sandbox made it"
                                : "it has a secret's name, but a sandbox can use what it makes";
    }
    // Finding a file's other names takes a search, so that waits until the path is known to be writable.
    if (writing && S_ISREG(status.st_mode) && (!verdict.class || verdict.audited)) {
        facts.edit.lends_identity = pk_lends_identity(status.st_mode);
        facts.edit.has_unwritable_name = !other_names_are_writable(predictor->plan, file, &status);
        verdict = query_file(plan_rules(predictor->plan), file, &facts, op);
    }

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
