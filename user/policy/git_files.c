#include "policy/git_files.h"

#include <fnmatch.h>

#include "base/files.h"
#include "base/text.h"
#include "policy/facts.h"
#include "policy/git_formats.h"
#include "policy/repository.h"

#define MAX_FILES 64
#define MAX_FILE_BYTES (1 << 20)

#define WORD_BREAKS " \t\"';|&!"
#define HOOKS_KEY "core.hookspath"
// Stands for any setting that holds a command, with a word of that as its value.
#define PROGRAM_KEY "program"

// facts_extract passes its function nothing of its own.
static const profiles *describing;

static bool is_include(const char *key)
{
    return fnmatch("include*.path", key, FNM_CASEFOLD) == 0;
}

static bool names_file(const char *key)
{
    return is_include(key) ||
           text_matches_any(key, STRINGS("core.excludesfile", "core.attributesfile", "commit.template"),
                            FNM_CASEFOLD);
}

static bool names_program(const char *key)
{
    vector_each(profile, describing)
        vector_each(entry, &profile->policy.lists[LIST_GIT_PROGRAMS])
            if (fnmatch(entry->text, key, FNM_CASEFOLD) == 0)
                return true;
    return false;
}

static void take_path(strings *taken, const char *key, const char *path)
{
    if (*path && strlen(path) < PK_TEXT_BYTES && taken->count < MAX_FILES)
        strings_format(taken, "%s=%s", key, path);
}

// As "key=path". The log keeps what is taken, so it is only what names a file.
static void take_paths(char *text, strings *taken)
{
    AUTO_GIT_SETTINGS git_settings settings = {0};
    git_config_parse(text, &settings);
    vector_each(setting, &settings) {
        if (names_file(setting->key) || text_equal(setting->key, HOOKS_KEY))
            take_path(taken, is_include(setting->key) ? "include.path" : setting->key, setting->value);
        for (char *rest = names_program(setting->key) ? setting->value : NULL, *word;
             (word = strsep(&rest, WORD_BREAKS));)
            if (strpbrk(word, "./") && !strpbrk(word, ":=@"))
                take_path(taken, PROGRAM_KEY, word);
    }
}

// Appends the settings in a file that name another.
static void read_paths(const struct resolve_options *options, const profiles *all, const char *file,
                       git_settings *paths)
{
    AUTO_STRINGS strings taken = {0};
    describing = all;
    facts_extract(options->root, file, MAX_FILE_BYTES, take_paths, &taken);
    vector_each(line, &taken) {
        size_t length = strcspn(*line, "=");
        if ((*line)[length])
            vector_push(paths, {must(strndup(*line, length)), copy_string(*line + length + 1)});
    }
}

// NULL if it depends on where git runs. Returns a string to free.
static char *path_named_by(const struct git_setting *setting, const char *file, const char *home)
{
    AUTO_FREE char *directory = path_parent(file);
    if (text_starts_with(setting->value, "~/"))
        return path_join(home, setting->value + 2);
    if (*setting->value == '/')
        return copy_string(setting->value);
    return is_include(setting->key) ? path_join(directory, setting->value) : NULL;
}

static bool is_file_or_missing(const struct resolve_options *options, const char *resolved)
{
    mode_t mode = resolve_mode(options, resolved);
    return !mode || S_ISREG(mode);
}

void git_files_find(const struct resolve_options *options, const profiles *all, const char *home,
                    strings *files)
{
    if (!home)
        return;
    AUTO_STRINGS strings sources = {0}; // Grows as includes are found.
    strings_keep(&sources, path_join(home, ".gitconfig"));
    strings_keep(&sources, path_join(home, ".config/git/config"));
    for (size_t index = 0; index < sources.count; index++) {
        AUTO_FREE char *source = resolve_path(options, sources.items[index]);
        AUTO_GIT_SETTINGS git_settings settings = {0};
        read_paths(options, all, source, &settings);
        vector_each(setting, &settings) {
            AUTO_FREE char *path =
                names_file(setting->key) ? path_named_by(setting, sources.items[index], home) : NULL;
            AUTO_FREE char *file = path && files->count < MAX_FILES ? resolve_path(options, path) : NULL;
            if (!file || !is_file_or_missing(options, file))
                continue;
            strings_add_unique(files, path);
            if (is_include(setting->key))
                strings_add_unique(&sources, path);
        }
    }
}

