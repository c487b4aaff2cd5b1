#include "control/made.h"

#include <sodium.h>
#include <sys/file.h>

#include "base/files.h"
#include "base/text.h"
#include "event/action.h"
#include "event/reader.h"
#include "event/timestamp.h"
#include "policy/ledger.h"
#include "policy/repository.h"
#include "policy/search.h"

#define MAX_FILE_BYTES (16 << 20)
#define MAX_LINES 4000
#define WRITING_US (PK_WRITING_SECONDS * 1000000LL)
// A record's time is worked out from another clock than a file's.
#define CLOCK_ERROR_US 100000

static struct made_file *file_at(struct made *made, const char *path)
{
    return intern_item(&made->paths, &made->files, path, strlen(path) + 1);
}

void made_note_end(struct made *made, const cJSON *record)
{
    made->ended_us = record_time(record, "ts");
    const char *shared = json_string(record, "sharedFiles", "");
    sodium_hex2bin((void *)&made->shared, sizeof made->shared, shared, strlen(shared), NULL, NULL, NULL);
    json_each(item, json_member(record, "made")) {
        AUTO_FREE char *path = json_raw_string(item, "path");
        struct made_file *file = file_at(made, path ? path : "");
        free(file->inode);
        file->inode = copy_string(json_string(item, "inode", ""));
        file->born_by_us = record_time(item, "ts");
    }
}

void made_note(const cJSON *record, const char *line, void *made)
{
    if (record_is(record, "sandbox", "end"))
        made_note_end(made, record);
    if (!record_has(record, "verdict", "allow"))
        return;
    bool is_rename = record_is(record, "file", "rename");
    AUTO_FREE char *removed =
        is_rename || record_is(record, "file", "unlink") ? json_raw_string(record, "target") : NULL;
    AUTO_FREE char *written = is_rename || record_is(record, "file", "write")
                                  ? json_raw_string(record, is_rename ? "to" : "target")
                                  : NULL;
    if (removed)
        file_at(made, removed)->removed_us = record_time(record, "ts");
    // The kernel does not follow a file that the reviewer wrote.
    if (written && !json_member(record, "review"))
        file_at(made, written)->written_us = record_time(record, "ts");
}

static long long microseconds(struct statx_timestamp time)
{
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

// An editor's copy can get the number of an inode that it replaced, but is born later.
static bool is_noted_file(const struct made *made, const struct made_file *file, const struct statx *status)
{
    AUTO_FREE char *inode = format_string("%llu", (unsigned long long)status->stx_ino);
    return file->inode && text_equal(file->inode, inode) && (status->stx_mask & STATX_BTIME) &&
           microseconds(status->stx_btime) <= file->born_by_us &&
           microseconds(status->stx_ctime) <= made->ended_us;
}

static bool may_be_shared(const struct made *made, uint64_t inode)
{
    for (int word = 0; word < PK_SHARED_FILES_WORDS; word++)
        if (!(made->shared.words[word] & PK_SHARED_FILE_BIT(inode, word)))
            return false;
    return true;
}

// A file that took the place of the sandbox's is born after the write. The kernel has seen an edit in place
// that came soon after that, and a later one shows in its time.
static bool is_written_file(const struct made *made, const struct made_file *file, const struct statx *status)
{
    long long changed_us = microseconds(status->stx_ctime);
    return file->written_us > file->removed_us && changed_us <= file->written_us + WRITING_US &&
           changed_us <= made->ended_us && !may_be_shared(made, status->stx_ino) &&
           (!(status->stx_mask & STATX_BTIME) ||
            microseconds(status->stx_btime) <= file->written_us + CLOCK_ERROR_US);
}

// Returns a string to free, or NULL.
static char *make_line(const struct made *made, const struct ledger *ledger, const char *path,
                       const struct made_file *file)
{
    AUTO_BUFFER struct buffer content = {0};
    struct statx status;
    // The times are taken after the content, so that they cover it.
    if (search_read(NULL, path, MAX_FILE_BYTES, &content) < 0 ||
        statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &status) < 0)
        return NULL;
    bool is_noted = is_noted_file(made, file, &status);
    if (!is_noted && !is_written_file(made, file, &status))
        return NULL;
    AUTO_FREE char *key = ledger_key(ledger, path, &content, is_noted ? LEDGER_BY_KERNEL : LEDGER_BY_TIME);
    AUTO_FREE char *shown = text_for_terminal(path);
    return format_string("%s %s", key, shown);
}

static void add_searched_names(struct plan *plan, name_globs *names)
{
    profiles_parse_all(&plan->profiles);
    vector_each(profile, &plan->profiles)
        vector_each(kind, &profile->policy.lists[LIST_SECRET_CONTENTS])
            json_each(name, json_member(kind->value, "names"))
                if (!strchr("!~", *name->valuestring))
                    name_globs_add(names, name->valuestring);
}

// The newest come first, and a path has one line.
static void write_ledger(const struct ledger *ledger, strings *lines)
{
    AUTO_FREE char *path = ledger_path(ledger), *directory = path_parent(path);
    directory_make(directory, 0700);
    AUTO_CLOSE int lock = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    flock(lock, LOCK_EX);
    AUTO_BUFFER struct buffer old = {0}, text = {0};
    file_read(AT_FDCWD, path, SIZE_MAX, &old);
    for (char *rest = old.bytes, *line; (line = strsep(&rest, "\n"));)
        strings_add(lines, line);
    AUTO_INTERN struct intern seen = {0};
    vector_each(line, lines) {
        const char *name = strchr(*line, ' ');
        if (name && intern_count(&seen) < MAX_LINES && intern_add_new(&seen, name, strlen(name)))
            buffer_format(&text, "%s\n", *line);
    }
    file_replace(path, buffer_text(&text), 0600);
}

void made_save(const struct made *made, struct plan *plan)
{
    const struct context *context = &plan->context;
    if (!made->files.count || !context->home || context->is_dry_run || context->root)
        return;
    AUTO_FREE char *hash = policy_hash(&plan->policy);
    const struct ledger ledger = {context->home, hash};
    CLEANUP(name_globs_free) name_globs names = {0};
    bool has_names = false;
    AUTO_STRINGS strings lines = {0};
    for (uint32_t number = 0; number < made->files.count; number++) {
        const char *path = intern_get(&made->paths, number, NULL);
        const struct made_file *file = &made->files.items[number];
        if (!path_is_within(path, repository_top(context)))
            continue;
        // They cost a parse of the profiles, which a run that wrote only scratch files is spared.
        if (!file->inode && !has_names) {
            add_searched_names(plan, &names);
            has_names = true;
        }
        char *line = file->inode || name_globs_match(&names, path_name(path))
                         ? make_line(made, &ledger, path, file)
                         : NULL;
        if (line)
            strings_keep(&lines, line);
    }
    if (lines.count)
        write_ledger(&ledger, &lines);
}

void made_free(struct made *made)
{
    vector_each(file, &made->files)
        free(file->inode);
    free(made->files.items);
    intern_free(&made->paths);
}
