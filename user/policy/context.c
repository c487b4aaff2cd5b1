#include "policy/context.h"

#include <sodium.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

cJSON *context_to_json(const struct context *context)
{
    cJSON *json = json_object();
    json_set_string(json, "workspace", context->workspace);
    json_set_string(json, "home", context->home);
    json_set_string(json, "searchPath", context->search_path);
    json_set_string(json, "launched", context->launched);
    json_set_string(json, "launchedFile", context->launched_file);
    json_set_string(json, "client", context->client);
    json_set_count(json, "seed", context->seed);
    json_set_bool(json, "dryRun", context->is_dry_run);
    json_set_bool(json, "probe", context->is_probe);
    json_set_bool(json, "audits", context->audits);
    json_set_bool(json, "workspaceIsFixed", context->workspace_is_fixed);
    json_set_bool(json, "scratchIsFresh", context->scratch_is_fresh);
    if (context->uses_saved)
        json_set_bool(json, "usesSaved", true);
    if (json_first(context->grants))
        json_set(json, "grants", json_copy(context->grants));
    json_set_strings(json, "scratch", context->scratch.items, context->scratch.count);
    json_set_strings(json, "kept", context->kept.items, context->kept.count);
    json_set_strings(json, "sealed", context->sealed.items, context->sealed.count);
    if (context->variables.count)
        json_set_strings(json, "variables", context->variables.items, context->variables.count);
    if (context->repositories.count)
        json_set_strings(json, "repositories", context->repositories.items, context->repositories.count);
    if (context->discovered.count)
        json_set_strings(json, "discovered", context->discovered.items, context->discovered.count);
    json_set_strings(json, "agents", context->agents.items, context->agents.count);
    if (context->local_networks.count)
        json_set_strings(json, "localNetworks", context->local_networks.items, context->local_networks.count);
    if (!context->is_dry_run)
        return json;
    json_set_bool(json, "liveNetwork", context->has_live_network);
    cJSON *overlaid = json_set_array(json, "overlaid");
    vector_each(place, &context->overlaid) {
        cJSON *item = json_append(overlaid, json_object());
        json_set_string(item, "path", place->literal);
        json_set_string(item, "wildcards", place->wildcards);
    }
    return json;
}

int context_from_json(const cJSON *json, struct context *context)
{
    *context = (struct context){
        .workspace = json_raw_string(json, "workspace"),
        .home = json_raw_string(json, "home"),
        .search_path = json_raw_string(json, "searchPath"),
        .launched = json_raw_string(json, "launched"),
        .launched_file = json_raw_string(json, "launchedFile"),
        .client = json_raw_string(json, "client"),
        .seed = (uint32_t)json_count(json, "seed", 0),
        .is_dry_run = json_is_true(json, "dryRun"),
        .is_probe = json_is_true(json, "probe"),
        .has_live_network = json_is_true(json, "liveNetwork"),
        .audits = json_is_true(json, "audits"),
        .workspace_is_fixed = json_is_true(json, "workspaceIsFixed"),
        .scratch_is_fresh = json_is_true(json, "scratchIsFresh"),
        .uses_saved = json_is_true(json, "usesSaved"),
    };
    if (cJSON_IsArray(json_member(json, "grants")))
        context->grants = json_copy(json_member(json, "grants"));
    json_raw_strings(json, "scratch", &context->scratch);
    json_raw_strings(json, "kept", &context->kept);
    json_raw_strings(json, "sealed", &context->sealed);
    json_raw_strings(json, "variables", &context->variables);
    json_raw_strings(json, "repositories", &context->repositories);
    json_raw_strings(json, "discovered", &context->discovered);
    json_raw_strings(json, "agents", &context->agents);
    json_raw_strings(json, "localNetworks", &context->local_networks);
    json_each(item, json_member(json, "overlaid"))
        if (json_string(item, "path", NULL) && json_string(item, "wildcards", NULL))
            vector_push(&context->overlaid,
                        {json_raw_string(item, "path"), json_raw_string(item, "wildcards")});
    if (!context->workspace || *context->workspace != '/' || !context->search_path ||
        !context->launched != !context->launched_file)
        return fail(EINVAL, "the sandbox's record does not say where its workspace and programs are");
    return 0;
}

char *context_scratch_entry(const struct context *context, const char *path)
{
    vector_each(directory, &context->scratch) {
        size_t length = strlen(*directory);
        if (path_is_within(path, *directory) && path[length])
            return must(strndup(path, length + 1 + strcspn(path + length + 1, "/")));
    }
    return NULL;
}

bool context_hides(const struct context *context, const char *path)
{
    AUTO_FREE char *entry = context_scratch_entry(context, path);
    vector_each(kept, &context->kept)
        if (entry && path_is_within(*kept, entry))
            return false;
    return entry || strings_contain(&context->scratch, path);
}

char *context_cache_name(const struct context *context)
{
    unsigned char hash[crypto_generichash_BYTES_MIN];
    char name[2 * sizeof hash + 1];
    crypto_generichash(hash, sizeof hash, (const unsigned char *)context->workspace,
                       strlen(context->workspace), NULL, 0);
    return copy_string(sodium_bin2hex(name, sizeof name, hash, sizeof hash));
}

bool context_has_only_mocks(const struct context *context)
{
    return context->is_dry_run && !context->has_live_network;
}

bool context_overlays(const struct context *context, const char *literal, const char *wildcards)
{
    vector_each(place, &context->overlaid)
        if (*place->wildcards ? text_equal(literal, place->literal) && text_equal(wildcards, place->wildcards)
                              : path_is_within(literal, place->literal))
            return true;
    return false;
}

void context_free(struct context *context)
{
    vector_each(place, &context->overlaid)
        pattern_free(place);
    free(context->overlaid.items);
    free(context->root);
    free(context->workspace);
    free(context->home);
    free(context->search_path);
    free(context->launched);
    free(context->client);
    free(context->launched_file);
    strings_free(&context->scratch);
    strings_free(&context->kept);
    strings_free(&context->sealed);
    strings_free(&context->local_networks);
    strings_free(&context->variables);
    strings_free(&context->discovered);
    strings_free(&context->agents);
    strings_free(&context->repositories);
    json_free(&context->grants);
    *context = (struct context){0};
}
