#include "policy/worktree.h"

#include "base/files.h"
#include "base/text.h"
#include "policy/facts.h"

static void take_first_line(char *text, strings *lines)
{
    strings_keep(lines, must(strndup(text, strcspn(text, "\r\n"))));
}

// The resolved path that one of git's one-line files points to, or NULL.
static char *read_pointer(const struct resolve_options *options, const char *directory, const char *name,
                          const char *prefix)
{
    AUTO_FREE char *file = path_join(directory, name);
    AUTO_STRINGS strings lines = {0};
    facts_extract(options->root, file, PK_TEXT_BYTES, take_first_line, &lines);
    if (!lines.count || !text_starts_with(lines.items[0], prefix))
        return NULL;
    const char *pointer = lines.items[0] + strlen(prefix);
    AUTO_FREE char *absolute = *pointer == '/' ? copy_string(pointer) : path_join(directory, pointer);
    return resolve_path(options, absolute);
}

char *worktree_own_directory(const struct resolve_options *options, const char *workspace)
{
    return read_pointer(options, workspace, ".git", "gitdir: ");
}

// A sandbox can point `.git` anywhere, so the other end must point back, from outside the workspace.
char *worktree_shared_directory(const struct resolve_options *options, const char *workspace)
{
    AUTO_FREE char *own = worktree_own_directory(options, workspace);
    if (!own || path_is_within(own, workspace))
        return NULL;
    AUTO_FREE char *worktrees = path_parent(own);
    AUTO_FREE char *back = read_pointer(options, own, "gitdir", "");
    AUTO_FREE char *expected = path_join(workspace, ".git");
    if (!back || !text_equal(back, expected) || !text_equal(path_name(worktrees), "worktrees"))
        return NULL;
    AUTO_FREE char *shared = path_parent(worktrees);
    AUTO_FREE char *head = path_join(shared, "HEAD");
    struct stat status;
    return resolve_stat(options, head, &status) ? TAKE(shared) : NULL;
}
