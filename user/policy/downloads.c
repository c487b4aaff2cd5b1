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
    if (result < 0 || vouched_has_file(downloads->vouched, file, text))
        return result == 0;
    strings_add(&downloads->unvouched, file);
    return !downloads->reads_only_vouched;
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
        strings_free(&downloads->unvouched);
        strings_free(&downloads->found);
    }
    free(all->items);
}

static bool has_new_package(const downloads_list *all)
{
    vector_each(downloads, all)
        vector_each(path, &downloads->found)
            if (!vouched_has_package(downloads->vouched, *path))
                return true;
    return false;
}

static void vouch_for_found(const downloads_list *all)
{
    vector_each(downloads, all)
        vector_each(path, &downloads->found)
            vouched_add_package(downloads->vouched, *path);
}

static void withhold_new_packages(struct downloads *downloads, strings *withheld)
{
    AUTO_STRINGS strings found = downloads->found;
    downloads->found = (strings){0};
    vector_each(path, &found)
        strings_add(vouched_has_package(downloads->vouched, *path) ? &downloads->found : withheld, *path);
}

// Of what was found, leaves what the repository had before and what the user's own files lead to.
static void keep_vouched(const struct compiler *compiler, downloads_list *all)
{
    AUTO_STRINGS strings unvouched = {0};
    vector_each(downloads, all)
        strings_add_copies(&unvouched, &downloads->unvouched);
    if (!unvouched.count)
        vouch_for_found(all);
    if (!unvouched.count || !has_new_package(all))
        return;
    CLEANUP(downloads_list_free) downloads_list narrower = {0};
    vector_each(downloads, all)
        vector_push(&narrower, {downloads->context, downloads->profile, downloads->entry, downloads->vouched,
                                .reads_only_vouched = true});
    search(compiler, &narrower);
    vouch_for_found(&narrower);
    struct compiled *output = compiler->output;
    size_t before = output->withheld.count;
    vector_each(downloads, all)
        withhold_new_packages(downloads, &output->withheld);
    if (output->withheld.count > before)
        strings_add_copies(&output->unvouched, &unvouched);
}

static void compile_profile(struct compiler *compiler, const struct policy *profile, struct vouched *vouched)
{
    CLEANUP(downloads_list_free) downloads_list all = {0};
    vector_each(entry, &profile->lists[LIST_DOWNLOADS])
        vector_push(&all, {compiler->context, profile, entry, vouched});
    bool is_recalled = false;
    vector_each(downloads, &all) {
        AUTO_FREE char *name = search_name(downloads);
        is_recalled = facts_recall_found(name, &downloads->found);
    }
    if (!is_recalled) {
        search(compiler, &all);
        keep_vouched(compiler, &all);
    }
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

// Those of every tool, picked or not, and in every place that was searched. Once this sandbox has run, their
// times no longer show that they are the user's.
static void list_lock_files(const struct compiler *compiler, strings *files)
{
    CLEANUP(name_globs_free) name_globs names = {0};
    vector_each(profile, compiler->input->profiles)
        vector_each(entry, &profile->policy.lists[LIST_DOWNLOADS])
            json_each(name, json_member(entry->value, "for"))
                if (!text_equal(entry->text, "poetry"))
                    name_globs_add(&names, name->valuestring);
    vector_each(file, &compiler->links.candidates)
        if (name_globs_match(&names, path_name(*file)))
            strings_add(files, *file);
}

void downloads_compile(struct compiler *compiler)
{
    const struct compile_input *input = compiler->input;
    AUTO_VECTOR VECTOR(const struct policy *) picked = { 0 };
    vector_each(profile, input->profiles)
        if (profile->is_picked && profile->policy.lists[LIST_DOWNLOADS].count)
            vector_push(&picked, &profile->policy);
    if (input->is_ceiling) {
        vector_each(profile, &picked)
            vector_each(entry, &(*profile)->lists[LIST_DOWNLOADS])
                allow_whole(compiler, entry);
        return;
    }
    // The baseline has them searched in any case.
    if (picked.count || !input->policy->switches[SWITCH_NO_BASELINE])
        links_search_places(compiler);
    AUTO_STRINGS strings files = {0};
    list_lock_files(compiler, &files);
    AUTO_VOUCHED struct vouched vouched = {compiler->context, input->user};
    if (files.count)
        vouched_load(&vouched, &files, MAX_PROJECT_FILE_BYTES);
    vector_each(profile, &picked)
        compile_profile(compiler, *profile, &vouched);
    struct compiled *output = compiler->output;
    output->has_lock_files = files.count;
    output->lacks_provenance = !vouched.is_kept;
    output->doubts_times = vouched.doubts_times;
    if (files.count)
        vouched_save(&vouched, output->withheld.count);
}
