#include "policy/repository.h"

#include "base/files.h"
#include "base/text.h"
#include "policy/committed.h"
#include "policy/ledger.h"
#include "policy/search.h"

#define MAX_FILE_BYTES (64 << 20)

static bool stat_git(const char *directory, struct stat *status)
{
    AUTO_FREE char *git = path_join(directory, ".git");
    return lstat(git, status) == 0;
}

// A home that is a repository of dotfiles is too much to hand over unasked.
static bool holds_home(const struct context *context, const char *directory)
{
    return text_equal(directory, "/") || (context->home && path_is_within(context->home, directory));
}

// The nearest work tree above, if that has `inner` in its index. Without that test, a sandbox could remove
// its own `.git` to get the next run a repository that merely surrounds it. Returns a string to free, or
// NULL.
static char *find_owner(const struct context *context, const char *inner, uid_t user)
{
    struct stat git = {0};
    AUTO_FREE char *directory = path_parent(inner);
    while (!holds_home(context, directory) && !stat_git(directory, &git)) {
        AUTO_FREE char *beneath = directory;
        directory = path_parent(beneath);
    }
    CLEANUP(git_index_free) struct git_index index = {0};
    bool is_owner = !holds_home(context, directory) && git.st_uid == user &&
                    git_index_tracks(&index, inner, inner + strlen(directory) + 1);
    return is_owner ? TAKE(directory) : NULL;
}

void repository_find(struct context *context)
{
    struct stat workspace;
    if (stat(context->workspace, &workspace) < 0)
        return;
    strings *tops = &context->repositories;
    const char *inner = context->workspace;
    for (char *owner; (owner = find_owner(context, inner, workspace.st_uid));) {
        if (!tops->count && stat_git(inner, &(struct stat){0}))
            strings_add(tops, inner);
        inner = strings_keep(tops, owner);
    }
}

const char *repository_checkout(const struct context *context)
{
    return context->repositories.count ? context->repositories.items[0] : context->workspace;
}

const char *repository_top(const struct context *context)
{
    const strings *tops = &context->repositories;
    return tops->count ? tops->items[tops->count - 1] : context->workspace;
}

bool repository_knows_content(const struct context *context, const struct policy *policy, const char *path,
                              bool writing)
{
    AUTO_BUFFER struct buffer content = {0};
    struct stat status;
    if (lstat(path, &status) < 0 || (S_ISREG(status.st_mode) && !status.st_size))
        return writing;
    if (S_ISDIR(status.st_mode))
        return true;
    CLEANUP(git_index_free) struct git_index index = {0};
    AUTO_FREE char *hash = policy_hash(policy);
    return path_is_within(path, repository_top(context)) &&
           search_read(NULL, path, MAX_FILE_BYTES, &content) == 0 &&
           (git_index_has(&index, path, &content) ||
            ledger_holds(&(struct ledger){context->home, hash}, path, &content, LEDGER_BY_KERNEL));
}
