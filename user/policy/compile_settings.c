// Finds the tools' settings files. No sandbox can change the user's, and one that holds a credential is
// blocked. The launcher gets a list of them all, to put copies in the place of those that cannot be read.
#include <errno.h>

#include "base/files.h"
#include "base/text.h"
#include "policy/compiler.h"
#include "policy/facts.h"
#include "policy/inputs.h"
#include "policy/settings.h"

#define MAX_INCLUDES 64

// What reading one file has shown.
struct contents {
    bool has_credential;
    strings includes, paths;
};

static void contents_free(struct contents *contents)
{
    strings_free(&contents->includes);
    strings_free(&contents->paths);
}

// A value may be a list. A path that depends on where the tool runs is left out.
static void take_paths(const char *value, const char *home, strings *paths)
{
    AUTO_FREE char *list = copy_string(value);
    for (char *rest = list, *path; (path = strsep(&rest, ",\n"));) {
        path += strspn(path, " \t");
        if (text_starts_with(path, "~/") && home)
            strings_keep(paths, path_join(home, path + strlen("~/")));
        else if (*path == '/')
            strings_add(paths, path);
    }
}

static void read_contents(const struct compiler *compiler, const cJSON *tool, const char *path,
                          const char *file, struct contents *contents)
{
    const struct context *context = compiler->context;
    AUTO_BUFFER struct buffer text = {0};
    AUTO_SETTINGS_COPY struct settings_copy copy = {0};
    int result = inputs_read_resolved(context->root, file, MAX_SETTINGS_BYTES, &text);
    settings_copy(tool, &text, &copy);
    contents->has_credential = copy.has_credential || result == -EFBIG;
    AUTO_FREE char *directory = path_parent(path);
    vector_each(setting, &copy.kept) {
        if (strlen(setting->value) >= PK_TEXT_BYTES)
            continue;
        if (settings_key_is_in(setting->key, json_member(tool, "paths")))
            take_paths(setting->value, context->home, &contents->paths);
        if (!settings_key_is_in(setting->key, json_member(tool, "includes")))
            continue;
        if (strchr("/~", *setting->value))
            take_paths(setting->value, context->home, &contents->includes);
        else
            strings_keep(&contents->includes, path_join(directory, setting->value));
    }
}

// A replay and a guest of `run --vm` cannot read the file, so what it showed is kept among the facts.
static void learn_contents(const struct compiler *compiler, const cJSON *tool, const char *path,
                           const char *file, struct contents *contents)
{
    AUTO_FREE char *includes = format_string("included by %s", file);
    AUTO_FREE char *paths = format_string("named by %s", file);
    AUTO_STRINGS strings secrets = {0};
    if (facts_recall_found(tool->string, &secrets)) {
        contents->has_credential = strings_contain(&secrets, file);
        facts_recall_found(includes, &contents->includes);
        facts_recall_found(paths, &contents->paths);
    } else {
        read_contents(compiler, tool, path, file, contents);
    }
    if (contents->has_credential)
        facts_note_found(tool->string, file);
    vector_each(each, &contents->includes)
        facts_note_found(includes, *each);
    vector_each(each, &contents->paths)
        facts_note_found(paths, *each);
}

// Whether the policy lifts the block on changing it.
static bool is_opened(const struct compiler *compiler, const char *file)
{
    vector_each(opening, &compiler->links.openings)
        if ((opening->slots & SLOT(BASE_DENY_WRITE)) && path_is_within(file, opening->path) &&
            !text_equal(opening->path, compiler->context->workspace))
            return true;
    return false;
}

// Whether the file is a secret in its own right, and not just as the settings that are usually at `usual`.
// A link to it must not yield a copy.
static bool is_other_secret(const struct compiler *compiler, const char *usual, const char *file)
{
    vector_each(block, &compiler->links.blocks) {
        if (!(block->slots & (SLOT(BASE_DENY_READ) | SLOT(SECRET_FILE))) ||
            (block->mark & PK_MARK_EXCEPTION) || !search_covers(block->directory, block->wildcards, file))
            continue;
        const struct entry *entry = compiled_entry(compiler->output, PK_MARK_RULE(block->mark));
        if (cJSON_IsObject(entry->value))
            continue; // Another name for a tool's settings.
        AUTO_PATTERN struct pattern named = pattern_split(entry->text, PATTERN_BLOCKING, compiler->context);
        if (!usual || !named.literal || *named.wildcards || !path_is_within(usual, named.literal))
            return true;
    }
    return false;
}

static cJSON *list_file(struct compiler *compiler, const cJSON *tool, const char *path)
{
    struct compiled *output = compiler->output;
    if (!output->settings)
        output->settings = json_array();
    cJSON *listed = json_append(output->settings, json_object());
    json_set_string(listed, "path", path);
    json_set_string(listed, "tool", tool->string);
    json_copy_members(listed, tool, STRINGS("format", "omit", "secrets", "public", "expandsVariables"));
    return listed;
}

static const struct entry *find_relocation(const profiles *all, const char *variable)
{
    vector_each(profile, all)
        vector_each(entry, &profile->policy.lists[LIST_RELOCATIONS])
            if (text_equal(entry->text, variable))
                return entry;
    return NULL;
}

