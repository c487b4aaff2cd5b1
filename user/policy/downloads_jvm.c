// Maven and Gradle have no lock file. A repository gets every version of the artifacts that its build files
// name, of the tools' own groups, and of all that those need in turn.
#include <ctype.h>

#include "base/files.h"
#include "base/text.h"
#include "policy/downloads.h"
#include "policy/inputs.h"
#include "policy/jvm_metadata.h"

#define MAX_WORDS 200000
#define MAX_ARTIFACTS 100000 // That are named, whether or not they were downloaded.
#define MAX_LISTINGS 100000
#define MAX_METADATA_BYTES (4 << 20)
#define GRADLE_FILES "files-2.1"
#define GRADLE_DESCRIPTORS "descriptors"

// A directory of either tool's.
struct store {
    struct downloads *downloads;
    const char *directory;
    bool is_gradle;
    char *base;      // Of Gradle's groups: those of its files, or those of one index's descriptors.
    strings top;     // The names in Maven's directory, or Gradle's groups.
    strings indexes; // Gradle's, one for each version of their format.
    strings whole;   // The tool's own groups, as paths from the directory.
};

struct closure {
    VECTOR(struct store) stores;
    struct intern artifacts;  // "GROUP:NAME" and a NUL, in the order in which they are visited.
    struct intern properties; // Of every .pom that was read, since one inherits from another.
    VECTOR(strings) values;   // By the property's number.
    size_t listings;
};

static void list(struct closure *closure, const struct store *store, const char *relative, strings *names)
{
    AUTO_FREE char *path = *relative ? path_join(store->directory, relative) : copy_string(store->directory);
    if (closure->listings++ < MAX_LISTINGS)
        downloads_list_directory(store->downloads, path, names);
}

static bool is_one_name(const char *name)
{
    return downloads_name_is_plain(name, strlen(name)) && !strchr(name, '/');
}

// From the store's directory. Returns a string to free, or NULL if the group cannot be there.
static char *group_path(const struct store *store, const char *group)
{
    AUTO_FREE char *first = must(strndup(group, strcspn(group, store->is_gradle ? "" : ".")));
    if (!is_one_name(group) || !store->top.count ||
        !bsearch(&first, store->top.items, store->top.count, sizeof first, text_compare_items))
        return NULL;
    if (store->is_gradle)
        return path_join(store->base, group);
    char *path = copy_string(group);
    for (char *dot = path; (dot = strchr(dot, '.'));)
        *dot = '/';
    return path;
}

static void want(struct closure *closure, const char *artifact)
{
    if (intern_count(&closure->artifacts) < MAX_ARTIFACTS &&
        strlen(artifact) <= (size_t)2 * MAX_PACKAGE_NAME_BYTES)
        intern_add(&closure->artifacts, artifact, strlen(artifact) + 1);
}

static void take_words(const char *text, struct intern *words)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    while (*(text += strcspn(text, letters)) && intern_count(words) < MAX_WORDS) {
        size_t length = strspn(text, letters);
        if (length <= MAX_PACKAGE_NAME_BYTES)
            intern_add(words, text, length);
        text += length;
    }
}

static bool is_named(const struct intern *words, const char *group, const char *name)
{
    // Scala's artifacts end in its version, which a build file takes from a variable or leaves out.
    const char *suffix = strrchr(name, '_');
    if (suffix && isdigit((unsigned char)suffix[1]) &&
        (intern_holds(words, name, (size_t)(suffix - name)) ||
         intern_holds(words, name, (size_t)(suffix - name) + 1)))
        return true;
    // A Gradle plugin's id is the group of an artifact that leads to it.
    return intern_holds(words, name, strlen(name)) ||
           (text_starts_with(name, group) && text_equal(name + strlen(group), ".gradle.plugin"));
}

// Build files are programs, so an artifact counts if its group and its name are both among their words.
static void want_named(struct closure *closure, const struct store *store, const struct intern *words)
{
    for (uint32_t number = 0; number < intern_count(words); number++) {
        size_t length;
        const char *bytes = intern_get(words, number, &length);
        AUTO_FREE char *group = must(strndup(bytes, length));
        AUTO_FREE char *path = group_path(store, group);
        AUTO_STRINGS strings names = {0};
        if (path)
            list(closure, store, path, &names);
        vector_each(name, &names) {
            AUTO_FREE char *artifact =
                is_named(words, group, *name) ? format_string("%s:%s", group, *name) : NULL;
            if (artifact)
                want(closure, artifact);
        }
    }
}

