#include "policy/extends.h"

#include <sodium.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/merge.h"
#include "policy/source.h"
#include "policy/typos.h"
#include "shared/limits.h"

struct loader {
    struct reading *reading;
    policies layers;  // Each file by itself, after all that it extends.
    strings resolved; // Of those.
    strings chain;    // The files that are being read, resolved, outermost first.
};

static void loader_free(struct loader *loader)
{
    vector_each(layer, &loader->layers)
        policy_free(layer);
    free(loader->layers.items);
    strings_free(&loader->resolved);
    strings_free(&loader->chain);
}

// Opening a pipe that somebody has left there would never return.
static int read_regular(const char *path, struct buffer *bytes)
{
    AUTO_CLOSE int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0)
        return fail_errno("%s", path);
    if (!S_ISREG(status.st_mode))
        return fail(EINVAL, "%s is not a regular file", path);
    int result = descriptor_read(file, PK_MAX_POLICY_BYTES, bytes);
    return result < 0 ? fail(-result, "%s: %s", path, error_message()) : 0;
}

static int note_hash(struct reading *reading, const char *path, const struct buffer *bytes)
{
    unsigned char hash[crypto_hash_sha256_BYTES];
    char text[2 * sizeof hash + 1];
    crypto_hash_sha256(hash, (const unsigned char *)buffer_text(bytes), bytes->length);
    reading->hashes = reading->hashes ? reading->hashes : json_array();
    const cJSON *trusted = cJSON_GetArrayItem(reading->trusted, cJSON_GetArraySize(reading->hashes));
    cJSON *noted = json_append(reading->hashes, json_object());
    json_set_string(noted, "path", path);
    json_set_string(noted, "sha256", sodium_bin2hex(text, sizeof text, hash, sizeof hash));
    if (reading->trusted && !cJSON_Compare(noted, trusted, true))
        return fail(ESTALE, "%s has changed", trusted == reading->trusted->child ? "it" : path);
    return 0;
}

static int read_document(struct loader *loader, const char *path, cJSON **document)
{
    struct reading *reading = loader->reading;
    bool is_hashed = reading->takes_hashes || reading->trusted, is_first = !loader->chain.count;
    AUTO_BUFFER struct buffer bytes = {0};
    int result = is_hashed || !is_first ? read_regular(path, &bytes)
                                        : file_read(AT_FDCWD, path, PK_MAX_POLICY_BYTES, &bytes);
    if (result == -ENOENT && reading->trusted)
        return fail(ESTALE, "%s has gone", is_first ? "it" : path);
    TRY(result < 0 && reading->trusted ? -ESTALE : result);
    TRY(is_hashed ? note_hash(reading, path, &bytes) : 0);
    struct stat status;
    // A pipe, as in --policy <(…), is no place to protect.
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink)
        strings_keep(&reading->files, path_absolute(path));
    return source_parse(path, bytes.bytes, bytes.length, document);
}

static int refuse_cycle(const struct loader *loader, const char *file, const cJSON *name, const char *again)
{
    AUTO_BUFFER struct buffer cycle = {0};
    vector_each(link, &loader->chain)
        if (cycle.length || text_equal(*link, again))
            buffer_format(&cycle, "%s > ", *link);
    return source_reject(file, name, "\"extends\" leads in a circle: %s%s", cycle.bytes, again);
}

static int load_file(struct loader *loader, const char *path);

// `directory` is NULL if the file that names it has none.
// NOLINTNEXTLINE(misc-no-recursion): the depth is bounded.
static int load_base(struct loader *loader, const char *file, const char *directory, const cJSON *name)
{
    const char *text = cJSON_GetStringValue(name);
    if (!text || !*text)
        return source_reject(file, name, "\"extends\" must be the path of a policy, or a list of paths");
    if (*text == '~' || strstr(text, "://"))
        return source_reject(file, name,
                             "\"extends\" takes a path that is absolute, or relative to this file");
    if (*text != '/' && !directory)
        return source_reject(file, name,
                             "this policy is in no directory, so \"extends\" needs an absolute path");
    AUTO_FREE char *path = *text == '/' ? copy_string(text)
                                        : path_join(directory, text + (text_starts_with(text, "./") ? 2 : 0));
    AUTO_FREE char *resolved = realpath(path, NULL);
    if (!resolved && !loader->reading->trusted)
        return source_reject(file, name, "cannot extend %s: %s", path, strerror(errno));
    if (resolved && strings_contain(&loader->chain, resolved))
        return loader->reading->trusted ? fail(ESTALE, "%s has changed", path)
                                        : refuse_cycle(loader, file, name, resolved);
    // Hashed all the same, or a symlink to another of the files would take its place unseen.
    if (resolved && strings_contain(&loader->resolved, resolved)) {
        AUTO_JSON cJSON *again = NULL;
        return read_document(loader, path, &again);
    }
    if (loader->chain.count > MAX_EXTENDS_DEPTH)
        return source_reject(file, name, "\"extends\" goes deeper than the limit of %d", MAX_EXTENDS_DEPTH);
    if (loader->chain.count + loader->layers.count >= MAX_POLICY_FILES)
        return source_reject(file, name, "\"extends\" names more than the limit of %d files",
                             MAX_POLICY_FILES);
    return load_file(loader, path);
}

// NOLINTNEXTLINE(misc-no-recursion)
static int load_file(struct loader *loader, const char *path)
{
    cJSON *document = NULL;
    TRY(read_document(loader, path, &document));
    AUTO_JSON cJSON *names =
        cJSON_IsObject(document) ? cJSON_DetachItemFromObjectCaseSensitive(document, "extends") : NULL;
    const cJSON *second = names ? json_member(document, "extends") : NULL;
    int checked =
        second ? source_reject(path, second, "duplicate key \"extends\"; put the paths in one list") : 0;
    AUTO_POLICY struct policy layer = {.document = document};
    TRY(checked);
    TRY(policy_from_document(document, path, "", ORIGIN_USER, &layer));
    TRY(typos_check(&layer));

    AUTO_FREE char *resolved = names || loader->chain.count ? realpath(path, NULL) : NULL;
    AUTO_FREE char *directory = resolved ? path_parent(resolved) : NULL;
    strings_add(&loader->chain, resolved ? resolved : path);
    json_each(name, cJSON_IsArray(names) ? names : NULL)
        TRY(load_base(loader, path, directory, name));
    TRY(names && !cJSON_IsArray(names) ? load_base(loader, path, directory, names) : 0);
    strings_keep(&loader->resolved, loader->chain.items[--loader->chain.count]);
    vector_push(&loader->layers, layer);
    layer = (struct policy){0};
    return 0;
}

int extends_read(const char *path, struct reading *reading)
{
    CLEANUP(loader_free) struct loader loader = {reading};
    TRY(load_file(&loader, path));
    if (loader.layers.count > 1)
        return merge_policies(&loader.layers, &reading->document, &reading->overruled);
    reading->document = TAKE(loader.layers.items->document);
    return 0;
}

int reading_to_policy(struct reading *reading, const char *path, struct policy *policy)
{
    TRY(policy_from_document(TAKE(reading->document), path, "", ORIGIN_USER, policy));
    policy->overruled = TAKE(reading->overruled);
    strings_add_copies(&policy->files, &reading->files);
    return 0;
}

void reading_free(struct reading *reading)
{
    json_free(&reading->document);
    json_free(&reading->hashes);
    json_free(&reading->overruled);
    strings_free(&reading->files);
}
