#include "probe/fixture.h"

#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "event/action.h"
#include "explain/executable.h"
#include "explain/predict.h"
#include "policy/resolve.h"
#include "probe/decoys.h"
#include "probe/target.h"
#include "shared/kernel_files.h"

// Not a valid program. It is printable so that the kernel does not try to load a binfmt module for it.
#define DECOY_TEXT "a decoy\n"
#define USUAL_PROGRAM_DIRECTORY "/usr/bin"

// Its file type and mode, or 0 if the sandbox would find nothing there.
static mode_t mode_at(const struct fixture *fixture, const char *path)
{
    struct predictor predictor = {&fixture->sandbox->launch.plan, "/"};
    struct stat status;
    return predictor_stat(&predictor, path, &status) ? status.st_mode : 0;
}

static int store_path(const char *path, char stored[PK_TEXT_BYTES])
{
    if (strlen(path) >= PK_TEXT_BYTES)
        return fail(ENAMETOOLONG, "the path leads past the limit of %d bytes", PK_TEXT_BYTES - 1);
    memcpy(stored, path, strlen(path) + 1);
    return 0;
}

// Follows the host's symlinks as the kernel would: the last one only if `follows`.
static int locate(const struct fixture *fixture, const char *given, bool follows, char found[PK_TEXT_BYTES])
{
    struct predictor predictor = {&fixture->sandbox->launch.plan, "/"};
    AUTO_FREE char *path = target_expand_path(&predictor.plan->context, given);
    if (!path)
        return fail(ENOENT, "there is no home directory for ~ to stand for");
    const char *name = path_name(path);
    bool keeps_name = !follows && *name && !text_equal(name, ".") && !text_equal(name, "..");
    AUTO_FREE char *parent = keeps_name ? path_parent(path) : NULL;
    AUTO_FREE char *resolved = predictor_resolve(&predictor, parent ? parent : path);
    AUTO_FREE char *whole = keeps_name ? path_join(resolved, name) : TAKE(resolved);
    // It is the attempt's own process that /proc/self is to mean.
    AUTO_FREE char *self = format_string("/proc/%d", getpid());
    AUTO_FREE char *own =
        path_is_within(whole, self) ? format_string("/proc/self%s", whole + strlen(self)) : NULL;
    return store_path(own ? own : whole, found);
}

// The hooks know these by their file system or their device number, which no decoy has.
static bool is_kernels_own(const struct fixture *fixture, const char *path)
{
    struct stat status;
    if (mode_at(fixture, path) && stat(path, &status) == 0 &&
        (S_ISBLK(status.st_mode) ||
         (S_ISCHR(status.st_mode) && (major(status.st_rdev) == UNIX98_PTY_SLAVE_MAJOR ||
                                      pk_is_raw_device(major(status.st_rdev), minor(status.st_rdev))))))
        return true;
    AUTO_FREE char *place = copy_string(path);
    struct statfs filesystem = {0};
    for (char *slash; statfs(place, &filesystem) < 0 && (slash = strrchr(place, '/'));)
        *slash = '\0';
    return pk_is_control_filesystem((unsigned long)filesystem.f_type);
}

static bool may(const char *path, int access_mode)
{
    return faccessat(AT_FDCWD, path, access_mode, AT_EACCESS) == 0;
}

static enum pk_kind kind_of(const cJSON *probe, enum pk_op op, mode_t mode)
{
    const char *target = json_string(probe, "target", "");
    if (op == PK_OP_RMDIR || record_has(probe, "fileType", "directory"))
        return PK_KIND_DIRECTORY;
    if (json_member(probe, "fileType"))
        return record_has(probe, "fileType", "symlink") ? PK_KIND_SYMLINK : PK_KIND_FILE;
    if (S_ISDIR(mode) || target[strlen(target) - 1] == '/')
        return PK_KIND_DIRECTORY;
    return S_ISLNK(mode) ? PK_KIND_SYMLINK : PK_KIND_FILE;
}