static bool read_metadata(const struct store *store, const char *relative, struct buffer *text)
{
    const char *root = store->downloads->context->root;
    AUTO_FREE char *file = path_join(store->directory, relative);
    if (strstr(relative, "SNAPSHOT"))
        return inputs_read_resolved(root, file, MAX_METADATA_BYTES, text) == 0;
    return inputs_read_released(root, file, MAX_METADATA_BYTES, text) == 0;
}

// Returns whether it is a file of metadata.
static bool follow_file(struct closure *closure, const struct store *store, const char *directory,
                        const char *name)
{
    const char *extension = strrchr(name, '.');
    AUTO_FREE char *file = path_join(directory, name);
    AUTO_BUFFER struct buffer text = {0};
    if (!text_is_any(extension, STRINGS(".pom", ".module")) || !read_metadata(store, file, &text))
        return false;
    AUTO_JVM_NEEDS struct jvm_needs needs = {0};
    (text_equal(extension, ".pom") ? jvm_metadata_scan_pom : jvm_metadata_scan_module)(text.bytes, &needs);
    vector_each(artifact, &needs.artifacts)
        want(closure, *artifact);
    vector_each(property, &needs.properties) {
        size_t length = strcspn(*property, "=");
        strings_add_unique(intern_item(&closure->properties, &closure->values, *property, length),
                           *property + length + 1);
    }
    return true;
}

static void allow(const struct store *store, const char *relative)
{
    if (!path_is_within_any(relative, &store->whole))
        downloads_add(store->downloads, store->directory, relative);
}

// Gradle removes a .pom after a month, even one of an artifact in use, since it reads only its own record.
static void follow_descriptors(struct closure *closure, const struct store *store, const char *release)
{
    vector_each(index, &store->indexes) {
        AUTO_FREE char *directory =
            format_string("%s/" GRADLE_DESCRIPTORS "%s", *index, release + strlen(store->base));
        AUTO_STRINGS strings repositories = {0};
        list(closure, store, directory, &repositories);
        vector_each(repository, &repositories) {
            AUTO_FREE char *file = format_string("%s/%s/descriptor.bin", directory, *repository);
            AUTO_BUFFER struct buffer contents = {0};
            AUTO_JVM_NEEDS struct jvm_needs needs = {0};
            if (read_metadata(store, file, &contents))
                jvm_metadata_scan_descriptor(contents.bytes, contents.length, &needs);
            vector_each(artifact, &needs.artifacts)
                want(closure, *artifact);
        }
    }
}

// A release is GROUP/NAME/VERSION, and has each file in a directory that is named by its hash.
static void follow_gradle(struct closure *closure, const struct store *store, const char *release)
{
    AUTO_STRINGS strings hashes = {0};
    list(closure, store, release, &hashes);
    bool has_metadata = false;
    vector_each(hash, &hashes) {
        AUTO_FREE char *directory = path_join(release, *hash);
        AUTO_STRINGS strings files = {0};
        list(closure, store, directory, &files);
        vector_each(file, &files)
            has_metadata |= follow_file(closure, store, directory, *file);
    }
    if (!has_metadata)
        follow_descriptors(closure, store, release);
}

// A release that was only a .pom is left with nothing but its descriptor.
static void follow_if_removed(struct closure *closure, const struct store *store, const char *release)
{
    AUTO_FREE char *files =
        format_string("%s/" GRADLE_FILES "%s", store->directory, release + strlen(store->base));
    AUTO_FREE char *outside = path_in_root(store->downloads->context->root, files);
    if (!inputs_lstat(outside)->mode)
        follow_descriptors(closure, store, release);
}

static void visit_gradle(struct closure *closure, const struct store *store, const char *artifact)
{
    AUTO_STRINGS strings versions = {0};
    list(closure, store, artifact, &versions);
    vector_each(version, &versions) {
        AUTO_FREE char *release = path_join(artifact, *version);
        (text_equal(store->base, GRADLE_FILES) ? follow_gradle : follow_if_removed)(closure, store, release);
    }
    if (versions.count)
        allow(store, artifact);
}

