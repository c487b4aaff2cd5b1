#include "policy/search.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <sys/fsuid.h>
#include <sys/param.h>

#include "base/files.h"
#include "base/text.h"
#include "shared/limits.h"

// Opening a directory takes about as long as reading so many entries.
#define DIRECTORY_COST 20
// For one directory, and for all of a searcher's searches together.
#define DIRECTORY_BUDGET 100000
#define TOTAL_BUDGET 1000000

struct listing {
    struct buffer entries; // Those of interest: a d_type, the name and a NUL.
    size_t cost;
    bool is_closed, is_cut, is_gap;
};

void name_globs_add(name_globs *globs, const char *pattern)
{
    struct name_glob glob = {copy_string(pattern), .is_exception = *pattern == '!'};
    glob.pattern = glob.text + glob.is_exception;
    glob.length = strlen(glob.pattern);
    glob.head = strcspn(glob.pattern, "*?[\\");
    while (glob.tail < glob.length && !strchr("*?]\\", glob.pattern[glob.length - glob.tail - 1]))
        glob.tail++;
    uint32_t *chain = &globs->chains[glob.tail ? (uint8_t)glob.pattern[glob.length - 1] : 0];
    glob.earlier = *chain;
    vector_push(globs, glob);
    *chain = (uint32_t)globs->count;
}

// The link to the first glob of the chain that matches, or 0. The plain ends are tried before fnmatch.
static uint32_t find_match(const name_globs *globs, uint32_t link, const char *name, size_t length)
{
    for (; link; link = globs->items[link - 1].earlier) {
        const struct name_glob *glob = &globs->items[link - 1];
        if ((glob->head && *name != *glob->pattern) || length < glob->tail)
            continue;
        if (text_equal(name + length - glob->tail, glob->pattern + glob->length - glob->tail) &&
            strncmp(name, glob->pattern, glob->head) == 0 && fnmatch(glob->pattern, name, 0) == 0)
            break;
    }
    return link;
}

bool name_globs_match(const name_globs *globs, const char *name)
{
    size_t length = strlen(name);
    if (!length)
        return false;
    uint32_t plain = find_match(globs, globs->chains[(uint8_t)name[length - 1]], name, length);
    uint32_t wild = find_match(globs, globs->chains[0], name, length);
    uint32_t latest = MAX(plain, wild);
    return latest && !globs->items[latest - 1].is_exception;
}

void name_globs_free(name_globs *globs)
{
    vector_each(glob, globs)
        free(glob->text);
    free(globs->items);
    *globs = (name_globs){0};
}

static const char *next_component(const char *path)
{
    path = strchrnul(path, '/');
    return path + (*path == '/');
}

static bool component_matches(const char *wildcards, const char *path)
{
    if (!strchr("*?[\\", *wildcards) && *wildcards != *path)
        return false;
    AUTO_FREE char *pattern = must(strndup(wildcards, strcspn(wildcards, "/")));
    AUTO_FREE char *name = must(strndup(path, strcspn(path, "/")));
    return fnmatch(pattern, name, 0) == 0;
}

static void add_left(struct progress *progress, const char *wildcards)
{
    vector_each(known, &progress->left)
        if (*known == wildcards)
            return;
    vector_push(&progress->left, wildcards);
}

static struct progress follow(const char *wildcards, const char *path)
{
    struct progress progress = {.beneath = *wildcards ? NULL : path};
    if (*wildcards)
        add_left(&progress, wildcards);
    for (; *path && progress.left.count; path = next_component(path)) {
        struct progress next = {.beneath = progress.beneath};
        vector_each(left, &progress.left) {
            const char *component = *left;
            if (text_starts_with(component, "**/")) {
                add_left(&next, component);
                component = next_component(component);
            }
            if (!component_matches(component, path))
                continue;
            if (*next_component(component))
                add_left(&next, next_component(component));
            else
                next.beneath = next_component(path);
        }
        free(progress.left.items);
        progress = next;
    }
    return progress;
}

struct progress search_follow(const char *directory, const char *wildcards, const char *path)
{
    if (!path_is_within(path, directory))
        return (struct progress){0};
    path += strlen(directory);
    return follow(wildcards, path + (*path == '/'));
}

bool search_covers(const char *directory, const char *wildcards, const char *path)
{
    AUTO_VECTOR struct progress progress = search_follow(directory, wildcards, path);
    return progress.beneath;
}

