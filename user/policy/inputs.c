#include "policy/inputs.h"

#include <ctype.h>
#include <errno.h>
#include <sodium.h>

#include "base/files.h"
#include "base/text.h"
#include "policy/search_index.h"
#include "shared/limits.h"

#define RECENT_SLOTS 64
#define HASH_TEXT_BYTES (2 * crypto_generichash_BYTES + 1)

enum question {
    LSTAT = 'A',
    FILE_ID,
    CHANGE_TIME,
    WRITABLE,
    READ_RESOLVED,
    READ,
    LIST,
    GETENV,
    SEARCH,
    // These set up the searches that follow.
    WANTED_NAME,
    UNSEARCHED_NAME,
};

static struct {
    bool keeps_questions, hashes_answers;
    struct buffer questions;
    crypto_generichash_state answers;
} recording;

// A question is three fields: its kind and number, and two texts.
static void note_question(enum question kind, size_t number, const char *path, const char *wildcards)
{
    if (!recording.keeps_questions)
        return;
    buffer_add_byte(&recording.questions, (char)kind);
    buffer_add_number(&recording.questions, number);
    buffer_add_byte(&recording.questions, '\0');
    cache_file_add(&recording.questions, path);
    cache_file_add(&recording.questions, wildcards);
}

static void note_number(int64_t number)
{
    if (recording.hashes_answers)
        crypto_generichash_update(&recording.answers, (const unsigned char *)&number, sizeof number);
}

static void note_bytes(const char *bytes, size_t length)
{
    note_number((int64_t)length);
    if (recording.hashes_answers && length)
        crypto_generichash_update(&recording.answers, (const unsigned char *)bytes, length);
}

static void note_strings(const strings *list)
{
    note_number((int64_t)list->count);
    vector_each(text, list)
        note_bytes(*text, strlen(*text));
}

static struct stat_cache {
    struct intern paths;
    VECTOR(struct cached_stat) entries; // By the path's number.
    // Paths are resolved from the top down, so this spares a look at all that would lie beneath it.
    struct buffer last_missing;
    // Numbers of paths. The same few directories lead to nearly everything.
    uint32_t recent[RECENT_SLOTS];
} stats;

static struct cached_stat look(const char *path)
{
    struct stat status;
    note_question(LSTAT, 0, path, "");
    if (lstat(path, &status) < 0) {
        bool is_missing = errno == ENOENT && *path;
        note_number(-is_missing);
        return (struct cached_stat){.is_missing = is_missing};
    }
    struct cached_stat found = {status.st_mode, status.st_uid};
    note_number((int64_t)((uint64_t)found.mode << 32 | found.uid));
    if (S_ISREG(found.mode) && (found.mode & 0111)) {
        found.inode = status.st_ino;
        found.size = (uint64_t)status.st_size;
        note_number((int64_t)found.inode);
        note_number((int64_t)found.size);
    }
    if (S_ISLNK(found.mode)) {
        char link[PK_TEXT_BYTES];
        ssize_t length = readlink(path, link, sizeof link);
        found.link = length > 0 ? must(strndup(link, (size_t)length)) : NULL;
        note_bytes(link, found.link ? (size_t)length : 0);
    }
    return found;
}

static bool is_beneath_missing(const char *path)
{
    uint32_t number;
    for (const char *end = strrchr(path, '/'); end && end > path;
         end = memrchr(path, '/', (size_t)(end - path)))
        if (intern_find(&stats.paths, path, (size_t)(end - path), &number))
            return stats.entries.items[number].is_missing;
    return false;
}

const struct cached_stat *inputs_lstat(const char *path)
{
    static const struct cached_stat nothing;
    if (stats.last_missing.length && path_is_within(path, stats.last_missing.bytes))
        return &nothing;
    size_t length = strlen(path);
    size_t slot = (length * 7 + (unsigned char)path[length - (length > 0)]) % RECENT_SLOTS;
    uint32_t number = intern_add_likely(&stats.paths, path, length, &stats.recent[slot]);
    if (number == stats.entries.count)
        vector_push(&stats.entries,
                    is_beneath_missing(path) ? (struct cached_stat){.is_missing = true} : look(path));
    if (stats.entries.items[number].is_missing) {
        buffer_truncate(&stats.last_missing, 0);
        buffer_add(&stats.last_missing, path, length);
    }
    return &stats.entries.items[number];
}