// The name alone does not tell: maven/plugins/maven-plugins is another artifact's directory.
static bool is_file(const struct store *store, const char *directory, const char *name)
{
    if (text_is_any(strrchr(name, '.'), STRINGS(".pom", ".jar")))
        return true;
    AUTO_FREE char *path = format_string("%s/%s/%s", store->directory, directory, name);
    AUTO_FREE char *outside = path_in_root(store->downloads->context->root, path);
    return S_ISREG(inputs_lstat(outside)->mode);
}

// Whether NAME/VERSION has a file NAME-VERSION*. A snapshot's may have a time in place of that word.
static bool is_release(const struct store *store, const char *directory, const strings *files)
{
    AUTO_FREE char *artifact = path_parent(directory);
    const char *version = path_name(directory), *snapshot = strstr(version, "SNAPSHOT");
    int length = (int)(snapshot ? (size_t)(snapshot - version) : strlen(version));
    AUTO_FREE char *start = format_string("%s-%.*s", path_name(artifact), length, version);
    vector_each(file, files)
        if (text_starts_with(*file, start) && is_file(store, directory, *file))
            return true;
    return false;
}

// Maven's directory for the artifact a.b:c is also that of the group a.b.c. Follows the artifact's versions,
// and sorts the entries into its own and the group's. Returns whether there is a version.
static bool follow_maven(struct closure *closure, const struct store *store, const char *artifact,
                         strings *own, strings *others)
{
    AUTO_STRINGS strings names = {0};
    list(closure, store, artifact, &names);
    bool has_version = false;
    vector_each(entry, &names) {
        AUTO_FREE char *path = path_join(artifact, *entry);
        AUTO_STRINGS strings files = {0};
        if (!text_starts_with(*entry, "maven-metadata"))
            list(closure, store, path, &files);
        bool is_version = is_release(store, path, &files);
        vector_each(file, &files)
            if (is_version)
                follow_file(closure, store, path, *file);
        has_version |= is_version;
        strings_add(is_version || !files.count ? own : others, path);
    }
    return has_version;
}

static void visit_maven(struct closure *closure, const struct store *store, const char *artifact)
{
    AUTO_STRINGS strings own = {0};
    AUTO_STRINGS strings others = {0};
    if (!follow_maven(closure, store, artifact, &own, &others))
        return;
    if (!others.count) {
        allow(store, artifact);
        return;
    }
    vector_each(path, &own)
        allow(store, *path);
}

static void visit(struct closure *closure, const char *artifact)
{
    AUTO_FREE char *group = copy_string(artifact);
    char *name = strchr(group, ':');
    if (!name)
        return;
    *name++ = '\0';
    vector_each(store, &closure->stores) {
        AUTO_FREE char *directory = is_one_name(name) ? group_path(store, group) : NULL;
        AUTO_FREE char *path = directory ? path_join(directory, name) : NULL;
        if (path && !path_is_within_any(path, &store->whole))
            (store->is_gradle ? visit_gradle : visit_maven)(closure, store, path);
    }
}

static void follow_maven_group(struct closure *closure, const struct store *store, const char *group)
{
    AUTO_STRINGS strings own = {0};
    AUTO_STRINGS strings directories = {0};
    strings_add(&directories, group);
    for (size_t index = 0; index < directories.count; index++)
        follow_maven(closure, store, directories.items[index], &own, &directories);
}

static void follow_gradle_group(struct closure *closure, const struct store *store, const char *group)
{
    AUTO_STRINGS strings names = {0};
    list(closure, store, group, &names);
    vector_each(name, &names) {
        AUTO_FREE char *artifact = path_join(group, *name);
        visit_gradle(closure, store, artifact);
    }
}

static void take_whole_group(struct closure *closure, struct store *store, const char *group)
{
    AUTO_FREE char *path = group_path(store, group);
    if (!path || path_is_within_any(path, &store->whole))
        return;
    allow(store, path);
    strings_add(&store->whole, path);
    (store->is_gradle ? follow_gradle_group : follow_maven_group)(closure, store, path);
}

// Each with the groups beneath it.
static void take_own_groups(struct closure *closure, struct store *store)
{
    json_each(group, json_member(store->downloads->entry->value, "groups")) {
        AUTO_FREE char *beneath = format_string("%s.", group->valuestring);
        take_whole_group(closure, store, group->valuestring);
        vector_each(other, &store->top)
            if (store->is_gradle && text_starts_with(*other, beneath))
                take_whole_group(closure, store, *other);
    }
}