static unsigned char type_of(int directory, const struct dirent64 *entry)
{
    struct stat status;
    if (entry->d_type != DT_UNKNOWN || fstatat(directory, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return entry->d_type;
    return (unsigned char)IFTODT(status.st_mode);
}

static bool is_of_interest(const struct searcher *searcher, unsigned char type, const char *name)
{
    if (type == DT_DIR)
        return !text_equal(name, ".") && !text_equal(name, "..");
    return type == DT_LNK || (type == DT_REG && name_globs_match(&searcher->names, name));
}

static void read_entries(const struct searcher *searcher, int directory, struct listing *listing)
{
    _Alignas(struct dirent64) char chunk[32768];
    ssize_t length;
    while ((length = getdents64(directory, chunk, sizeof chunk)) > 0) {
        for (const char *at = chunk; at < chunk + length; listing->cost++) {
            const struct dirent64 *entry = (const void *)at;
            unsigned char type = type_of(directory, entry);
            at += entry->d_reclen;
            if (!is_of_interest(searcher, type, entry->d_name))
                continue;
            buffer_add_byte(&listing->entries, (char)type);
            buffer_add(&listing->entries, entry->d_name, strlen(entry->d_name) + 1);
        }
        listing->is_cut = listing->cost > DIRECTORY_BUDGET;
        if (listing->is_cut)
            return;
    }
    // ENOENT is for a directory that has just been removed.
    listing->is_cut = length < 0 && errno != ENOENT;
}

struct walk {
    struct searcher *searcher;
    const struct search *search;
    struct findings *findings;
    int top;
    size_t top_length; // With the slash after it.
    strings queue;
};

static bool is_users_own(int top, const char *relative)
{
    struct stat status;
    return fstatat(top, relative, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0 &&
           status.st_uid == (uid_t)setfsuid(-1);
}

// Another mount may be slow or dead.
static int open_directory(const struct walk *walk, const char *relative)
{
    // The "." needs the right to search it, as looking at its entries will.
    AUTO_FREE char *itself = *relative ? path_join(relative, ".") : copy_string(".");
    AUTO_VECTOR struct progress progress = follow(walk->search->wildcards, relative);
    return open_resolving(walk->top, itself, O_RDONLY | O_DIRECTORY,
                          RESOLVE_NO_SYMLINKS | (progress.left.count ? 0 : RESOLVE_NO_XDEV));
}

static bool watch(const struct walk *walk, int directory, const char *path)
{
    return !walk->search->watch || walk->search->watch(walk->search->context, directory, path);
}

// NULL for another mount. Valid until the next call.
static const struct listing *list(const struct walk *walk, const char *path, const char *relative)
{
    struct searcher *searcher = walk->searcher;
    uint32_t number;
    // What was read before there was a watch could be out of date.
    if (!walk->search->watch && intern_find(&searcher->directories, path, strlen(path), &number))
        return &searcher->listings.items[number];
    AUTO_CLOSE int directory = open_directory(walk, relative);
    int error = directory < 0 ? errno : 0;
    if (error == EXDEV)
        return NULL;
    struct listing *listing = intern_item(&searcher->directories, &searcher->listings, path, strlen(path));
    buffer_free(&listing->entries);
    *listing = (struct listing){.cost = DIRECTORY_COST};
    if (!error) {
        listing->is_gap = !watch(walk, directory, path);
        read_entries(searcher, directory, listing);
    } else if (error == EACCES) {
        listing->is_gap = true;
        listing->is_closed = is_users_own(walk->top, relative);
    } else {
        listing->is_cut = error != ENOENT;
    }
    searcher->spent += listing->cost;
    return listing;
}

static bool is_worth_entering(const struct walk *walk, const char *path)
{
    AUTO_VECTOR struct progress progress = follow(walk->search->wildcards, path + walk->top_length);
    if (progress.left.count)
        return true;
    return progress.beneath && !name_globs_match(&walk->searcher->unsearched, path);
}

// Takes the path over.
static void add_entry(struct walk *walk, unsigned char type, char *path)
{
    if (strlen(path) >= PK_TEXT_BYTES || (type == DT_DIR && !is_worth_entering(walk, path)))
        free(path);
    else if (type == DT_DIR)
        strings_keep(&walk->queue, path);
    else
        strings_keep(type == DT_LNK ? &walk->findings->links : &walk->findings->files, path);
}

static void visit(struct walk *walk, const char *directory, const char *relative)
{
    struct findings *findings = walk->findings;
    const struct listing *listing = list(walk, directory, relative);
    findings->has_gaps |= !listing || listing->is_gap;
    if (!listing)
        return;
    findings->cost += listing->cost;
    findings->is_cut |= listing->is_cut;
    if (listing->is_closed)
        strings_add(&findings->closed, directory);
    const struct buffer *entries = &listing->entries;
    for (size_t at = 0; at < entries->length; at += strlen(entries->bytes + at) + 1)
        add_entry(walk, (unsigned char)entries->bytes[at], path_join(directory, entries->bytes + at + 1));
}

// As if the listing of its directory had just given this path.
static void examine(struct walk *walk, const char *path)
{
    AUTO_CLOSE int entry = open_resolving(walk->top, path + walk->top_length, O_PATH | O_NOFOLLOW,
                                          RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
    struct stat status;
    if (entry < 0 || fstat(entry, &status) < 0) {
        walk->findings->has_gaps |= errno != ENOENT && errno != ENOTDIR && errno != ELOOP;
        return;
    }
    unsigned char type = (unsigned char)IFTODT(status.st_mode);
    if (is_of_interest(walk->searcher, type, path_name(path)))
        add_entry(walk, type, copy_string(path));
}

static void sort_unique(strings *paths)
{
    paths_sort(paths);
    size_t count = 0;
    vector_each(path, paths) {
        if (count && text_equal(*path, paths->items[count - 1]))
            free(*path);
        else
            paths->items[count++] = *path;
    }
    paths->count = count;
}

void search_run(struct searcher *searcher, const struct search *search, strings *paths,
                struct findings *findings)
{
    const char *directory = search->directory;
    if (path_is_within(directory, "/proc") || path_is_within(directory, "/sys"))
        return;
    AUTO_CLOSE int outer = open(searcher->root ? searcher->root : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int top =
        open_resolving(outer, directory, O_PATH | O_DIRECTORY, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
    findings->is_cut = top < 0;
    if (top < 0)
        return;
    struct walk walk = {searcher, search, findings, top, strlen(directory) + !text_equal(directory, "/")};
    if (paths) {
        findings->has_gaps = !watch(&walk, top, directory);
        sort_unique(paths);
        vector_each(path, paths)
            examine(&walk, *path);
    } else {
        visit(&walk, directory, "");
    }
    for (size_t next = 0; next < walk.queue.count; next++) {
        if (findings->cost >= search->budget || searcher->spent >= TOTAL_BUDGET) {
            findings->is_cut = true;
            break;
        }
        visit(&walk, walk.queue.items[next], walk.queue.items[next] + walk.top_length);
    }
    strings_free(&walk.queue);
    // So that the tables do not depend on the way in which these were found.
    sort_unique(&findings->links);
    sort_unique(&findings->files);
}

char *search_bounded_part(const char *wildcards)
{
    const char *end = wildcards;
    while (*end && !text_starts_with(end, "**/"))
        end = next_component(end);
    return must(strndup(wildcards, (size_t)(end - wildcards) - (*end && end > wildcards)));
}

void findings_free(struct findings *findings)
{
    strings_free(&findings->links);
    strings_free(&findings->files);
    strings_free(&findings->closed);
    *findings = (struct findings){0};
}

void searcher_free(struct searcher *searcher)
{
    vector_each(listing, &searcher->listings)
        buffer_free(&listing->entries);
    vector_each(findings, &searcher->results)
        findings_free(findings);
    free(searcher->listings.items);
    free(searcher->results.items);
    intern_free(&searcher->directories);
    intern_free(&searcher->searches);
    name_globs_free(&searcher->names);
    name_globs_free(&searcher->unsearched);
}

int search_open(const char *root, const char *path)
{
    AUTO_CLOSE int outer = open(root ? root : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int found = open_resolving(outer, path, O_PATH, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
    struct stat status;
    if (found < 0 || fstat(found, &status) < 0)
        return -ENOENT;
    if (!S_ISREG(status.st_mode) || !status.st_size)
        return S_ISDIR(status.st_mode) ? -EISDIR : -ENODATA;
    AUTO_FREE char *same = descriptor_path(found);
    int file = open(same, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return file < 0 ? -EACCES : file;
}

int search_read(const char *root, const char *path, size_t limit, struct buffer *contents)
{
    AUTO_CLOSE int file = search_open(root, path);
    return file < 0 ? file : descriptor_read(file, limit, contents);
}
