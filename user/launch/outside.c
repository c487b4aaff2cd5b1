#include "launch/outside.h"

#include <dirent.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "base/tree.h"
#include "host/process.h"
#include "launch/launch.h"
#include "policy/resolve.h"

// The kernel reads no more of a "#!" line.
#define MAX_INTERPRETER_LINE 256
#define SEPARATORS ":;=, \t\n\"'"

static char *resolve_unplanted(const struct plan *plan, const char *path)
{
    return resolve_path(&(struct resolve_options){.writable = plan->compiled.tables}, path);
}

// The tables take /tmp for the sandbox's own, but the host's is out of its reach.
static bool is_writable(const struct plan *plan, const char *resolved)
{
    return !plan_hides(plan, resolved) && query_allows(plan->compiled.tables, resolved, true);
}

bool outside_can_write_in(const struct plan *plan, const char *path)
{
    AUTO_FREE char *resolved = resolve_unplanted(plan, path);
    AUTO_FREE char *inside = path_join(resolved, (char[]){(char)PK_UNSPELT_BYTE, '\0'});
    return !plan_hides(plan, resolved) && query_allows(plan->compiled.tables, inside, true);
}

static bool leads_to_writable(const struct plan *plan, const char *path)
{
    AUTO_FREE char *resolved = resolve_unplanted(plan, path);
    return !path_is_within(resolved, "/dev") && is_writable(plan, resolved);
}

// A script that pip or npm installed names its interpreter by a full path, which may be a project's.
bool outside_trusts_program(const struct plan *plan, const char *program)
{
    if (leads_to_writable(plan, program))
        return false;
    char line[MAX_INTERPRETER_LINE + 1] = "";
    AUTO_CLOSE int file = open(program, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 || read(file, line, MAX_INTERPRETER_LINE) < 0 || !text_starts_with(line, "#!"))
        return true;
    char *interpreter = line + strlen("#!");
    interpreter += strspn(interpreter, " \t");
    interpreter[strcspn(interpreter, " \t\n")] = '\0';
    return *interpreter != '/' || !leads_to_writable(plan, interpreter);
}

// A path can have separators in it, so it could end at any.
static bool starts_with_writable_place(const struct plan *plan, const char *text)
{
    const char *home = *text == '~' ? plan->context.home : "";
    text += *text == '~';
    for (size_t length = 0; home && length < PATH_MAX && text[length];) {
        length += 1 + strcspn(text + length + 1, SEPARATORS);
        AUTO_FREE char *path = format_string("%s%.*s", home, (int)length, text);
        if (!path_is_within(path, "/dev") && outside_can_write_in(plan, path))
            return true;
        // Nothing lies beneath a directory that is not there.
        AUTO_FREE char *parent = path_parent(path);
        if (access(parent, F_OK) < 0)
            break;
    }
    return false;
}

// A path may follow an option directly, as in -I/lib and @/arguments.
static bool names_writable_place(const struct plan *plan, const char *value)
{
    for (; *(value += strspn(value, SEPARATORS)); value += strcspn(value, SEPARATORS)) {
        const char *path = *value == '-' || *value == '@' ? value + strcspn(value, "/~" SEPARATORS) : value;
        if ((*path == '/' || text_starts_with(path, "~/")) && starts_with_writable_place(plan, path))
            return true;
    }
    return false;
}

bool outside_trusts_variable(const struct plan *plan, const char *variable)
{
    return !names_writable_place(plan, strchrnul(variable, '='));
}

// Returns false if the directory has others too. Only links are resolved, as /usr/bin has thousands of names.
static bool list_trusted(const struct plan *plan, const char *directory, strings *names)
{
    AUTO_FREE char *resolved = resolve_unplanted(plan, directory);
    DIR *listing = opendir(resolved);
    bool is_all = listing || errno != EACCES;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (entry->d_type == DT_DIR)
            continue;
        AUTO_FREE char *path = path_join(resolved, entry->d_name);
        if (entry->d_type == DT_REG ? is_writable(plan, path) : leads_to_writable(plan, path))
            is_all = false;
        else
            strings_add(names, entry->d_name);
    }
    if (listing)
        closedir(listing);
    return is_all;
}

