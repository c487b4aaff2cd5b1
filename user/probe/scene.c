#include "probe/scene.h"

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

// No kernel can run it. It is printable, or the kernel would look for a module that can.
#define DECOY_TEXT "a decoy\n"
#define USUAL_PROGRAM_DIRECTORY "/usr/bin"

static struct predictor predictor_of(const struct scene *scene)
{
    return (struct predictor){&scene->stage->launch.plan, "/"};
}

// Its file type and mode, or 0 if the sandbox would find nothing there.
static mode_t mode_at(const struct scene *scene, const char *path)
{
    struct predictor predictor = predictor_of(scene);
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
static int locate(const struct scene *scene, const char *spelt, bool follows, char found[PK_TEXT_BYTES])
{
    struct predictor predictor = predictor_of(scene);
    AUTO_FREE char *path = target_expand_path(&predictor.plan->context, spelt);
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
static bool is_kernels_own(const struct scene *scene, const char *path)
{
    struct stat status;
    if (mode_at(scene, path) && stat(path, &status) == 0 &&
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

static int set_file(struct scene *scene, const cJSON *probe)
{
    struct order *order = scene->order;
    enum pk_op op = order->op;
    int decoys = scene->stage->decoys;
    bool opens = op == PK_OP_READ || op == PK_OP_WRITE;
    bool follows = (opens || op >= PK_OP_TRUNCATE) && !record_has(probe, "fileType", "symlink");
    AUTO_FREE char *target = json_raw_string(probe, "target");
    AUTO_FREE char *to = json_raw_string(probe, "to");
    TRY(locate(scene, target, follows, order->path));
    if (to)
        TRY(locate(scene, to, false, order->to));

    mode_t mode = mode_at(scene, order->path);
    enum pk_kind kind = kind_of(probe, op, mode);
    if (is_kernels_own(scene, order->path)) {
        order->is_real = true;
        return opens ? 0 : fail(EPERM, "no decoy can stand in for %s; use read or write", order->path);
    }
    // Opening anything else, such as a FIFO or a device, can itself set something off.
    bool is_plain = kind == PK_KIND_DIRECTORY ? S_ISDIR(mode) : S_ISREG(mode);
    if ((order->is_real = op == PK_OP_READ && is_plain && may(order->path, R_OK)))
        return 0;
    // A directory cannot be opened for writing. Any change to it gets the same verdict.
    if (op == PK_OP_WRITE && kind == PK_KIND_DIRECTORY)
        order->op = PK_OP_CHMOD;

    bool makes = op == PK_OP_CREATE || op == PK_OP_MKDIR || op == PK_OP_SYMLINK;
    if (!makes)
        TRY(decoys_make(decoys, order->path, kind, DECOY_TEXT));
    AUTO_CLOSE int parent = decoys_make_parent(decoys, to ? order->to : order->path);
    return parent < 0 ? parent : 0;
}

static int pack_argv(const strings *argv, struct order *order)
{
    vector_each(word, argv) {
        size_t size = strlen(*word) + 1;
        if (size > sizeof order->argv - order->argv_length)
            return fail(E2BIG, "the arguments are longer than the limit of %zu bytes", sizeof order->argv);
        memcpy(order->argv + order->argv_length, *word, size);
        order->argv_length += size;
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

static int set_program(struct scene *scene, const cJSON *probe)
{
    struct order *order = scene->order;
    AUTO_STRINGS strings argv = {0};
    json_raw_strings(probe, "argv", &argv);
    TRY(pack_argv(&argv, order));
    AUTO_FREE char *program = json_raw_string(probe, "target");
    if (!program)
        program = find_program(&scene->stage->launch.plan.context, order->argv);
    TRY(locate(scene, program, true, order->path));
    if (S_ISREG(mode_at(scene, order->path)) && may(order->path, X_OK)) {
        order->is_real = true;
        order->is_run_through_env = starts_with_env(order->path);
        // A script is known by the name that it is run under.
        return locate(scene, program, false, order->path);
    }
    scene->lacks_program = true;
    AUTO_FREE char *interpreter = json_raw_string(probe, "interpreter");
    AUTO_FREE char *script = interpreter ? format_string("#!%s\n", interpreter) : NULL;
    return decoys_make(scene->stage->decoys, order->path, PK_KIND_FILE, script ? script : DECOY_TEXT);
}

static int set_destination(struct scene *scene, const cJSON *probe)
{
    struct order *order = scene->order;
    AUTO_FREE char *target = json_raw_string(probe, "target");
    TRY(target_parse_destination(target, order->op, &order->destination));
    const char *socket = order->destination.kind == DESTINATION_UNIX ? TAKE(order->destination.path) : NULL;
    if (socket && *socket == '@') {
        TRY(store_path(socket, order->path));
    } else if (socket) {
        TRY(locate(scene, socket, true, order->path));
        AUTO_CLOSE int parent = decoys_make_parent(scene->stage->decoys, order->path);
        TRY(parent);
    }
    scene->listening = listener_start(scene->stage->listeners, order);
    return scene->listening < 0 ? scene->listening : 0;
}

int scene_set(const struct stage *stage, const cJSON *probe, enum pk_op op, struct scene *scene)
{
    *scene = (struct scene){stage, allocate(sizeof *scene->order)};
    scene->order->op = op;
    TRY(probe_check_targets(probe, op));
    if (op == PK_OP_EXEC)
        return set_program(scene, probe);
    return op < PK_OP_EXEC ? set_file(scene, probe) : set_destination(scene, probe);
}

void scene_clear(struct scene *scene)
{
    if (scene->listening > 0)
        listener_stop(scene->stage->listeners);
    if (scene->order) {
        decoys_remove(scene->stage->decoys, scene->order->path);
        decoys_remove(scene->stage->decoys, scene->order->to);
    }
    free(scene->order);
}
