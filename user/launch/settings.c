#include "launch/settings.h"

#include <fnmatch.h>
#include <glob.h>
#include <sys/mman.h>

#include "automaton/glob.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "log/reader.h"
#include "policy/pattern.h"
#include "policy/resolve.h"
#include "policy/worktree.h"

#define MAX_FILE_BYTES (64 << 20)
#define MAX_FILES 1000
#define MAX_WARNINGS 20

// Matched against "key=value", in any case.
static const char *const git_settings[] = {
    "core.fsmonitor=*",
    "core.hookspath=*",
    "core.sshcommand=*",
    "core.pager=*",
    "core.editor=*",
    "core.askpass=*",
    "core.gitproxy=*",
    "core.alternaterefscommand=*",
    "sequence.editor=*",
    "credential*.helper=*",
    "alias.*=!*",
    "filter.*.clean=*",
    "filter.*.smudge=*",
    "filter.*.process=*",
    "diff.external=*",
    "diff.*.textconv=*",
    "merge.*.driver=*",
    "*.cmd=*",
    "*.command=*",
    "*.program=*",
    "*tool.*.path=*",
    "include*.path=*",
    "pager.*=*",
    "remote.*.uploadpack=*",
    "remote.*.receivepack=*",
    "remote.*.vcs=*",
    "*url=ext::*",
    "url.ext::*",
    "submodule.*.update=!*",
    "uploadpack.packobjectshook=*",
    "interactive.difffilter=*",
    "init.templatedir=*",
    "gpg.ssh.defaultkeycommand=*",
    "sendemail.*cmd=*",
    NULL,
};
static const char *const json_settings[] = {
    "command=*",
    "*.command=*",
    "*.args.*",
    "env.*",
    "*.env.*",
    "*helper=*",
    "*authrefresh=*",
    "*credentialexport=*",
    "*defaultmode=bypass*",
    NULL,
};

