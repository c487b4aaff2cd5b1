// The sandbox can write the repository's objects, so each one that git hands over is checked against its id.
// The ids to start from were noted before the sandbox began.
#include <sodium.h>
#include <spawn.h>
#include <stdio.h>

#include "base/files.h"
#include "base/intern.h"
#include "base/locations.h"
#include "base/text.h"
#include "policy/git_formats.h"
#include "review/review.h"

#define MAX_COMMITS 5000
#define MAX_REPOSITORIES 8
#define MAX_ID_LENGTH (2 * GIT_SHA256_BYTES)
#define SUBMODULE_MODE 0160000

typedef VECTOR(const char *) path_tails;

// A running `git cat-file`.
struct repository {
    char *directory;
    FILE *questions, *answers;
};

struct search {
    struct repository repositories[MAX_REPOSITORIES];
    size_t id_length;
    char wanted[MAX_ID_LENGTH + 1];
    mode_t wanted_type;
    struct intern seen; // Trees, each with the rest of the path that was looked for in it.
};

static void start_git(struct repository *repository)
{
    char *words[] = {"git",     "-c", "safe.directory=*", "-C", repository->directory, "cat-file",
                     "--batch", NULL};
    // With no protocol allowed, a partial clone fetches nothing.
    char *environment[] = {"PATH=" SYSTEM_PATH, "GIT_ALLOW_PROTOCOL=", "GIT_NO_REPLACE_OBJECTS=1", NULL};
    int questions[2], answers[2];
    if (pipe2(questions, O_CLOEXEC) < 0 || pipe2(answers, O_CLOEXEC) < 0)
        return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, questions[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, answers[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    posix_spawnp(&(pid_t){0}, "git", &actions, NULL, words, environment);
    posix_spawn_file_actions_destroy(&actions);
    close(questions[0]);
    close(answers[1]);
    repository->questions = must(fdopen(questions[1], "w"));
    repository->answers = must(fdopen(answers[0], "r"));
}

// NULL if it cannot be started.
static struct repository *repository_at(struct search *search, const char *directory)
{
    for (struct repository *each = search->repositories; each < search->repositories + MAX_REPOSITORIES;
         each++) {
        if (!each->directory) {
            each->directory = copy_string(directory);
            start_git(each);
        }
        if (text_equal(each->directory, directory))
            return each->answers ? each : NULL;
    }
    return NULL;
}

static void search_free(struct search *search)
{
    for (struct repository *each = search->repositories; each < search->repositories + MAX_REPOSITORIES;
         each++) {
        free(each->directory);
        if (each->answers) {
            fclose(each->questions);
            fclose(each->answers);
        }
    }
    intern_free(&search->seen);
}

static void compute_id(const struct search *search, const char *type, const struct buffer *body, char *id)
{
    unsigned char hash[GIT_SHA256_BYTES];
    git_object_id(type, body, (enum git_hash)(search->id_length / 2), hash);
    sodium_bin2hex(id, MAX_ID_LENGTH + 1, hash, search->id_length / 2);
}

// `id` need not end where the id does.
static bool read_object(struct search *search, const char *directory, const char *id, struct buffer *body)
{
    struct repository *repository = repository_at(search, directory);
    char line[256], computed[MAX_ID_LENGTH + 1];
    if (!repository || strspn(id, "0123456789abcdef") < search->id_length ||
        fprintf(repository->questions, "%.*s\n", (int)search->id_length, id) < 0 ||
        fflush(repository->questions) != 0 || !fgets(line, sizeof line, repository->answers))
        return false;
    char *rest = line;
    strsep(&rest, " ");
    const char *type = strsep(&rest, " ");
    size_t length = rest ? strtoull(rest, NULL, 10) : SIZE_MAX;
    if (length > REVIEW_MAX_FILE_BYTES)
        return false;
    AUTO_FREE char *bytes = allocate(length + 1);
    if (fread(bytes, 1, length + 1, repository->answers) != length + 1)
        return false;
    buffer_add(body, bytes, length);
    compute_id(search, type, body, computed);
    return strncmp(computed, id, search->id_length) == 0;
}

// Returns the entry's type, or 0.
static mode_t find_entry(const struct search *search, const struct buffer *tree, const char *name, char *id)
{
    size_t id_bytes = search->id_length / 2;
    for (char *at = tree->bytes, *end = at + tree->length; at < end; at += strlen(at) + 1 + id_bytes) {
        mode_t mode = (mode_t)strtoul(at, &at, 8);
        const char *raw = at + strlen(at) + 1;
        if (*at == ' ' && raw + id_bytes <= end && text_equal(at + 1, name)) {
            sodium_bin2hex(id, MAX_ID_LENGTH + 1, (const unsigned char *)raw, id_bytes);
            return mode & S_IFMT;
        }
    }
    return 0;
}

static bool read_tree_id(const struct search *search, const struct buffer *commit, char *id)
{
    if (!text_starts_with(buffer_text(commit), "tree "))
        return false;
    snprintf(id, MAX_ID_LENGTH + 1, "%.*s", (int)search->id_length, commit->bytes + strlen("tree "));
    return true;
}

// `top` is where in `path` the commit's tree begins.
static bool commit_holds(struct search *search, const char *workspace, const struct buffer *commit,
                         const char *path, const char *top)
{
    char id[MAX_ID_LENGTH + 1];
    AUTO_FREE char *directory = copy_string(workspace);
    for (bool has_tree = read_tree_id(search, commit, id); has_tree;) {
        AUTO_FREE char *question = format_string("%s%s", id, top);
        AUTO_BUFFER struct buffer object = {0};
        if (!intern_add_new(&search->seen, question, strlen(question)) ||
            !read_object(search, directory, id, &object))
            return false;
        const char *end = strchrnul(top, '/');
        AUTO_FREE char *name = must(strndup(top, (size_t)(end - top)));
        mode_t type = find_entry(search, &object, name, id);
        if (!*end)
            return type == search->wanted_type && text_equal(id, search->wanted);
        top = end + 1;
        has_tree = S_ISDIR(type);
        if (type == SUBMODULE_MODE) {
            free(directory);
            directory = must(strndup(path, (size_t)(end - path)));
            buffer_truncate(&object, 0);
            has_tree = read_object(search, directory, id, &object) && read_tree_id(search, &object, id);
        }
    }
    return false;
}

// A commit's parents, or what a tag names.
static void queue_predecessors(const struct search *search, const struct buffer *object, struct intern *queue)
{
    for (const char *line = buffer_text(object); *line && *line != '\n';
         line = strchrnul(line, '\n'), line += *line != '\0') {
        const char *id = strchrnul(line, ' ') + 1;
        if ((text_starts_with(line, "parent ") || text_starts_with(line, "object ")) &&
            strcspn(id, "\n") == search->id_length)
            intern_add(queue, id, search->id_length);
    }
}

static bool search_commits(struct search *search, const char *workspace, const char *path,
                           struct intern *queue)
{
    // The rest of the path, from the workspace and from each worktree or clone on the way down.
    AUTO_VECTOR path_tails tops = {0};
    for (const char *slash = path + strlen(workspace); slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *git = format_string("%.*s/.git", (int)(slash - path), path);
        if (!tops.count || access(git, F_OK) == 0)
            vector_push(&tops, slash + 1);
    }
    for (uint32_t index = 0; index < intern_count(queue) && index < MAX_COMMITS; index++) {
        size_t length;
        const char *queued = intern_get(queue, index, &length);
        AUTO_FREE char *id = must(strndup(queued, length));
        AUTO_BUFFER struct buffer commit = {0};
        if (!read_object(search, workspace, id, &commit))
            continue;
        vector_each(top, &tops)
            if (commit_holds(search, workspace, &commit, path, *top))
                return true;
        queue_predecessors(search, &commit, queue);
    }
    return false;
}

// Most content that is refused is in no repository at all, and then no history need be read.
static bool is_among_objects(struct search *search, const char *workspace, const char *path)
{
    AUTO_FREE char *directory = path_parent(path);
    AUTO_BUFFER struct buffer blob = {0};
    return read_object(search, workspace, search->wanted, &blob) ||
           (!blob.length && read_object(search, directory, search->wanted, &blob));
}

bool history_contains(const struct review *review, const char *path, const struct content *content)
{
    AUTO_FREE char *workspace = json_raw_string(review->job, "checkout");
    AUTO_STRINGS strings commits = {0};
    json_raw_strings(review->job, "commits", &commits);
    if (!workspace || !commits.count || !path_is_within(path, workspace) || path[strlen(workspace)] != '/')
        return false;
    CLEANUP(search_free) struct search search = {.wanted_type = content->mode & S_IFMT};
    search.id_length = strlen(commits.items[0]) == MAX_ID_LENGTH ? MAX_ID_LENGTH : 2 * GIT_SHA1_BYTES;
    compute_id(&search, "blob", &content->bytes, search.wanted);
    AUTO_INTERN struct intern queue = {0};
    vector_each(id, &commits)
        intern_add(&queue, *id, strlen(*id));
    return is_among_objects(&search, workspace, path) && search_commits(&search, workspace, path, &queue);
}
