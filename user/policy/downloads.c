// Which of the user's downloaded packages a workspace depends on. The others may be private to other
// projects.
#include <ctype.h>

#include "base/files.h"
#include "base/text.h"
#include "policy/compiler.h"
#include "policy/facts.h"
#include "policy/inputs.h"
#include "policy/repository.h"

#define MAX_FILE_BYTES (8 << 20)
#define MAX_PACKAGES 4000
#define MAX_NAME_BYTES 200

bool downloads_is_lock_file(const char *name)
{
    return text_equal(name, "go.sum") || text_equal(name, "Cargo.lock");
}

// A sandbox writes lock files, so no name may be a wildcard or lead upwards.
static bool is_plain(const char *name, size_t length)
{
    for (size_t index = 0; index < length; index++)
        if (!isalnum((unsigned char)name[index]) && !strchr("-_.+~/", name[index]))
            return false;
    return length && length <= MAX_NAME_BYTES && isalnum((unsigned char)*name) &&
           !memmem(name, length, "..", 2);
}

// A line is "MODULE VERSION HASH". In Go's cache, a capital is "!" and its small letter.
static void take_modules(char *text, struct intern *names)
{
    for (char *line; (line = strsep(&text, "\n"));) {
        size_t length = strcspn(line, " ");
        if (!is_plain(line, length))
            continue;
        AUTO_BUFFER struct buffer path = {0};
        for (size_t index = 0; index < length; index++)
            buffer_format(&path, "%s%c", isupper((unsigned char)line[index]) ? "!" : "",
                          tolower((unsigned char)line[index]));
        buffer_add_string(&path, "/@v");
        intern_add(names, path.bytes, path.length + 1);
    }
}

// NULL unless the line is `KEY = "VALUE"`.
static const char *quoted_value(char *line, const char *start)
{
    if (!text_starts_with(line, start))
        return NULL;
    char *value = line + strlen(start);
    size_t length = strcspn(value, "\"/");
    value[length] = '\0';
    return is_plain(value, length) ? value : NULL;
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

static bool allows(const struct context *context, const struct policy *profile, const char *path)
{
    vector_each(entry, &profile->lists[LIST_READ]) {
        AUTO_PATTERN struct pattern pattern = pattern_split(entry->text, PATTERN_ALLOWING, context);
        if (pattern.literal && search_covers(pattern.literal, pattern.wildcards, path))
            return true;
    }
    return false;
}

static void add_present(const struct compiler *compiler, const char *directory, const struct intern *names,
                        strings *paths)
{
    const char *root = compiler->context->root;
    AUTO_FREE char *resolved = resolve_path(&compiler->for_allows, directory);
    for (uint32_t number = 0; number < intern_count(names) && paths->count < MAX_PACKAGES; number++) {
        AUTO_FREE char *path = path_join(resolved, intern_get(names, number, NULL));
        AUTO_FREE char *outside = format_string("%s%s", root ? root : "", path);
        if (inputs_lstat(outside)->mode)
            strings_keep(paths, TAKE(path));
    }
}

static void search(struct compiler *compiler, const struct policy *profile, const char *lock_file,
                   const char *from, strings *paths)
{
    const struct context *context = compiler->context;
    AUTO_INTERN struct intern names = {0};
    bool is_go = text_equal(lock_file, "go.sum");
    vector_each(file, &compiler->links.candidates) {
        AUTO_BUFFER struct buffer text = {0};
        if (text_equal(path_name(*file), lock_file) && path_is_within(*file, repository_top(context)) &&
            inputs_read_resolved(context->root, *file, MAX_FILE_BYTES, &text) == 0)
            (is_go ? take_modules : take_crates)(text.bytes, &names);
    }
    if (is_go) {
        add_present(compiler, from, &names, paths);
        return;
    }
    // A registry's directory has a hash in its name, and a mirror has one of its own.
    AUTO_FREE char *outside = format_string("%s%s", context->root ? context->root : "", from);
    AUTO_STRINGS strings registries = {0};
    if (intern_count(&names))
        inputs_list(outside, &registries);
    vector_each(name, &registries) {
        AUTO_FREE char *registry = path_join(from, *name);
        if (!allows(context, profile, registry))
            add_present(compiler, registry, &names, paths);
    }
}

void downloads_find(struct compiler *compiler, const struct policy *profile, const struct entry *cache_seed,
                    const char *from, strings *paths)
{
    links_search_places(compiler);
    if (!facts_recall_found(cache_seed->text, paths))
        search(compiler, profile, json_string(cache_seed->value, "when", ""), from, paths);
    vector_each(path, paths)
        facts_note_found(cache_seed->text, *path);
}