// Where a profile moves the directory of `usual` into the cache, the tool looks for it there.
// Returns a path within the cache to free, or NULL.
static char *find_in_cache(const struct compiler *compiler, const char *usual)
{
    const profiles *all = compiler->input->profiles;
    vector_each(profile, all)
        vector_each(cache, &profile->policy.lists[LIST_CACHES]) {
            const struct entry *moved = profile->is_picked ? find_relocation(all, cache->text) : NULL;
            if (!moved)
                continue;
            AUTO_PATTERN struct pattern place =
                pattern_split(moved->value->valuestring, PATTERN_PLAIN, compiler->context);
            if (place.literal && path_is_within(usual, place.literal))
                return format_string("%s%s", cache->value->valuestring, usual + strlen(place.literal));
        }
    return NULL;
}

static void describe_use(const struct compiler *compiler, const cJSON *tool, const char *usual,
                         const char *path, cJSON *listed)
{
    json_set_bool(listed, "isInUse", true);
    AUTO_FREE char *in_cache = usual ? find_in_cache(compiler, usual) : NULL;
    json_set_string(listed, "inCache", in_cache);
    // Cargo would add up the lists in a file that it found twice.
    if (in_cache && json_is_true(tool, "isFoundFromBelow") && text_equal(path, usual))
        json_set_bool(listed, "isFoundAnyway",
                      path_is_within(compiler->context->workspace, compiler->context->home));
}

// `usual` is where the file is unless a variable moves it, and NULL for one that another includes.
static void add_file(struct compiler *compiler, const struct marked_entry *marked, const char *usual,
                     const char *path, bool is_in_use, strings *includes)
{
    const cJSON *tool = marked->entry->value;
    AUTO_FREE char *file = resolve_path(&compiler->for_allows, path);
    AUTO_FREE char *target = resolve_path(&compiler->for_blocks, path);
    mode_t mode = resolve_mode(&compiler->for_blocks, target);
    if (mode && !S_ISREG(mode))
        return;
    bool is_sound = mode && text_equal(file, target) &&
                    !((!usual || !text_equal(file, path)) && is_other_secret(compiler, usual, file));
    CLEANUP(contents_free) struct contents contents = {0};
    if (mode)
        learn_contents(compiler, tool, path, target, &contents);
    // Where a block names the place, so does the entry that opens it.
    if (!links_is_named(compiler, target, SLOT(BASE_DENY_READ))) {
        const struct pattern pattern = {(char *)path, ""};
        compile_block(compiler, &pattern, SLOT(BASE_DENY_WRITE), marked->mark);
        if (contents.has_credential)
            compile_block(compiler, &pattern, SLOT(SECRET_FILE) | SLOT(SECRET_FILE_WRITE), marked->mark);
    }
    if (!mode)
        return;
    cJSON *listed = list_file(compiler, tool, is_sound ? file : path);
    if (!is_sound) {
        json_set_bool(listed, "isMisplaced", true);
        return;
    }
    compile_keep_visible(compiler, file);
    if (is_in_use)
        describe_use(compiler, tool, usual, path, listed);
    if (is_opened(compiler, file)) {
        json_set_bool(listed, "isOpened", true);
        return;
    }
    vector_each(included, &contents.includes)
        strings_add_unique(includes, *included);
    vector_each(named, &contents.paths)
        compile_named_path(compiler, marked->entry, *named, true);
}

static void add_user_files(struct compiler *compiler, const struct marked_entry *tool)
{
    AUTO_STRINGS strings includes = {0}; // Grows as they are read.
    json_each(name, json_member(tool->entry->value, "files")) {
        AUTO_PATTERN struct pattern usual =
            pattern_split(name->valuestring, PATTERN_PLAIN, compiler->context);
        if (!usual.literal)
            continue;
        AUTO_STRINGS strings moved = {0};
        compile_relocate(compiler, usual.literal, &moved);
        add_file(compiler, tool, usual.literal, usual.literal, !moved.count, &includes);
        vector_each(path, &moved)
            add_file(compiler, tool, usual.literal, *path, true, &includes);
    }
    for (size_t index = 0; index < includes.count && index < MAX_INCLUDES; index++)
        add_file(compiler, tool, NULL, includes.items[index], true, &includes);
}

static void add_project_files(struct compiler *compiler, const cJSON *tool, const strings *found,
                              const strings *own)
{
    json_each(name, json_member(tool, "projectFiles"))
        vector_each(path, found)
            if (text_equal(path_name(*path), name->valuestring) && !strings_contain(own, *path))
                json_set_bool(list_file(compiler, tool, *path), "isOfProject", true);
}

void compile_settings(struct compiler *compiler)
{
    struct links *links = &compiler->links;
    vector_each(tool, &links->tools)
        add_user_files(compiler, tool);
    // The search finds the user's own too, where their home is open.
    AUTO_STRINGS strings own = {0};
    json_each(listed, compiler->output->settings)
        strings_keep(&own, json_raw_string(listed, "path"));
    vector_each(tool, &links->tools) {
        links_search_places(compiler);
        add_project_files(compiler, tool->entry->value, &links->candidates, &own);
        add_project_files(compiler, tool->entry->value, &links->found, &own);
    }
}
