#include "policy/downloads.h"

#include <ctype.h>
#include <errno.h>

#include "base/files.h"
#include "base/text.h"
#include "policy/facts.h"
#include "policy/inputs.h"
#include "policy/repository.h"

static const struct {
    const char *name;
    void (*find)(struct downloads *downloads);
} locked_tools[] = {{"cargo", downloads_find_cargo},
                    {"go", downloads_find_go},
                    {"yarn", downloads_find_yarn},
                    {"poetry", downloads_find_poetry}};

bool downloads_tool_exists(const char *name)
{
    for (size_t index = 0; index < ARRAY_LENGTH(locked_tools); index++)
        if (text_equal(name, locked_tools[index].name))
            return true;
    return text_is_any(name, STRINGS("maven", "gradle"));
}

bool downloads_name_is_plain(const char *name, size_t length)
{
    for (size_t index = 0; index < length; index++)
        if (!isalnum((unsigned char)name[index]) && !strchr("-_.+~/", name[index]))
            return false;
    return length && length <= MAX_PACKAGE_NAME_BYTES && isalnum((unsigned char)*name) &&
           !memmem(name, length, "..", 2);
}

bool downloads_profile_allows(const struct downloads *downloads, const char *path)
{
    vector_each(entry, &downloads->profile->lists[LIST_READ]) {
        AUTO_PATTERN struct pattern pattern =
            pattern_split(entry->text, PATTERN_ALLOWING, downloads->context);
        if (pattern.literal && search_covers(pattern.literal, pattern.wildcards, path))
            return true;
    }
    return false;
}

bool downloads_read(struct downloads *downloads, const char *file, struct buffer *text)
{
    int result = inputs_read_resolved(downloads->context->root, file, MAX_PROJECT_FILE_BYTES, text);
    downloads->is_cut |= result == -EFBIG;
    return result == 0;
}

void downloads_list_directory(const struct downloads *downloads, const char *directory, strings *names)
{
    AUTO_FREE char *outside = path_in_root(downloads->context->root, directory);
    inputs_list(outside, names);
}

void downloads_add(struct downloads *downloads, const char *directory, const char *relative)
{
    if (downloads->found.count >= MAX_DOWNLOADS && downloads->is_cut)
        return;
    AUTO_FREE char *path = path_join(directory, relative);
    AUTO_FREE char *outside = path_in_root(downloads->context->root, path);
    for (char *end = outside + strlen(outside) - strlen(relative); *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *part = must(strndup(outside, (size_t)(end - outside)));
        mode_t mode = inputs_lstat(part)->mode;
        if (!mode || S_ISLNK(mode))
            return;
    }
    if (downloads->found.count < MAX_DOWNLOADS)
        strings_keep(&downloads->found, TAKE(path));
    else
        downloads->is_cut = true;
}

// Unresolved. The user's variables never widen a ceiling.
static void list_places(const struct compiler *compiler, const struct entry *entry, strings *places)
{
    json_each(place, json_member(entry->value, "from")) {
        AUTO_PATTERN struct pattern usual =
            pattern_split(place->valuestring, PATTERN_PLAIN, compiler->context);
        if (usual.literal)
            strings_add(places, usual.literal);
        if (usual.literal && !compiler->input->is_ceiling)
            compile_relocate(compiler, usual.literal, places);
    }
}

static void find_directories(const struct compiler *compiler, struct downloads *downloads)
{
    AUTO_STRINGS strings places = {0};
    list_places(compiler, downloads->entry, &places);
    vector_each(place, &places) {
        AUTO_FREE char *directory = resolve_path(&compiler->for_allows, *place);
        if (S_ISDIR(resolve_mode(&compiler->for_allows, directory)))
            strings_add_unique(&downloads->directories, directory);
    }
}

static void find_files(const struct compiler *compiler, struct downloads *downloads)
{
    CLEANUP(name_globs_free) name_globs names = {0};
    json_each(name, json_member(downloads->entry->value, "for"))
        name_globs_add(&names, name->valuestring);
    vector_each(file, &compiler->links.candidates)
        if (name_globs_match(&names, path_name(*file)) &&
            path_is_within(*file, repository_top(compiler->context)))
            strings_add(&downloads->files, *file);
}

static struct downloads *of_tool(const downloads_list *all, const char *name)
{
    vector_each(downloads, all)
        if (text_equal(downloads->entry->text, name))
            return downloads;
    return NULL;
}

// A repository with no project of a tool's has none of that tool's directories looked at.
static void search(const struct compiler *compiler, downloads_list *all)
{
    vector_each(downloads, all) {
        find_files(compiler, downloads);
        if (downloads->files.count)
            find_directories(compiler, downloads);
    }
    for (size_t index = 0; index < ARRAY_LENGTH(locked_tools); index++) {
        struct downloads *downloads = of_tool(all, locked_tools[index].name);
        if (downloads && downloads->directories.count)
            locked_tools[index].find(downloads);
    }
    struct downloads *maven = of_tool(all, "maven"), *gradle = of_tool(all, "gradle");
    if (maven && gradle && gradle->files.count)
        find_directories(compiler, maven);
    downloads_find_jvm(maven, gradle);
}

// What the log keeps its results under. Returns a string to free.
static char *search_name(const struct downloads *downloads)
{
    return format_string("for %s", downloads->entry->text);
}

static void allow(struct compiler *compiler, const struct entry *entry, const strings *paths)
{
    if (!paths->count)
        return;
    uint16_t mark = compiler_add_rule(compiler, entry);
    vector_each(path, paths)
        compile_allow(compiler, *path, "", SLOT(READ), mark);
    AUTO_STRINGS strings places = {0};
    list_places(compiler, entry, &places);
    vector_each(place, &places)
        links_note_grant(compiler, *place);
}

// A ceiling only bounds.
static void allow_whole(struct compiler *compiler, const struct entry *entry)
{
    AUTO_STRINGS strings places = {0};
    AUTO_STRINGS strings directories = {0};
    list_places(compiler, entry, &places);
    vector_each(place, &places)
        strings_keep(&directories, resolve_path(&compiler->for_allows, *place));
    allow(compiler, entry, &directories);
}

static void downloads_list_free(downloads_list *all)
{
    vector_each(downloads, all) {
        strings_free(&downloads->directories);
        strings_free(&downloads->files);
        strings_free(&downloads->found);
    }
    free(all->items);
}

void downloads_compile(struct compiler *compiler, const struct policy *profile)
{
    CLEANUP(downloads_list_free) downloads_list all = {0};
    vector_each(entry, &profile->lists[LIST_DOWNLOADS])
        if (compiler->input->is_ceiling)
            allow_whole(compiler, entry);
        else
            vector_push(&all, {compiler->context, profile, entry});
    if (!all.count)
        return;
    links_search_places(compiler);
    bool is_recalled = false;
    vector_each(downloads, &all) {
        AUTO_FREE char *name = search_name(downloads);
        is_recalled = facts_recall_found(name, &downloads->found);
    }
    if (!is_recalled)
        search(compiler, &all);
    vector_each(downloads, &all) {
        AUTO_FREE char *name = search_name(downloads);
        // So that a replay, which recalls them in another order, builds the same tables.
        paths_sort(&downloads->found);
        vector_each(path, &downloads->found)
            facts_note_found(name, *path);
        allow(compiler, downloads->entry, &downloads->found);
        strings_add_copies(&compiler->output->downloads, &downloads->found);
        if (downloads->is_cut)
            strings_add_unique(&compiler->output->cut_downloads, downloads->entry->text);
    }
}