// One `npm link` must not take node off the path. Returns NULL if there is no safe place for the links.
static const char *make_stand_in(const struct plan *plan, const char *directory, const strings *names,
                                 struct outside_path *path)
{
    char top[] = P_tmpdir "/picket-path-XXXXXX";
    if (outside_can_write_in(plan, P_tmpdir) || !mkdtemp(top))
        return NULL;
    strings_add(&path->stand_ins, top);
    vector_each(name, names) {
        AUTO_FREE char *target = path_join(directory, *name), *link = path_join(top, *name);
        if (symlink(target, link) < 0)
            return NULL;
    }
    // Under sudo, the tool runs as another user.
    return chmod(top, 0711) < 0 ? NULL : path->stand_ins.items[path->stand_ins.count - 1];
}

struct outside_path outside_path_make(const struct plan *plan)
{
    struct outside_path path = {0};
    AUTO_STRINGS strings seen = {0};
    AUTO_FREE char *directories = copy_string(plan->context.search_path);
    for (char *rest = directories, *directory; (directory = strsep(&rest, ":"));) {
        if (*directory != '/' || outside_can_write_in(plan, directory))
            continue;
        AUTO_FREE char *resolved = resolve_unplanted(plan, directory);
        if (strings_contain(&seen, resolved))
            continue;
        strings_add(&seen, resolved);
        AUTO_STRINGS strings names = {0};
        const char *trusted =
            list_trusted(plan, directory, &names) ? directory : make_stand_in(plan, directory, &names, &path);
        if (trusted)
            buffer_format(&path.value, "%s%s", path.value.length ? ":" : "", trusted);
    }
    // An empty one would mean the current directory.
    if (!path.value.length)
        buffer_add_string(&path.value, "/dev/null");
    return path;
}

void outside_path_free(struct outside_path *path)
{
    vector_each(directory, &path->stand_ins)
        tree_remove(*directory);
    strings_free(&path->stand_ins);
    buffer_free(&path->value);
}

struct child_setup {
    const struct identity *identity;
    const char *search_path;
    const strings *withheld; // Names of variables.
};

static int prepare_child(const void *context)
{
    const struct child_setup *setup = context;
    const struct identity *identity = setup->identity;
    sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
    vector_each(name, setup->withheld)
        unsetenv(*name);
    if (identity->is_borrowed && identity->home)
        setenv("HOME", identity->home, true);
    // Many tools run what the settings of their current directory say, and the sandbox writes those.
    return setenv("PATH", setup->search_path, true) < 0 || chdir("/") < 0 ? -1 : identity_become(identity);
}

static int run(const struct launch *launch, char **argv, const strings *withheld, struct buffer *output)
{
    const struct plan *plan = &launch->plan;
    AUTO_FREE char *absolute = strchr(argv[0], '/') ? path_absolute(argv[0]) : NULL;
    AUTO_FREE char *directory = absolute ? path_parent(absolute) : NULL;
    struct resolve_options options = {
        .writable = absolute && plan_hides(plan, absolute) ? NULL : plan->compiled.tables};
    AUTO_FREE char *found =
        resolve_first_program(&options, absolute ? directory : plan->context.search_path, path_name(argv[0]));
    if (!found)
        return fail(ENOENT, "%s was not found outside the places that the sandbox can write", argv[0]);
    if (!outside_trusts_program(plan, found))
        return fail(EPERM, "the sandbox can write %s or its interpreter", found);

    argv[0] = found;
    AUTO_OUTSIDE_PATH struct outside_path path = outside_path_make(plan);
    return process_capture(argv, prepare_child,
                           &(struct child_setup){&launch->identity, path.value.bytes, withheld}, output);
}

int launch_run_outside(const struct launch *launch, char **argv, struct buffer *output)
{
    return run(launch, argv, &(strings){0}, output);
}

int launch_run_token_command(const struct launch *launch, char **argv, struct buffer *output)
{
    AUTO_STRINGS strings withheld = {0};
    for (char **variable = environ; *variable; variable++)
        if (!variable_value(*variable, "HOME") && !outside_trusts_variable(&launch->plan, *variable))
            strings_keep(&withheld, must(strndup(*variable, strcspn(*variable, "="))));
    return run(launch, argv, &withheld, output);
}