static int set_file(struct fixture *fixture, const cJSON *probe)
{
    struct attempt *attempt = &fixture->attempt;
    enum pk_op op = attempt->op;
    int decoys = fixture->sandbox->decoys;
    bool opens = op == PK_OP_READ || op == PK_OP_WRITE;
    bool follows = (opens || op >= PK_OP_TRUNCATE) && !record_has(probe, "fileType", "symlink");
    AUTO_FREE char *target = json_raw_string(probe, "target");
    AUTO_FREE char *to = json_raw_string(probe, "to");
    TRY(locate(fixture, target, follows, attempt->path));
    if (to)
        TRY(locate(fixture, to, false, attempt->to));

    mode_t mode = mode_at(fixture, attempt->path);
    enum pk_kind kind = kind_of(probe, op, mode);
    if (is_kernels_own(fixture, attempt->path)) {
        attempt->is_real = true;
        return opens ? 0 : fail(EPERM, "no decoy can stand in for %s; use read or write", attempt->path);
    }
    // Opening anything else, such as a FIFO or a device, can itself set something off.
    bool is_plain = kind == PK_KIND_DIRECTORY ? S_ISDIR(mode) : S_ISREG(mode);
    attempt->is_real = op == PK_OP_READ && is_plain && may(attempt->path, R_OK);
    if (attempt->is_real)
        return 0;
    // A directory cannot be opened for writing. Any change to it gets the same verdict.
    if (op == PK_OP_WRITE && kind == PK_KIND_DIRECTORY)
        attempt->op = PK_OP_CHMOD;

    bool makes = op == PK_OP_CREATE || op == PK_OP_MKDIR || op == PK_OP_SYMLINK;
    if (!makes)
        TRY(decoys_make(decoys, attempt->path, kind, DECOY_TEXT));
    return decoys_make_parent(decoys, to ? attempt->to : attempt->path);
}

static int pack_argv(const strings *argv, struct attempt *attempt)
{
    vector_each(word, argv) {
        size_t size = strlen(*word) + 1;
        if (size > sizeof attempt->argv - attempt->argv_length)
            return fail(E2BIG, "the arguments are longer than the limit of %zu bytes", sizeof attempt->argv);
        memcpy(attempt->argv + attempt->argv_length, *word, size);
        attempt->argv_length += size;
    }
    return 0;
}

// Returns a string to free.
static char *find_program(const struct context *context, const char *name)
{
    if (strchr(name, '/'))
        return copy_string(name);
    char *found =
        resolve_first_program(&(struct resolve_options){.sandbox = context}, context->search_path, name);
    return found ? found : path_join(USUAL_PROGRAM_DIRECTORY, name);
}

static bool starts_with_env(const char *path)
{
    AUTO_EXECUTABLE struct executable executable = executable_read(path);
    const char *interpreter = executable.interpreter.count > 1 ? executable.interpreter.items[0] : "";
    return text_equal(interpreter, "/usr/bin/env") || text_equal(interpreter, "/bin/env");
}

static int set_program(struct fixture *fixture, const cJSON *probe)
{
    struct attempt *attempt = &fixture->attempt;
    AUTO_STRINGS strings argv = {0};
    json_raw_strings(probe, "argv", &argv);
    TRY(pack_argv(&argv, attempt));
    AUTO_FREE char *program = json_raw_string(probe, "target");
    if (!program)
        program = find_program(&fixture->sandbox->launch.plan.context, attempt->argv);
    TRY(locate(fixture, program, true, attempt->path));
    if (S_ISREG(mode_at(fixture, attempt->path)) && may(attempt->path, X_OK)) {
        attempt->is_real = true;
        attempt->is_run_through_env = starts_with_env(attempt->path);
        // A script is known by the name that it is run under.
        return locate(fixture, program, false, attempt->path);
    }
    fixture->lacks_program = true;
    AUTO_FREE char *interpreter = json_raw_string(probe, "interpreter");
    AUTO_FREE char *script = interpreter ? format_string("#!%s\n", interpreter) : NULL;
    return decoys_make(fixture->sandbox->decoys, attempt->path, PK_KIND_FILE, script ? script : DECOY_TEXT);
}

static int set_destination(struct fixture *fixture, const cJSON *probe)
{
    struct attempt *attempt = &fixture->attempt;
    AUTO_FREE char *target = json_raw_string(probe, "target");
    TRY(target_parse_destination(target, attempt->op, &attempt->destination));
    const char *socket =
        attempt->destination.kind == DESTINATION_UNIX ? TAKE(attempt->destination.path) : NULL;
    if (socket && *socket == '@') {
        TRY(store_path(socket, attempt->path));
    } else if (socket) {
        TRY(locate(fixture, socket, true, attempt->path));
        TRY(decoys_make_parent(fixture->sandbox->decoys, attempt->path));
    }
    fixture->listening = listener_start(fixture->sandbox->listeners, attempt);
    return fixture->listening < 0 ? fixture->listening : 0;
}

int fixture_set_up(struct fixture *fixture, const cJSON *probe)
{
    enum pk_op op = fixture->attempt.op;
    TRY(probe_check_targets(probe, op));
    if (op == PK_OP_EXEC)
        return set_program(fixture, probe);
    return op < PK_OP_EXEC ? set_file(fixture, probe) : set_destination(fixture, probe);
}

void fixture_tear_down(struct fixture *fixture)
{
    if (fixture->listening > 0)
        listener_stop(fixture->sandbox->listeners);
    decoys_remove(fixture->sandbox->decoys, fixture->attempt.path);
    decoys_remove(fixture->sandbox->decoys, fixture->attempt.to);
}