static bool matches_any(const char *text, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, text, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

// The sandbox may have put a pipe or a device in the file's place.
static int read_settings(const char *path, struct buffer *contents)
{
    AUTO_CLOSE int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    return descriptor_read(file, MAX_FILE_BYTES, contents);
}

static void watch(settings *watched, const char *path, enum settings_format format, bool reads)
{
    vector_each(file, watched)
        if (text_equal(file->path, path))
            return;
    struct settings_file file = {copy_string(path), format};
    if (reads)
        read_settings(path, &file.before);
    vector_push(watched, file);
}

static enum settings_format format_of_git_file(const char *path)
{
    return text_starts_with(path_name(path), "config") ? SETTINGS_GIT : SETTINGS_GIT_POINTER;
}

static void watch_git_files(settings *watched, const char *directory, bool reads)
{
    static const char *const names[] = {"config", "config.worktree", "commondir"};
    for (size_t index = 0; index < ARRAY_LENGTH(names); index++) {
        AUTO_FREE char *path = format_string("%s%s", directory, names[index]);
        if (lstat(path, &(struct stat){0}) == 0)
            watch(watched, path, format_of_git_file(path), reads);
    }
}

static void watch_git_directory(settings *watched, const char *directory, bool reads)
{
    if (access(directory, F_OK) < 0)
        return;
    AUTO_FREE char *quoted = glob_quote(directory);
    AUTO_FREE char *pattern = format_string("%s/{,worktrees/*/,modules/*/,modules/*/*/}", quoted);
    glob_t found = {0};
    glob(pattern, GLOB_BRACE, NULL, &found);
    for (size_t index = 0; index < found.gl_pathc; index++)
        watch_git_files(watched, found.gl_pathv[index], reads);
    globfree(&found);
}

static void watch_git(const struct context *context, settings *watched, bool reads)
{
    AUTO_FREE char *shared = worktree_shared_directory(&(struct view){0}, context->workspace);
    AUTO_FREE char *own = path_join(context->workspace, ".git");
    watch(watched, own, SETTINGS_GIT_POINTER, reads);
    watch_git_directory(watched, shared ? shared : own, reads);
}

void settings_notice(const struct launch *launch, const cJSON *record, settings *watched)
{
    static const char *const git_files[] = {"*/.git",
                                            "*/.git/config",
                                            "*/.git/config.worktree",
                                            "*/.git/modules/*/config",
                                            "*/.git/worktrees/*/config.worktree",
                                            NULL};
    if (!record_is(record, "file", NULL) || record_is(record, "file", "read") ||
        text_equal(json_string(record, "verdict", ""), "deny") || watched->count >= MAX_FILES)
        return;
    AUTO_FREE char *path = json_raw_string(record, json_member(record, "to") ? "to" : "target");
    if (path && matches_any(path, git_files) && !plan_hides(&launch->plan, path))
        watch(watched, path, format_of_git_file(path), false);
}

void settings_remember(const struct launch *launch, settings *watched)
{
    const struct context *context = &launch->plan.context;
    watch_git(context, watched, true);
    vector_each(profile, &launch->plan.profiles) {
        vector_each(entry, &profile->policy.lists[LIST_AGENT_SETTINGS]) {
            AUTO_PATTERN struct pattern pattern =
                pattern_split(entry->text, PATTERN_PLAIN, context->workspace, context->home);
            if (profile->is_picked && pattern.literal)
                watch(watched, pattern.literal, SETTINGS_JSON, true);
        }
    }
}

// git reads its own format. It is given a copy, so that it follows no path that the sandbox chose.
static int list_git(const struct launch *launch, const struct buffer *contents, strings *lines)
{
    AUTO_CLOSE int copy = memfd_create("settings", 0);
    if (copy < 0)
        return fail_errno("cannot make a copy");
    TRY(descriptor_write(copy, contents->bytes, contents->length));
    AUTO_FREE char *path = format_string("/proc/self/fd/%d", copy);
    AUTO_BUFFER struct buffer listing = {0};
    TRY(launch_run_outside(launch, (char *[]){"git", "config", "--file", path, "--list", "--null", NULL},
                           &listing));
    for (const char *at = listing.bytes; at < listing.bytes + listing.length; at += strlen(at) + 1) {
        char *line = strings_keep(lines, copy_string(at)), *separator = strchr(line, '\n');
        if (separator)
            *separator = '=';
    }
    return 0;
}

// cJSON has already bounded the depth.
static void flatten(const cJSON *value, const char *name, strings *lines) // NOLINT(misc-no-recursion)
{
    if (cJSON_IsString(value))
        strings_keep(lines, format_string("%s=%s", name, value->valuestring));
    for (const cJSON *child = value->child; child; child = child->next) {
        AUTO_FREE char *inner =
            format_string("%.2000s%s%s", name, *name ? "." : "", child->string ? child->string : "[]");
        flatten(child, inner, lines);
    }
}

static int list_settings(const struct launch *launch, const struct settings_file *file,
                         const struct buffer *contents, strings *lines)
{
    if (!contents->length)
        return 0;
    if (file->format == SETTINGS_GIT)
        return list_git(launch, contents, lines);
    AUTO_JSON cJSON *document = cJSON_Parse(contents->bytes);
    if (!document)
        return fail(EINVAL, "it is not JSON");
    flatten(document, "", lines);
    return 0;
}

// Where the sandbox's version of a path is. Returns a string to free.
static char *locate(const struct launch *launch, const char *path)
{
    const struct layering *layering = &launch->layering;
    AUTO_FREE char *layered = layering->locate ? layering->locate(layering->context, path) : NULL;
    struct stat status;
    return layered && lstat(layered, &status) == 0 ? TAKE(layered) : copy_string(path);
}

// The resolved directory that a pointer file names, or NULL. Returns a string to free.
static char *follow_pointer(const struct launch *launch, const char *path)
{
    AUTO_FREE char *written = locate(launch, path);
    AUTO_BUFFER struct buffer line = {0};
    if (read_settings(written, &line) < 0 || !line.length)
        return NULL;
    line.bytes[strcspn(line.bytes, "\r\n")] = '\0';
    const char *pointer = line.bytes + (text_starts_with(line.bytes, "gitdir: ") ? strlen("gitdir: ") : 0);
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *directory = *pointer == '/' ? copy_string(pointer) : path_join(parent, pointer);
    // A dry run's directory may be in a layer only.
    return launch->layering.locate ? resolve_path(&(struct view){0}, directory) : realpath(directory, NULL);
}

// Hooks are blocked by where they usually are, so a pointer can lead git to unblocked ones.
static void warn_of_pointer(const struct launch *launch, const char *path)
{
    AUTO_FREE char *own = follow_pointer(launch, path);
    AUTO_FREE char *onward = own ? path_join(own, "commondir") : NULL;
    AUTO_FREE char *common = own ? follow_pointer(launch, onward) : NULL;
    AUTO_FREE char *hook = own ? path_join(common ? common : own, "hooks/pre-commit") : NULL;
    if (hook && !plan_hides(&launch->plan, hook) && query_allows(launch->plan.compiled.tables, hook, true))
        say("warning: %s now leads git to %s, whose hooks and settings can run a command outside the "
            "sandbox; "
            "check it first",
            path, common ? common : own);
}

static int warn_of_additions(const struct launch *launch, const struct settings_file *file)
{
    AUTO_FREE char *written = locate(launch, file->path);
    AUTO_BUFFER struct buffer contents = {0};
    TRY(read_settings(written, &contents));
    if (contents.length == file->before.length &&
        memcmp(buffer_text(&contents), buffer_text(&file->before), contents.length) == 0)
        return 0;
    if (file->format == SETTINGS_GIT_POINTER) {
        warn_of_pointer(launch, file->path);
        return 0;
    }
    AUTO_STRINGS strings before = {0};
    AUTO_STRINGS strings after = {0};
    list_settings(launch, file, &file->before, &before);
    TRY(list_settings(launch, file, &contents, &after));
    unsigned warnings = 0;
    vector_each(line, &after) {
        if (!matches_any(*line, file->format == SETTINGS_GIT ? git_settings : json_settings) ||
            strings_contain(&before, *line))
            continue;
        if (warnings++ == MAX_WARNINGS)
            return fail(E2BIG, "it has more such settings");
        say("warning: %s %s %.300s, which can run a command outside the sandbox; check it first", file->path,
            launch->layering.locate ? "would have" : "now has", *line);
    }
    return 0;
}

void settings_warn(const struct launch *launch, settings *watched)
{
    watch_git(&launch->plan.context, watched, false);
    if (watched->count >= MAX_FILES)
        say("warning: only the first %d of git's settings files were checked", MAX_FILES);
    vector_each(file, watched)
        if (warn_of_additions(launch, file) < 0)
            say("warning: %s changed, and may now run a command outside the sandbox (%s); check it first",
                file->path, error_message());
}

void settings_free(settings *watched)
{
    vector_each(file, watched) {
        free(file->path);
        buffer_free(&file->before);
    }
    free(watched->items);
}