static void take_first_line(char *text, strings *lines)
{
    strings_keep(lines, must(strndup(text, strcspn(text, "\r\n"))));
}

// Of one of git's one-line files, or NULL. Returns a string to free.
static char *read_line(const struct resolve_options *options, const char *directory, const char *name)
{
    AUTO_FREE char *file = path_join(directory, name);
    AUTO_STRINGS strings lines = {0};
    facts_extract(options->root, file, PK_TEXT_BYTES, take_first_line, &lines);
    return lines.count ? TAKE(lines.items[0]) : NULL;
}

// Where the workspace's `.git` points, or NULL if that is no such file. Returns a string to free.
static char *own_directory(const struct resolve_options *options, const char *workspace)
{
    AUTO_FREE char *line = read_line(options, workspace, ".git");
    AUTO_FREE char *named = line ? git_pointer_target(line) : NULL;
    return named ? resolve_from(options, workspace, named) : NULL;
}

static void take_work_tree(char *text, strings *taken)
{
    AUTO_GIT_SETTINGS git_settings settings = {0};
    git_config_parse(text, &settings);
    vector_each(setting, &settings)
        if (text_equal(setting->key, "core.worktree"))
            take_path(taken, setting->key, setting->value);
}

static bool is_submodule_of(const struct resolve_options *options, const char *own, const char *workspace)
{
    AUTO_FREE char *file = path_join(own, "config.worktree"), *usual = path_join(own, "config");
    AUTO_STRINGS strings taken = {0};
    // A sparse checkout moves the setting.
    facts_extract(options->root, file, MAX_FILE_BYTES, take_work_tree, &taken);
    if (!taken.count)
        facts_extract(options->root, usual, MAX_FILE_BYTES, take_work_tree, &taken);
    vector_each(line, &taken) {
        AUTO_FREE char *back = resolve_from(options, own, *line + strlen("core.worktree="));
        if (text_starts_with(*line, "core.worktree=") && text_equal(back, workspace))
            return true;
    }
    return false;
}

// A sandbox can point `.git` anywhere, so the other end must point back, from outside the workspace.
char *git_outside_directory(const struct resolve_options *options, const struct context *context)
{
    const char *workspace = repository_checkout(context);
    AUTO_FREE char *own = own_directory(options, workspace);
    if (!own && !text_equal(workspace, context->workspace))
        return resolve_from(options, workspace, ".git");
    if (!own || path_is_within(own, context->workspace))
        return NULL;
    AUTO_FREE char *worktrees = path_parent(own);
    AUTO_FREE char *named = read_line(options, own, "gitdir");
    AUTO_FREE char *back = named ? resolve_from(options, own, named) : NULL;
    AUTO_FREE char *expected = path_join(workspace, ".git");
    if (!back || !text_equal(back, expected) || !text_equal(path_name(worktrees), "worktrees"))
        return is_submodule_of(options, own, workspace) ? TAKE(own) : NULL;
    AUTO_FREE char *shared = path_parent(worktrees);
    AUTO_FREE char *head = path_join(shared, "HEAD");
    return resolve_mode(options, head) ? TAKE(shared) : NULL;
}

struct discovery {
    const struct resolve_options *options;
    const struct context *context;
    const profiles *profiles;
    struct git_repository *found;
    strings sources; // Grows as includes are found.
};

// Returns a string to free.
static char *resolve_named(const struct discovery *discovery, const char *directory, const char *path)
{
    const char *home = discovery->context->home;
    bool is_in_home = home && text_starts_with(path, "~/");
    return resolve_from(discovery->options, is_in_home ? home : directory,
                        path + (is_in_home ? strspn(path + 1, "/") + 1 : 0));
}

