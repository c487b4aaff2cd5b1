// What a work tree's repository says about which files count. A sandbox may have written any of it, so it is
// only ever read. What cannot be read ignores nothing, and so more is kept.
#include "base/files.h"
#include "base/text.h"
#include "changes/ignore.h"
#include "policy/git_formats.h"

#define MAX_FILE_BYTES (16 << 20)
#define MAX_INDEX_BYTES (1 << 30)
#define MAX_INCLUDES 10
// In an index entry.
#define MODE_OFFSET 24
#define ID_OFFSET 40

static bool read_bytes(const char *path, int flags, size_t limit, struct buffer *bytes)
{
    struct stat status;
    AUTO_CLOSE int file = open(path, flags | O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0 || fstat(file, &status) < 0 || !S_ISREG(status.st_mode) || (size_t)status.st_size > limit)
        return false;
    buffer_grow(bytes, (size_t)status.st_size);
    return descriptor_read(file, limit, bytes) == 0;
}

static bool read_file(const char *path, int flags, struct buffer *text)
{
    AUTO_BUFFER struct buffer bytes = {0};
    if (!read_bytes(path, flags, MAX_FILE_BYTES, &bytes))
        return false;
    buffer_format(text, "%s\n", bytes.bytes);
    return true;
}

static bool read_in(const char *directory, const char *name, struct buffer *text)
{
    AUTO_FREE char *path = path_join(directory, name);
    return read_file(path, 0, text);
}

void work_tree_read_gitignore(const char *directory, struct buffer *text)
{
    AUTO_FREE char *path = path_join(directory, ".gitignore");
    read_file(path, O_NOFOLLOW, text);
}

// Returns a string to free.
static char *expand(const char *home, const char *directory, const char *path)
{
    return home && text_starts_with(path, "~/") ? path_join(home, path + 2)
           : *path == '/'                       ? copy_string(path)
                                                : path_join(directory, path);
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_INCLUDES bounds it.
static void find_excludes_file(const char *home, const char *file, int *includes, char **found)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_GIT_SETTINGS git_settings settings = {0};
    if (read_file(file, 0, &text))
        git_config_parse(text.bytes, &settings);
    vector_each(setting, &settings) {
        if (text_equal(setting->key, "core.excludesfile")) {
            free(*found);
            *found = copy_string(setting->value);
        } else if (text_equal(setting->key, "include.path") && (*includes)++ < MAX_INCLUDES) {
            AUTO_FREE char *directory = path_parent(file);
            AUTO_FREE char *included = expand(home, directory, setting->value);
            find_excludes_file(home, included, includes, found);
        }
    }
}

static void read_excludes_file(const char *top, const char *common, const char *home, struct buffer *text)
{
    const char *moved = getenv("XDG_CONFIG_HOME");
    AUTO_FREE char *settings = moved && *moved == '/' ? copy_string(moved) : expand(home, "/", "~/.config");
    AUTO_STRINGS strings files = {0};
    strings_add(&files, "/etc/gitconfig");
    strings_keep(&files, path_join(settings, "git/config"));
    strings_keep(&files, expand(home, "/", "~/.gitconfig"));
    strings_keep(&files, path_join(common, "config"));
    AUTO_FREE char *named = path_join(settings, "git/ignore");
    vector_each(file, &files)
        find_excludes_file(home, *file, &(int){0}, &named);
    AUTO_FREE char *path = expand(home, top, named);
    read_file(path, 0, text);
}

// Returns a string to free.
static char *find_own_directory(const char *top)
{
    AUTO_BUFFER struct buffer pointer = {0};
    AUTO_FREE char *named = read_in(top, ".git", &pointer) ? git_pointer_target(pointer.bytes) : NULL;
    return expand(NULL, top, named ? named : ".git");
}

