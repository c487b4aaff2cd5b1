// git's own files. A git directory is known by its name, and the settings and hooks of every such directory
// are guarded. So it remains to see that git is led to no other.
#include <fnmatch.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "policy/git_formats.h"
#include "policy/resolve.h"
#include "review/review.h"

#define SHORTEST_ID 40

// The key and the value are matched apart, so that no value can finish a key's pattern.
static bool is_listed(const struct review *review, enum policy_list list, const struct git_setting *setting)
{
    vector_each(profile, &review->profiles)
        vector_each(entry, &profile->policy.lists[list]) {
            const char *equals = strchrnul(entry->text, '=');
            AUTO_FREE char *key = must(strndup(entry->text, (size_t)(equals - entry->text)));
            if (fnmatch(key, setting->key, FNM_CASEFOLD) == 0 &&
                (!*equals || fnmatch(equals + 1, setting->value, 0) == 0))
                return true;
        }
    return false;
}

// What may follow a git directory's name: modules/NAME, worktrees/ID, or the first within the second.
static bool is_inner_git_directory(const char *rest)
{
    AUTO_FREE char *whole = format_string("/%s/", rest);
    if (strstr(whole, "/../") || strstr(whole, "/./") || strstr(whole, "//"))
        return false;
    return fnmatch("modules/*", rest, FNM_PATHNAME | FNM_LEADING_DIR) == 0 ||
           fnmatch("worktrees/*", rest, FNM_PATHNAME) == 0 ||
           fnmatch("worktrees/*/modules/*", rest, FNM_PATHNAME | FNM_LEADING_DIR) == 0;
}

// By the text alone, so that it holds whatever is later moved or linked on the way there.
static bool is_git_directory(const struct review *review, const char *path)
{
    AUTO_FREE char *copy = copy_string(path);
    for (char *rest = copy, *name; (name = strsep(&rest, "/"));)
        vector_each(profile, &review->profiles)
            vector_each(entry, &profile->policy.lists[LIST_GIT_DIRECTORIES])
                if (fnmatch(entry->text, name, 0) == 0 && (!rest || is_inner_git_directory(rest)))
                    return true;
    return false;
}

// As the sandbox sees it. Returns a string to free.
static char *resolve_as_caller(const struct review *review, const char *directory, const char *path)
{
    AUTO_FREE char *root = format_string("/proc/self/fd/%d/.", review->root);
    return resolve_from(&(struct resolve_options){.root = root}, directory, path);
}

// A submodule's checkout points at its git directory before that names the checkout.
static bool points_back(const struct review *review, const struct guarded_file *file, const char *worktree)
{
    AUTO_FREE char *git = path_parent(file->path);
    AUTO_FREE char *checkout = resolve_as_caller(review, git, worktree);
    AUTO_FREE char *path = path_join(checkout, ".git");
    struct guarded_file pointer = {path};
    AUTO_CLOSE int directory = guarded_file_open(review, &pointer) < 0 ? -1 : pointer.directory;
    AUTO_CONTENT struct content content = {0};
    if (directory < 0 || guarded_file_read(&pointer, &content) < 0)
        return false;
    AUTO_FREE char *target = git_pointer_target(buffer_text(&content.bytes));
    AUTO_FREE char *named = target ? resolve_as_caller(review, checkout, target) : NULL;
    return named && text_equal(named, git);
}

// The package cache holds bare repositories of any name, and files rescued from scratch space were never
// reviewed.
static bool leads_to_picket(const struct review *review, const char *directory, const char *path)
{
    AUTO_FREE char *place = resolve_as_caller(review, directory, path);
    return strstr(place, "/" CACHE_DIRECTORY_IN_HOME "/") || strstr(place, "/" STATE_DIRECTORY_IN_HOME "/");
}

// git starts a helper for "NAME::", and a push to a path runs the hooks there.
static bool is_plain_address(const struct review *review, const struct guarded_file *file,
                             const char *address)
{
    AUTO_FREE char *git = path_parent(file->path);
    AUTO_FREE char *checkout = path_parent(git);
    return *address != '-' && !text_starts_with(address + strcspn(address, ":/["), "::") &&
           !leads_to_picket(review, checkout, address);
}

static bool is_harmless(const struct review *review, const struct guarded_file *file,
                        const struct git_setting *setting)
{
    // git-lfs looks for its own key anywhere in another, so also in the name of a branch or remote.
    if (strcasestr(setting->key, "customtransfer"))
        return false;
    if (text_equal(setting->key, "core.worktree"))
        return points_back(review, file, setting->value);
    if (is_listed(review, LIST_GIT_ADDRESSES, setting))
        return is_plain_address(review, file, setting->value);
    return is_listed(review, LIST_GIT_HARMLESS, setting);
}

static bool has_setting(const git_settings *settings, const struct git_setting *wanted)
{
    vector_each(setting, settings)
        if (text_equal(setting->key, wanted->key) && text_equal(setting->value, wanted->value))
            return true;
    return false;
}

int git_check_settings(const struct review *review, const struct guarded_file *file, const char *old_text,
                       const char *text)
{
    // With no section it sets nothing. A submodule's branch called config is such a file.
    if (!strchr(text, '['))
        return 0;
    AUTO_GIT_SETTINGS git_settings before = {0};
    AUTO_GIT_SETTINGS git_settings after = {0};
    git_config_parse(old_text, &before);
    TRY(git_config_parse(text, &after));
    vector_each(setting, &after)
        if (!has_setting(&before, setting) && !is_harmless(review, file, setting))
            return fail(EACCES, "%.200s is not a setting that is known to be harmless", setting->key);
    return 0;
}

int git_check_pointer(const struct review *review, const struct guarded_file *file, const char *text)
{
    size_t length = strcspn(text, "\r\n");
    AUTO_FREE char *line = must(strndup(text, length));
    AUTO_FREE char *target = git_pointer_target(text);
    AUTO_FREE char *own = path_parent(file->path);
    AUTO_FREE char *above = path_parent(own);
    bool is_valid = !text[length + strspn(text + length, "\r\n")];
    if (strcasecmp(path_name(file->path), "commondir") == 0)
        is_valid &= text_equal(line, "../..") && text_equal(path_name(above), "worktrees") &&
                    is_git_directory(review, own);
    else if (length)
        is_valid &= target && is_git_directory(review, target) && !leads_to_picket(review, own, target);
    return is_valid ? 0 : fail(EACCES, "it would lead git to settings and hooks that the sandbox can change");
}

int git_check_head(const char *text)
{
    if (text_starts_with(text, "ref:") || strspn(text, "0123456789abcdefABCDEF") >= SHORTEST_ID)
        return fail(EACCES, "it would make a git directory whose name does not end in .git");
    return 0;
}
