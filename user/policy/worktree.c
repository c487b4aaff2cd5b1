#include "policy/worktree.h"

#include "base/files.h"
#include "base/text.h"
#include "policy/facts.h"
#include "policy/git_formats.h"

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

char *worktree_own_directory(const struct resolve_options *options, const char *workspace)
{
    AUTO_FREE char *line = read_line(options, workspace, ".git");
    AUTO_FREE char *named = line ? git_pointer_target(line) : NULL;
    return named ? resolve_from(options, workspace, named) : NULL;
}

// A sandbox can point `.git` anywhere, so the other end must point back, from outside the workspace.
char *worktree_shared_directory(const struct resolve_options *options, const char *workspace)
{
    AUTO_FREE char *own = worktree_own_directory(options, workspace);
    if (!own || path_is_within(own, workspace))
        return NULL;
    AUTO_FREE char *worktrees = path_parent(own);
    AUTO_FREE char *named = read_line(options, own, "gitdir");
    AUTO_FREE char *back = named ? resolve_from(options, own, named) : NULL;
    AUTO_FREE char *expected = path_join(workspace, ".git");
    if (!back || !text_equal(back, expected) || !text_equal(path_name(worktrees), "worktrees"))
        return NULL;
    AUTO_FREE char *shared = path_parent(worktrees);
    AUTO_FREE char *head = path_join(shared, "HEAD");
    struct stat status;
    return resolve_stat(options, head, &status) ? TAKE(shared) : NULL;
}
