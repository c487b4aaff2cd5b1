#include "host/commits.h"

#include <grp.h>

#include "base/files.h"
#include "base/intern.h"
#include "base/locations.h"
#include "host/process.h"

#define MAX_COMMITS 2000

// Root reads another's repository as its owner.
static int prepare_git(const void *context)
{
    const struct stat *repository = context;
    AUTO_CLOSE int nothing = open("/dev/null", O_WRONLY);
    if (geteuid() == 0 && repository->st_uid != 0 &&
        (setgroups(0, NULL) < 0 || setgid(repository->st_gid) < 0 || setuid(repository->st_uid) < 0))
        return -1;
    if (dup2(nothing, STDERR_FILENO) < 0 || clearenv() != 0 || setenv("PATH", SYSTEM_PATH, true) < 0)
        return -1;
    return setenv("GIT_ALLOW_PROTOCOL", "", true);
}

void commits_describe(const char *workspace, cJSON *body)
{
    AUTO_FREE char *git = path_join(workspace, ".git");
    struct stat repository;
    AUTO_BUFFER struct buffer listing = {0};
    char *words[] = {"git",       "-c",          "safe.directory=*", "-C",        (char *)workspace,
                     "rev-parse", "--revs-only", "--branches",       "--remotes", "--tags",
                     "HEAD",      NULL};
    if (lstat(git, &repository) < 0)
        return;
    // It fails on a HEAD with no commit yet, and on a very long list. What it has printed still holds.
    process_capture(words, prepare_git, &repository, &listing);
    AUTO_INTERN struct intern seen = {0};
    cJSON *commits = json_set_array(body, "commits");
    for (char *rest = listing.bytes, *id;
         (id = strsep(&rest, "\n")) && rest && intern_count(&seen) < MAX_COMMITS;)
        if (intern_add_new(&seen, id, strlen(id)))
            json_append(commits, cJSON_CreateString(id));
}