void inputs_forget_stats(void)
{
    vector_each(entry, &stats.entries)
        free(entry->link);
    free(stats.entries.items);
    buffer_free(&stats.last_missing);
    intern_free(&stats.paths);
    stats = (struct stat_cache){0};
}

void inputs_file_id(const char *path, uint64_t *inode, uint64_t *size)
{
    struct stat status = {0};
    lstat(path, &status);
    *inode = status.st_ino;
    *size = (uint64_t)status.st_size;
    note_question(FILE_ID, 0, path, "");
    note_number((int64_t)*inode);
    note_number((int64_t)*size);
}

void inputs_note_change_time(const char *path)
{
    struct stat status = {0};
    lstat(path, &status);
    note_question(CHANGE_TIME, 0, path, "");
    note_number(status.st_ctim.tv_sec);
    note_number(status.st_ctim.tv_nsec);
}

void inputs_note_writable(const char *path)
{
    note_question(WRITABLE, 0, path, "");
    note_number(faccessat(AT_FDCWD, path, R_OK | W_OK, AT_EACCESS) < 0 ? errno : 0);
}

int inputs_read_resolved(const char *root, const char *path, size_t limit, struct buffer *contents)
{
    size_t start = contents->length;
    int result = search_read(root, path, limit, contents);
    note_question(READ_RESOLVED, limit, path, "");
    note_number(result);
    note_bytes(buffer_text(contents) + start, contents->length - start);
    return result;
}

int inputs_read_released(const char *root, const char *path, size_t limit, struct buffer *contents)
{
    AUTO_FREE char *outside = path_in_root(root, path);
    inputs_file_id(outside, &(uint64_t){0}, &(uint64_t){0});
    return search_read(root, path, limit, contents);
}

void inputs_read(const char *path, size_t limit, struct buffer *contents)
{
    size_t start = contents->length;
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        file_read(AT_FDCWD, path, limit, contents) < 0)
        buffer_truncate(contents, start);
    note_question(READ, limit, path, "");
    note_bytes(buffer_text(contents) + start, contents->length - start);
}

void inputs_list(const char *directory, strings *names)
{
    directory_list(AT_FDCWD, directory, names);
    note_question(LIST, 0, directory, "");
    note_strings(names);
}

const char *inputs_getenv(const char *name)
{
    const char *value = getenv(name);
    note_question(GETENV, 0, name, "");
    note_bytes(value, value ? strlen(value) + 1 : 0);
    return value;
}

static const struct findings *search_anew(struct searcher *searcher, const struct search *search)
{
    if (!searcher->results.count) {
        vector_each(glob, &searcher->names)
            note_question(WANTED_NAME, 0, glob->text, "");
        vector_each(glob, &searcher->unsearched)
            note_question(UNSEARCHED_NAME, 0, glob->text, "");
    }
    struct findings *findings = vector_extend(&searcher->results, 1);
    *findings = (struct findings){0};
    search_index_find(searcher, search, findings);
    note_question(SEARCH, search->budget, search->directory, search->wildcards);
    note_strings(&findings->links);
    note_strings(&findings->files);
    note_strings(&findings->closed);
    note_number(findings->is_cut);
    return findings;
}

const struct findings *inputs_search(struct searcher *searcher, const char *directory, const char *wildcards,
                                     size_t budget)
{
    AUTO_FREE char *bounded = search_bounded_part(wildcards);
    AUTO_FREE char *key = format_string("%zu %s//%s", budget, directory, bounded);
    uint32_t number = intern_add(&searcher->searches, key, strlen(key));
    return number < searcher->results.count
               ? &searcher->results.items[number]
               : search_anew(searcher, &(struct search){directory, bounded, budget});
}

static void start_hash(void)
{
    recording.hashes_answers = true;
    crypto_generichash_init(&recording.answers, NULL, 0, crypto_generichash_BYTES);
}