static void add_hooks(struct discovery *discovery, const char *directory)
{
    mode_t mode = resolve_mode(discovery->options, directory);
    if (mode && !S_ISDIR(mode))
        return; // As /dev/null is.
    bool holds_workspace = path_is_within(discovery->context->workspace, directory);
    if (!holds_workspace)
        strings_add_unique(&discovery->found->programs, directory);
    vector_each(profile, discovery->profiles)
        vector_each(name, &profile->policy.lists[LIST_GIT_HOOKS]) {
            AUTO_FREE char *hook = path_join(directory, name->text);
            if (!holds_workspace && !S_ISLNK(resolve_mode(discovery->options, hook)))
                continue;
            AUTO_FREE char *resolved = resolve_path(discovery->options, hook);
            if (is_file_or_missing(discovery->options, resolved))
                strings_add_unique(&discovery->found->programs, resolved);
        }
}

static void follow_setting(struct discovery *discovery, const char *source, const char *key,
                           const char *value)
{
    const char *workspace = repository_checkout(discovery->context);
    if (is_include(key) && discovery->sources.count < MAX_FILES) {
        AUTO_FREE char *directory = path_parent(source);
        AUTO_FREE char *file = resolve_named(discovery, directory, value);
        if (is_file_or_missing(discovery->options, file)) {
            strings_add_unique(&discovery->sources, file);
            strings_add_unique(&discovery->found->includes, file);
        }
    } else if (text_equal(key, HOOKS_KEY)) {
        AUTO_FREE char *directory = resolve_named(discovery, workspace, value);
        add_hooks(discovery, directory);
    } else if (text_equal(key, PROGRAM_KEY)) {
        AUTO_FREE char *file = resolve_named(discovery, workspace, value);
        if (S_ISREG(resolve_mode(discovery->options, file)) && path_is_within(file, workspace))
            strings_add_unique(&discovery->found->programs, file);
    }
}

static void add_directory(struct discovery *discovery, const char *directory)
{
    AUTO_FREE char *head = path_join(directory, "HEAD");
    if (!resolve_mode(discovery->options, head) || strings_contain(&discovery->found->directories, directory))
        return;
    strings_add_unique(&discovery->found->directories, directory);
    char *settings = strings_keep(&discovery->sources, resolve_named(discovery, directory, "config"));
    strings_keep(&discovery->sources, resolve_named(discovery, directory, "config.worktree"));
    strings_add_unique(&discovery->found->includes, settings);
    AUTO_FREE char *hooks = resolve_named(discovery, directory, "hooks");
    add_hooks(discovery, hooks);
}

void git_repository_find(const struct resolve_options *options, const struct context *context,
                         const profiles *all, struct git_repository *repository)
{
    struct discovery discovery = {options, context, all, repository};
    AUTO_FREE char *own = own_directory(options, repository_checkout(context));
    AUTO_FREE char *shared = git_outside_directory(options, context);
    AUTO_FREE char *usual = resolve_named(&discovery, repository_checkout(context), ".git");
    add_directory(&discovery, own ? own : usual);
    if (shared)
        add_directory(&discovery, shared);
    if (context->home) {
        strings_keep(&discovery.sources, resolve_named(&discovery, context->home, ".gitconfig"));
        strings_keep(&discovery.sources, resolve_named(&discovery, context->home, ".config/git/config"));
    }
    for (size_t index = 0; index < discovery.sources.count; index++) {
        const char *source = discovery.sources.items[index];
        AUTO_GIT_SETTINGS git_settings settings = {0};
        read_paths(options, all, source, &settings);
        vector_each(setting, &settings)
            follow_setting(&discovery, source, setting->key, setting->value);
    }
    strings_free(&discovery.sources);
}

void git_repository_free(struct git_repository *repository)
{
    strings_free(&repository->directories);
    strings_free(&repository->includes);
    strings_free(&repository->programs);
}
