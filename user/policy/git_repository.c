#include "policy/git_repository.h"

#include "base/files.h"
#include "base/text.h"
#include "policy/git_config.h"
#include "policy/git_files.h"
#include "policy/worktree.h"

#define MAX_SOURCES 64

struct survey {
    const struct resolve_options *options;
    const struct context *context;
    const profiles *profiles;
    struct git_repository *found;
    strings sources; // Grows as includes are found.
};

// Returns a string to free.
static char *resolve_from(const struct survey *survey, const char *directory, const char *path)
{
    const char *home = survey->context->home;
    AUTO_FREE char *absolute = *path == '/'                           ? copy_string(path)
                               : home && text_starts_with(path, "~/") ? path_join(home, path + 2)
                                                                      : path_join(directory, path);
    return resolve_path(survey->options, absolute);
}

static bool has_type(const struct survey *survey, const char *path, mode_t type)
{
    struct stat status;
    return resolve_stat(survey->options, path, &status) && (status.st_mode & S_IFMT) == type;
}

static void add_hooks(struct survey *survey, const char *directory)
{
    if (!has_type(survey, directory, S_IFDIR) && resolve_stat(survey->options, directory, &(struct stat){0}))
        return; // As /dev/null is.
    bool holds_workspace = path_is_within(survey->context->workspace, directory);
    if (!holds_workspace)
        strings_add_unique(&survey->found->programs, directory);
    vector_each(profile, survey->profiles)
        vector_each(name, &profile->policy.lists[LIST_GIT_HOOKS]) {
            AUTO_FREE char *hook = path_join(directory, name->text);
            if (!holds_workspace && !has_type(survey, hook, S_IFLNK))
                continue;
            AUTO_FREE char *resolved = resolve_path(survey->options, hook);
            if (has_type(survey, resolved, S_IFREG) ||
                !resolve_stat(survey->options, resolved, &(struct stat){0}))
                strings_add_unique(&survey->found->programs, resolved);
        }
}

static void follow_setting(struct survey *survey, const char *source, const char *key, const char *value)
{
    const char *workspace = survey->context->workspace;
    if (git_setting_is_include(key) && survey->sources.count < MAX_SOURCES) {
        AUTO_FREE char *directory = path_parent(source);
        AUTO_FREE char *file = resolve_from(survey, directory, value);
        if (has_type(survey, file, S_IFREG) || !resolve_stat(survey->options, file, &(struct stat){0})) {
            strings_add_unique(&survey->sources, file);
            strings_add_unique(&survey->found->includes, file);
        }
    } else if (text_equal(key, GIT_HOOKS_KEY)) {
        AUTO_FREE char *directory = resolve_from(survey, workspace, value);
        add_hooks(survey, directory);
    } else if (text_equal(key, GIT_PROGRAM_KEY)) {
        AUTO_FREE char *file = resolve_from(survey, workspace, value);
        if (has_type(survey, file, S_IFREG) && path_is_within(file, workspace))
            strings_add_unique(&survey->found->programs, file);
    }
}

static void follow_sources(struct survey *survey)
{
    for (size_t index = 0; index < survey->sources.count; index++) {
        AUTO_GIT_SETTINGS git_settings settings = {0};
        git_files_read(survey->options, survey->profiles, survey->sources.items[index], &settings);
        vector_each(setting, &settings)
            follow_setting(survey, survey->sources.items[index], setting->key, setting->value);
    }
}

static void add_directory(struct survey *survey, const char *directory)
{
    AUTO_FREE char *head = path_join(directory, "HEAD");
    if (!resolve_stat(survey->options, head, &(struct stat){0}))
        return;
    strings_add_unique(&survey->found->directories, directory);
    strings_keep(&survey->sources, resolve_from(survey, directory, "config"));
    strings_keep(&survey->sources, resolve_from(survey, directory, "config.worktree"));
    strings_add_unique(&survey->found->includes, survey->sources.items[survey->sources.count - 2]);
    AUTO_FREE char *hooks = resolve_from(survey, directory, "hooks");
    add_hooks(survey, hooks);
}

void git_repository_survey(const struct resolve_options *options, const struct context *context,
                           const profiles *all, struct git_repository *repository)
{
    struct survey survey = {options, context, all, repository};
    AUTO_FREE char *own = worktree_own_directory(options, context->workspace);
    AUTO_FREE char *shared = worktree_shared_directory(options, context->workspace);
    AUTO_FREE char *usual = resolve_from(&survey, context->workspace, ".git");
    add_directory(&survey, own ? own : usual);
    if (shared)
        add_directory(&survey, shared);
    if (context->home) {
        strings_keep(&survey.sources, resolve_from(&survey, context->home, ".gitconfig"));
        strings_keep(&survey.sources, resolve_from(&survey, context->home, ".config/git/config"));
    }
    follow_sources(&survey);
    strings_free(&survey.sources);
}

void git_repository_free(struct git_repository *repository)
{
    strings_free(&repository->directories);
    strings_free(&repository->includes);
    strings_free(&repository->programs);
}