static void finish_hash(char text[HASH_TEXT_BYTES])
{
    unsigned char hash[crypto_generichash_BYTES];
    crypto_generichash_final(&recording.answers, hash, sizeof hash);
    sodium_bin2hex(text, HASH_TEXT_BYTES, hash, sizeof hash);
    recording.hashes_answers = false;
}

void inputs_start_recording(void)
{
    inputs_forget_stats();
    recording.keeps_questions = true;
    start_hash();
}

void inputs_stop_recording(struct buffer *fields)
{
    char hash[HASH_TEXT_BYTES];
    buffer_add(fields, recording.questions.bytes, recording.questions.length);
    cache_file_add(fields, "");
    buffer_free(&recording.questions);
    recording.keeps_questions = false;
    finish_hash(hash);
    cache_file_add(fields, hash);
}

static void ask_again(struct searcher *searcher, enum question kind, size_t number, const char *path,
                      const char *wildcards)
{
    AUTO_BUFFER struct buffer contents = {0};
    AUTO_STRINGS strings names = {0};
    switch (kind) {
    case LSTAT:
        free(look(path).link);
        break;
    case FILE_ID:
        inputs_file_id(path, &(uint64_t){0}, &(uint64_t){0});
        break;
    case CHANGE_TIME:
        inputs_note_change_time(path);
        break;
    case WRITABLE:
        inputs_note_writable(path);
        break;
    case READ_RESOLVED:
        inputs_read_resolved(NULL, path, number, &contents);
        break;
    case READ:
        inputs_read(path, number, &contents);
        break;
    case LIST:
        inputs_list(path, &names);
        break;
    case GETENV:
        inputs_getenv(path);
        break;
    case SEARCH:
        search_anew(searcher, &(struct search){path, wildcards, number});
        break;
    case WANTED_NAME:
        name_globs_add(&searcher->names, path);
        break;
    case UNSEARCHED_NAME:
        name_globs_add(&searcher->unsearched, path);
        break;
    }
}

// In lower case, as a directory may ignore case. Returns false for a name that could fold in other ways.
static bool fold_name(const char *name, char folded[NAME_MAX + 1])
{
    size_t length = 0;
    for (; name[length]; length++) {
        if (length == NAME_MAX || name[length] == '/' || !isascii(name[length]))
            return false;
        folded[length] = (char)tolower(name[length]);
    }
    folded[length] = '\0';
    return length;
}

static bool list_folded(const char *directory, struct intern *names)
{
    AUTO_STRINGS strings listed = {0};
    char folded[NAME_MAX + 1];
    if (!directory || directory_list(AT_FDCWD, directory, &listed) < 0)
        return false;
    vector_each(name, &listed)
        if (fold_name(*name, folded))
            intern_add(names, folded, strlen(folded));
    return true;
}

static bool is_unlisted(const char *directory, const struct intern *names, const char *path)
{
    char folded[NAME_MAX + 1];
    return text_starts_with(path, directory) && path[strlen(directory)] == '/' &&
           fold_name(path + strlen(directory) + 1, folded) && !intern_holds(names, folded, strlen(folded));
}

bool inputs_are_unchanged(struct cache_file *file, struct search_index *index, const char *home)
{
    CLEANUP(searcher_free) struct searcher searcher = {.index = index};
    // Hundreds of questions are about names that the home lacks, and one listing answers them all.
    AUTO_INTERN struct intern in_home = {0};
    bool is_listed = list_folded(home, &in_home);
    start_hash();
    for (const char *head; *(head = cache_file_next(file));) {
        const char *path = cache_file_next(file), *wildcards = cache_file_next(file);
        if (head[0] == LSTAT && is_listed && is_unlisted(home, &in_home, path))
            note_number(-1);
        else
            ask_again(&searcher, (enum question)head[0], strtoull(head + 1, NULL, 10), path, wildcards);
    }
    char hash[HASH_TEXT_BYTES];
    finish_hash(hash);
    return text_equal(hash, cache_file_next(file));
}
