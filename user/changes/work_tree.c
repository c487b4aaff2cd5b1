// What a work tree's repository says about which files count. A sandbox may have written any of it, so it is
// only ever read. What cannot be read ignores nothing, and so more is kept.
#include "base/files.h"
#include "base/text.h"
#include "changes/ignore.h"
#include "policy/committed.h"
#include "policy/git_formats.h"

#define MAX_FILE_BYTES (16 << 20)
#define MAX_INCLUDES 10
// In an index entry.
#define MODE_OFFSET 24
#define ID_OFFSET 40

static bool read_file(const char *path, int flags, struct buffer *text)
{
    struct stat status;
    size_t before = text->length;
    AUTO_CLOSE int file = open(path, flags | O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0 || fstat(file, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    if (descriptor_read(file, MAX_FILE_BYTES, text) < 0)
        buffer_truncate(text, before);
    buffer_truncate(text, strlen(buffer_text(text)));
    buffer_add_byte(text, '\n');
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

// Where its settings are, or NULL. Returns a string to free.
static char *find_common_directory(const char *top)
{
    AUTO_BUFFER struct buffer pointer = {0}, common = {0};
    AUTO_FREE char *named = read_in(top, ".git", &pointer) ? git_pointer_target(pointer.bytes) : NULL;
    AUTO_FREE char *own = expand(NULL, top, named ? named : ".git");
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

static bool add_tracked(const char *name, const unsigned char *fields, size_t length, void *paths)
{
    for (const char *end = strchr(name, '\0'); end && intern_add_new(paths, name, (size_t)(end - name));)
        end = memrchr(name, '/', (size_t)(end - name));
    return false;
}

void work_tree_list_tracked(const char *top, struct intern *paths)
{
    CLEANUP(git_index_free) struct git_index index = {0};
    AUTO_FREE char *inside = path_join(top, ".git");
    // Asking about any path loads the index.
    git_index_tracks(&index, inside, "");
    const char *bytes = buffer_text(&index.bytes);
    git_index_search(bytes, index.shared_start, add_tracked, paths);
    git_index_search(bytes + index.shared_start, index.bytes.length - index.shared_start, add_tracked, paths);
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
