#include "policy/committed.h"

#include <errno.h>
#include <sha1.h>
#include <sodium.h>

#include "base/files.h"
#include "base/text.h"
#include "policy/inputs.h"
#include "policy/resolve.h"
#include "shared/limits.h"

#define MAX_INDEX_BYTES (128 << 20)
#define POINTER_PREFIX "gitdir: "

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
        if (result < 0 || !text_starts_with(buffer_text(&pointer), POINTER_PREFIX))
            continue;
        buffer_truncate(&pointer, strcspn(pointer.bytes, "\r\n"));
        const char *named = pointer.bytes + strlen(POINTER_PREFIX);
        AUTO_FREE char *absolute = *named == '/' ? copy_string(named) : path_join(directory, named);
        return resolve_path(&options, absolute);
    }
    return NULL;
}

// With core.splitIndex, most entries are in a second file, whose id follows the name of the "link" extension.
static void read_index(struct git_index *index)
{
    AUTO_FREE char *own = path_join(index->directory, "index");
    buffer_free(&index->bytes);
    inputs_read_resolved(index->root, own, MAX_INDEX_BYTES, &index->bytes);
    const char *start = buffer_text(&index->bytes), *end = start + index->bytes.length;
    const char *link = memmem(start, index->bytes.length, "link\0\0", 6);
    if (!link || end - link < 8 + SHA1_DIGEST_LENGTH)
        return;
    char id[2 * SHA1_DIGEST_LENGTH + 1];
    sodium_bin2hex(id, sizeof id, (const unsigned char *)link + 8, SHA1_DIGEST_LENGTH);
    AUTO_FREE char *shared = format_string("%s/sharedindex.%s", index->directory, id);
    inputs_read_resolved(index->root, shared, MAX_INDEX_BYTES, &index->bytes);
}

// Every version of the index holds ids as plain bytes, so it needs no parsing.
bool git_index_has(struct git_index *index, const char *file, const struct buffer *content)
{
    AUTO_FREE char *directory = find_git_directory(index->root, file);
    if (!directory)
        return false;
    if (!index->directory || !text_equal(directory, index->directory)) {
        free(index->directory);
        index->directory = TAKE(directory);
        read_index(index);
    }
    AUTO_BUFFER struct buffer blob = {0};
    buffer_format(&blob, "blob %zu", content->length);
    buffer_add_byte(&blob, '\0');
    buffer_add(&blob, content->bytes, content->length);
    unsigned char short_id[SHA1_DIGEST_LENGTH], long_id[crypto_hash_sha256_BYTES];
    const char *entries = buffer_text(&index->bytes);
    SHA1_CTX hash;
    SHA1Init(&hash);
    SHA1Update(&hash, (const unsigned char *)blob.bytes, blob.length);
    SHA1Final(short_id, &hash);
    if (memmem(entries, index->bytes.length, short_id, sizeof short_id))
        return true;
    crypto_hash_sha256(long_id, (const unsigned char *)blob.bytes, blob.length);
    return memmem(entries, index->bytes.length, long_id, sizeof long_id);
}

void git_index_free(struct git_index *index)
{
    free(index->directory);
    buffer_free(&index->bytes);
}