// Where its settings are, or NULL. Returns a string to free.
static char *find_common_directory(const char *top)
{
    AUTO_BUFFER struct buffer common = {0};
    AUTO_FREE char *own = find_own_directory(top);
    AUTO_FREE char *head = path_join(own, "HEAD");
    if (lstat(head, &(struct stat){0}) < 0)
        return NULL;
    if (!read_in(own, "commondir", &common))
        return TAKE(own);
    buffer_truncate(&common, strcspn(common.bytes, "\r\n"));
    return expand(NULL, own, common.bytes);
}

bool work_tree_read_excludes(const char *top, const char *home, struct buffer *text)
{
    AUTO_FREE char *common = find_common_directory(top);
    if (!common)
        return false;
    read_excludes_file(top, common, home, text);
    read_in(common, "info/exclude", text);
    return true;
}

static bool add_tracked(const char *name, const unsigned char *fields, size_t length, void *context)
{
    struct work_tree *tree = context;
    vector_push(&tree->sorted, tree->names.length);
    buffer_add(&tree->names, name, strlen(name) + 1);
    return false;
}

static int compare_names(const void *one, const void *other, void *names)
{
    return strcmp((char *)names + *(const size_t *)one, (char *)names + *(const size_t *)other);
}

// git sorts each file. With core.splitIndex there are several.
static void read_index(struct work_tree *tree)
{
    AUTO_FREE char *own = find_own_directory(tree->top);
    AUTO_STRINGS strings names = {0};
    directory_list(AT_FDCWD, own, &names);
    buffer_add(&tree->names, "", 0);
    size_t files = 0;
    vector_each(name, &names) {
        AUTO_FREE char *path = path_join(own, *name);
        AUTO_BUFFER struct buffer bytes = {0};
        if ((!text_equal(*name, "index") && !text_starts_with(*name, "sharedindex.")) ||
            !read_bytes(path, 0, MAX_INDEX_BYTES, &bytes))
            continue;
        git_index_search(bytes.bytes, bytes.length, add_tracked, tree);
        files++;
    }
    if (files > 1 && tree->sorted.count)
        qsort_r(tree->sorted.items, tree->sorted.count, sizeof(size_t), compare_names, tree->names.bytes);
}

// The first that is not before the text, or "".
static const char *seek(const struct work_tree *tree, const char *text)
{
    size_t low = 0;
    for (size_t high = tree->sorted.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(tree->names.bytes + tree->sorted.items[middle], text) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < tree->sorted.count ? tree->names.bytes + tree->sorted.items[low] : "";
}

bool work_tree_tracks(struct work_tree *tree, const char *path)
{
    if (!tree->names.bytes)
        read_index(tree);
    const char *relative = path + strlen(tree->top) + 1;
    AUTO_FREE char *beneath = format_string("%s/", relative);
    return text_equal(seek(tree, relative), relative) || text_starts_with(seek(tree, beneath), beneath);
}

void work_tree_free(struct work_tree *tree)
{
    free(tree->top);
    buffer_free(&tree->names);
    free(tree->sorted.items);
}

static bool add_staged(const char *name, const unsigned char *fields, size_t length, void *staged)
{
    buffer_add(staged, fields + MODE_OFFSET, sizeof(uint32_t));
    buffer_add(staged, fields + ID_OFFSET, length - ID_OFFSET);
    buffer_add(staged, name, strlen(name) + 1);
    return false;
}

// A split index has most of its entries in another file.
static bool list_staged(const struct buffer *index, struct buffer *staged)
{
    git_index_search(buffer_text(index), index->length, add_staged, staged);
    return staged->length && !memmem(index->bytes, index->length, "link\0\0", 6);
}

bool work_tree_indexes_agree(const struct buffer *one, const struct buffer *other)
{
    AUTO_BUFFER struct buffer first = {0}, second = {0};
    return list_staged(one, &first) && list_staged(other, &second) && first.length == second.length &&
           memcmp(first.bytes, second.bytes, first.length) == 0;
}
