#include "policy/git_repository.h"

#include "base/files.h"
#include "base/text.h"
#include "policy/git_config.h"
#include "policy/git_files.h"
#include "policy/worktree.h"

#define MAX_SOURCES 64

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

static bool has_type(const struct discovery *discovery, const char *path, mode_t type)
{
    struct stat status;
    return resolve_stat(discovery->options, path, &status) && (status.st_mode & S_IFMT) == type;
}

static void add_hooks(struct discovery *discovery, const char *directory)
{
    if (!has_type(discovery, directory, S_IFDIR) &&
        resolve_stat(discovery->options, directory, &(struct stat){0}))
        return; // As /dev/null is.
    bool holds_workspace = path_is_within(discovery->context->workspace, directory);
    if (!holds_workspace)
        strings_add_unique(&discovery->found->programs, directory);
    vector_each(profile, discovery->profiles)
        vector_each(name, &profile->policy.lists[LIST_GIT_HOOKS]) {
            AUTO_FREE char *hook = path_join(directory, name->text);
            if (!holds_workspace && !has_type(discovery, hook, S_IFLNK))
                continue;
            AUTO_FREE char *resolved = resolve_path(discovery->options, hook);
            if (has_type(discovery, resolved, S_IFREG) ||
                !resolve_stat(discovery->options, resolved, &(struct stat){0}))
                strings_add_unique(&discovery->found->programs, resolved);
        }
}

static void follow_setting(struct discovery *discovery, const char *source, const char *key,
                           const char *value)
{
    const char *workspace = discovery->context->workspace;
    if (git_setting_is_include(key) && discovery->sources.count < MAX_SOURCES) {
        AUTO_FREE char *directory = path_parent(source);
        AUTO_FREE char *file = resolve_named(discovery, directory, value);
        if (has_type(discovery, file, S_IFREG) ||
            !resolve_stat(discovery->options, file, &(struct stat){0})) {
            strings_add_unique(&discovery->sources, file);
            strings_add_unique(&discovery->found->includes, file);
        }
    } else if (text_equal(key, GIT_HOOKS_KEY)) {
        AUTO_FREE char *directory = resolve_named(discovery, workspace, value);
        add_hooks(discovery, directory);
    } else if (text_equal(key, GIT_PROGRAM_KEY)) {
        AUTO_FREE char *file = resolve_named(discovery, workspace, value);
        if (has_type(discovery, file, S_IFREG) && path_is_within(file, workspace))
            strings_add_unique(&discovery->found->programs, file);
    }
}

static void follow_sources(struct discovery *discovery)
{
    for (size_t index = 0; index < discovery->sources.count; index++) {
        AUTO_GIT_SETTINGS git_settings settings = {0};
        git_files_read(discovery->options, discovery->profiles, discovery->sources.items[index], &settings);
        vector_each(setting, &settings)
            follow_setting(discovery, discovery->sources.items[index], setting->key, setting->value);
    }
}

static void add_directory(struct discovery *discovery, const char *directory)
{
    AUTO_FREE char *head = path_join(directory, "HEAD");
    if (!resolve_stat(discovery->options, head, &(struct stat){0}))
        return;
    strings_add_unique(&discovery->found->directories, directory);
    strings_keep(&discovery->sources, resolve_named(discovery, directory, "config"));
    strings_keep(&discovery->sources, resolve_named(discovery, directory, "config.worktree"));
    strings_add_unique(&discovery->found->includes, discovery->sources.items[discovery->sources.count - 2]);
    AUTO_FREE char *hooks = resolve_named(discovery, directory, "hooks");
    add_hooks(discovery, hooks);
}

void git_repository_find(const struct resolve_options *options, const struct context *context,
                         const profiles *all, struct git_repository *repository)
{
    struct discovery discovery = {options, context, all, repository};
    AUTO_FREE char *own = worktree_own_directory(options, context->workspace);
    AUTO_FREE char *shared = worktree_shared_directory(options, context->workspace);
    AUTO_FREE char *usual = resolve_named(&discovery, context->workspace, ".git");
    add_directory(&discovery, own ? own : usual);
    if (shared)
        add_directory(&discovery, shared);
    if (context->home) {
        strings_keep(&discovery.sources, resolve_named(&discovery, context->home, ".gitconfig"));
        strings_keep(&discovery.sources, resolve_named(&discovery, context->home, ".config/git/config"));
    }
    follow_sources(&discovery);
    strings_free(&discovery.sources);
}

void git_repository_free(struct git_repository *repository)
{
    strings_free(&repository->directories);
    strings_free(&repository->includes);
    strings_free(&repository->programs);
}