// Gradle finds nothing without its indexes, which cannot be split.
static void allow_indexes(struct closure *closure, const struct store *store)
{
    vector_each(index, &store->indexes) {
        AUTO_STRINGS strings names = {0};
        list(closure, store, *index, &names);
        vector_each(name, &names) {
            AUTO_FREE char *path = path_join(*index, *name);
            if (!text_equal(*name, GRADLE_DESCRIPTORS))
                allow(store, path);
        }
    }
}

// Tries each value that any .pom gives to the first property in the name.
static void want_expansions(struct closure *closure, const char *artifact)
{
    const char *reference = strstr(artifact, "${");
    if (!reference)
        return;
    AUTO_FREE char *name = must(strndup(reference + 2, strcspn(reference + 2, "}")));
    uint32_t number;
    if (!intern_find(&closure->properties, name, strlen(name), &number))
        return;
    vector_each(value, &closure->values.items[number]) {
        AUTO_FREE char *expanded = jvm_metadata_substitute(artifact, name, *value);
        if (expanded)
            want(closure, expanded);
    }
}

static void visit_all(struct closure *closure)
{
    for (uint32_t visited = 0; visited < intern_count(&closure->artifacts);) {
        while (visited < intern_count(&closure->artifacts))
            visit(closure, intern_get(&closure->artifacts, visited++, NULL));
        for (uint32_t number = 0; number < intern_count(&closure->artifacts); number++) {
            AUTO_FREE char *artifact = copy_string(intern_get(&closure->artifacts, number, NULL));
            want_expansions(closure, artifact);
        }
    }
}

static void add_store(struct closure *closure, struct store store)
{
    list(closure, &store, store.is_gradle ? store.base : "", &store.top);
    vector_sort(&store.top, text_compare_items);
    vector_push(&closure->stores, store);
}

// Descriptors are laid out as the files are.
static void add_gradle_stores(struct closure *closure, struct downloads *gradle, const char *directory)
{
    struct store files = {gradle, directory, true, copy_string(GRADLE_FILES)};
    AUTO_STRINGS strings names = {0};
    list(closure, &files, "", &names);
    vector_each(name, &names) {
        if (!text_starts_with(*name, "metadata-"))
            continue;
        struct store descriptors = {gradle, directory, true, path_join(*name, GRADLE_DESCRIPTORS)};
        strings_add(&descriptors.indexes, *name);
        strings_add(&files.indexes, *name);
        add_store(closure, descriptors);
    }
    add_store(closure, files);
}

// Returns whether there was one to read.
static bool read_build_files(struct downloads *downloads, struct intern *words)
{
    bool has_read = false;
    vector_each(file, &downloads->files) {
        AUTO_BUFFER struct buffer text = {0};
        if (!downloads_read(downloads, *file, &text))
            continue;
        take_words(text.bytes, words);
        has_read = true;
    }
    return has_read;
}

static void closure_free(struct closure *closure)
{
    vector_each(store, &closure->stores) {
        free(store->base);
        strings_free(&store->top);
        strings_free(&store->indexes);
        strings_free(&store->whole);
    }
    vector_each(values, &closure->values)
        strings_free(values);
    free(closure->stores.items);
    free(closure->values.items);
    intern_free(&closure->artifacts);
    intern_free(&closure->properties);
}

void downloads_find_jvm(struct downloads *maven, struct downloads *gradle)
{
    CLEANUP(closure_free) struct closure closure = {0};
    AUTO_INTERN struct intern words = {0};
    for (size_t index = 0; maven && index < maven->directories.count; index++)
        add_store(&closure, (struct store){maven, maven->directories.items[index]});
    for (size_t index = 0; gradle && index < gradle->directories.count; index++)
        add_gradle_stores(&closure, gradle, gradle->directories.items[index]);
    if (maven && closure.stores.count)
        read_build_files(maven, &words);
    bool uses_gradle = gradle && closure.stores.count && read_build_files(gradle, &words);
    vector_each(store, &closure.stores) {
        if (uses_gradle && store->is_gradle && text_equal(store->base, GRADLE_FILES))
            allow_indexes(&closure, store);
        want_named(&closure, store, &words);
        if (store->downloads->files.count)
            take_own_groups(&closure, store);
    }
    visit_all(&closure);
    vector_each(store, &closure.stores)
        store->downloads->is_cut |= intern_count(&words) >= MAX_WORDS || closure.listings > MAX_LISTINGS ||
                                    intern_count(&closure.artifacts) >= MAX_ARTIFACTS;
}
