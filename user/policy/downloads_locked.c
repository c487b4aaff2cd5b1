// The tools whose downloads follow from a lock file, or from the project's path.
#include <ctype.h>
#include <sodium.h>

#include "base/files.h"
#include "base/text.h"
#include "policy/downloads.h"

#define YARN_HASH_LENGTH 10
#define POETRY_HASH_LENGTH 8

static void read_lock_files(struct downloads *downloads, void (*take)(char *text, struct intern *names),
                            struct intern *names)
{
    vector_each(file, &downloads->files) {
        AUTO_BUFFER struct buffer text = {0};
        if (downloads_read(downloads, *file, &text))
            take(text.bytes, names);
    }
}

static void add_each(struct downloads *downloads, const char *directory, const struct intern *names)
{
    for (uint32_t number = 0; number < intern_count(names); number++)
        downloads_add(downloads, directory, intern_get(names, number, NULL));
}

// A line is "MODULE VERSION HASH". In Go's cache, a capital is "!" and its small letter.
static void take_modules(char *text, struct intern *names)
{
    for (char *line; (line = strsep(&text, "\n"));) {
        size_t length = strcspn(line, " ");
        if (!downloads_name_is_plain(line, length))
            continue;
        AUTO_BUFFER struct buffer path = {0};
        for (size_t index = 0; index < length; index++)
            buffer_format(&path, "%s%c", isupper((unsigned char)line[index]) ? "!" : "",
                          tolower((unsigned char)line[index]));
        buffer_add_string(&path, "/@v");
        intern_add(names, path.bytes, path.length + 1);
    }
}

void downloads_find_go(struct downloads *downloads)
{
    AUTO_INTERN struct intern names = {0};
    read_lock_files(downloads, take_modules, &names);
    vector_each(directory, &downloads->directories)
        add_each(downloads, *directory, &names);
}

// NULL unless the line is `KEY = "VALUE"`.
static const char *quoted_value(char *line, const char *start)
{
    if (!text_starts_with(line, start))
        return NULL;
    char *value = line + strlen(start);
    size_t length = strcspn(value, "\"/");
    value[length] = '\0';
    return downloads_name_is_plain(value, length) ? value : NULL;
}

static void take_crates(char *text, struct intern *names)
{
    const char *name = NULL;
    for (char *line; (line = strsep(&text, "\n"));) {
        const char *version = name ? quoted_value(line, "version = \"") : NULL;
        AUTO_FREE char *file = version ? format_string("%s-%s.crate", name, version) : NULL;
        if (file)
            intern_add(names, file, strlen(file) + 1);
        name = quoted_value(line, "name = \"");
    }
}

void downloads_find_cargo(struct downloads *downloads)
{
    AUTO_INTERN struct intern names = {0};
    read_lock_files(downloads, take_crates, &names);
    vector_each(directory, &downloads->directories) {
        // A registry's directory has a hash in its name, and a mirror has one of its own.
        AUTO_STRINGS strings registries = {0};
        downloads_list_directory(downloads, *directory, &registries);
        vector_each(name, &registries) {
            AUTO_FREE char *registry = path_join(*directory, *name);
            if (!downloads_profile_allows(downloads, registry))
                add_each(downloads, registry, &names);
        }
    }
}

// Adds each entry that has one of the hashes in its name, as "-HASH-".
static void add_by_hash(struct downloads *downloads, const struct intern *hashes, size_t length)
{
    vector_each(directory, &downloads->directories) {
        AUTO_STRINGS strings names = {0};
        if (intern_count(hashes))
            downloads_list_directory(downloads, *directory, &names);
        vector_each(name, &names)
            for (const char *dash = *name; (dash = strchr(dash, '-')) && strlen(dash) > length + 1; dash++)
                if (dash[length + 1] == '-' && intern_holds(hashes, dash + 1, length)) {
                    downloads_add(downloads, *directory, *name);
                    break;
                }
    }
}

// Yarn's makeHash. Returns a string to free.
static char *yarn_hash(const char *first, const char *second)
{
    AUTO_FREE char *text = format_string("%s%s", first, second);
    unsigned char hash[crypto_hash_sha512_BYTES];
    crypto_hash_sha512(hash, (const unsigned char *)text, strlen(text));
    return sodium_bin2hex(allocate(2 * sizeof hash + 1), 2 * sizeof hash + 1, hash, sizeof hash);
}

// A resolution is "@SCOPE/NAME@REFERENCE" or "NAME@REFERENCE", whatever the protocol, and never an alias.
static void take_locator(char *locator, struct intern *hashes)
{
    const char *scope = *locator == '@' ? strsep(&locator, "/") + 1 : "";
    const char *name = strsep(&locator, "@");
    if (!locator)
        return;
    AUTO_FREE char *of_name = yarn_hash(scope, name);
    AUTO_FREE char *of_locator = yarn_hash(of_name, locator);
    intern_add(hashes, of_locator, YARN_HASH_LENGTH);
}

static void take_resolutions(char *text, struct intern *hashes)
{
    static const char key[] = "  resolution: ";
    for (char *line; (line = strsep(&text, "\n"));) {
        AUTO_JSON cJSON *value = text_starts_with(line, key) ? cJSON_Parse(line + strlen(key)) : NULL;
        if (value && cJSON_IsString(value))
            take_locator(value->valuestring, hashes);
    }
}

// An archive is NAME-PROTOCOL-VERSION-HASH-FORMAT.zip, where the hash is of its resolution.
void downloads_find_yarn(struct downloads *downloads)
{
    AUTO_INTERN struct intern hashes = {0};
    read_lock_files(downloads, take_resolutions, &hashes);
    add_by_hash(downloads, &hashes, YARN_HASH_LENGTH);
}

// An environment is NAME-HASH-pyX.Y, where the hash is of the project's directory.
void downloads_find_poetry(struct downloads *downloads)
{
    AUTO_INTERN struct intern hashes = {0};
    vector_each(file, &downloads->files) {
        AUTO_FREE char *project = path_parent(*file);
        unsigned char hash[crypto_hash_sha256_BYTES];
        char text[sodium_base64_ENCODED_LEN(sizeof hash, sodium_base64_VARIANT_URLSAFE)];
        crypto_hash_sha256(hash, (const unsigned char *)project, strlen(project));
        sodium_bin2base64(text, sizeof text, hash, sizeof hash, sodium_base64_VARIANT_URLSAFE);
        intern_add(&hashes, text, POETRY_HASH_LENGTH);
    }
    add_by_hash(downloads, &hashes, POETRY_HASH_LENGTH);
}
