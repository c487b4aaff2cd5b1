#include "policy/committed.h"

#include <errno.h>
#include <sodium.h>

#include "base/files.h"
#include "base/text.h"
#include "policy/git_formats.h"
#include "policy/inputs.h"
#include "policy/resolve.h"
#include "shared/limits.h"

#define MAX_INDEX_BYTES (128 << 20)

// Of the nearest repository above the file, or NULL. Returns a string to free.
static char *find_git_directory(const char *root, const char *file)
{
    const struct resolve_options options = {.root = root};
    AUTO_FREE char *directory = copy_string(file);
    while (!text_equal(directory, "/")) {
        AUTO_FREE char *beneath = directory;
        directory = path_parent(beneath);
        AUTO_FREE char *named_git = path_join(directory, ".git");
        AUTO_FREE char *git = resolve_path(&options, named_git);
        AUTO_BUFFER struct buffer pointer = {0};
        int result = inputs_read_resolved(root, git, PK_TEXT_BYTES, &pointer);
        if (result == -EISDIR)
            return TAKE(git);
        AUTO_FREE char *named = result < 0 ? NULL : git_pointer_target(buffer_text(&pointer));
        if (named)
            return resolve_from(&options, directory, named);
    }
    return NULL;
}

// With core.splitIndex, most entries are in a second file, whose id follows the name of the "link" extension.
static void read_index(struct git_index *index)
{
    AUTO_FREE char *own = path_join(index->directory, "index");
    buffer_free(&index->bytes);
    inputs_read_resolved(index->root, own, MAX_INDEX_BYTES, &index->bytes);
    index->shared_start = index->bytes.length;
    const char *start = buffer_text(&index->bytes), *end = start + index->bytes.length;
    const char *link = memmem(start, index->bytes.length, "link\0\0", 6);
    static const enum git_hash hashes[] = {GIT_SHA1_BYTES, GIT_SHA256_BYTES};
    for (size_t each = 0; link && each < ARRAY_LENGTH(hashes) && end - link >= 8 + hashes[each]; each++) {
        char id[2 * GIT_SHA256_BYTES + 1];
        sodium_bin2hex(id, sizeof id, (const unsigned char *)link + 8, hashes[each]);
        AUTO_FREE char *shared = format_string("%s/sharedindex.%s", index->directory, id);
        if (inputs_read_resolved(index->root, shared, MAX_INDEX_BYTES, &index->bytes) != -ENOENT)
            return;
    }
}

// Every version of the index holds ids as plain bytes, so it needs no parsing.
static bool holds_id(const struct git_index *index, const struct buffer *content, enum git_hash hash)
{
    unsigned char id[GIT_SHA256_BYTES];
    git_object_id("blob", content, hash, id);
    return memmem(buffer_text(&index->bytes), index->bytes.length, id, hash);
}

static bool load_above(struct git_index *index, const char *file)
{
    AUTO_FREE char *directory = find_git_directory(index->root, file);
    if (!directory)
        return false;
    if (!index->directory || !text_equal(directory, index->directory)) {
        free(index->directory);
        index->directory = TAKE(directory);
        read_index(index);
    }
    return true;
}

bool git_index_has(struct git_index *index, const char *file, const struct buffer *content)
{
    return load_above(index, file) &&
           (holds_id(index, content, GIT_SHA1_BYTES) || holds_id(index, content, GIT_SHA256_BYTES));
}

bool git_index_tracks(struct git_index *index, const char *directory, const char *relative)
{
    if (!load_above(index, directory))
        return false;
    const char *bytes = buffer_text(&index->bytes);
    return git_index_lists(bytes, index->shared_start, relative) ||
           git_index_lists(bytes + index->shared_start, index->bytes.length - index->shared_start, relative);
}

void git_index_free(struct git_index *index)
{
    free(index->directory);
    buffer_free(&index->bytes);
}
