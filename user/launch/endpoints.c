// The destinations that an agent's keys and its own settings call for.
#include <fnmatch.h>

#include "base/files.h"
#include "base/text.h"
#include "launch/launch.h"
#include "policy/discovered.h"
#include "policy/search.h"
#include "policy/settings.h"
#include "policy/source.h"

// Returns a string to free.
static char *point_to(const char *parent, const char *name)
{
    struct buffer pointer = {0};
    buffer_format(&pointer, "%s%s", parent, *parent ? "/" : "");
    for (const char *at = name; *at; at++)
        buffer_add_string(&pointer, *at == '~' ? "~0" : *at == '/' ? "~1" : (char[]){*at, '\0'});
    return buffer_take(&pointer);
}

// Unlike a copy's scanner, this keeps the names of credentials. It leaves out all at and beneath a harmless
// setting, where a sandbox may have saved anything. cJSON has bounded the depth.
// NOLINTNEXTLINE(misc-no-recursion)
static void flatten(const entries *harmless, const cJSON *value, const char *key, const char *pointer,
                    struct settings_copy *settings)
{
    vector_each(entry, harmless)
        if (*pointer && fnmatch(entry->text, pointer, FNM_PATHNAME) == 0)
            return;
    if (cJSON_IsString(value))
        vector_push(&settings->kept, {copy_string(key), copy_string(value->valuestring)});
    json_each(member, value) {
        AUTO_FREE char *inner = member->string ? settings_join(key, member->string) : copy_string(key);
        AUTO_FREE char *deeper = member->string ? point_to(pointer, member->string) : copy_string(pointer);
        flatten(harmless, member, inner, deeper, settings);
    }
}

static void read_file(const struct policy *profile, const char *path, struct settings_copy *settings)
{
    AUTO_BUFFER struct buffer text = {0};
    if (search_read(NULL, path, MAX_SETTINGS_BYTES, &text) < 0)
        return;
    bool is_toml = text_matches_any(path, STRINGS("*.toml"), 0);
    AUTO_JSON cJSON *document = NULL;
    if (!is_toml && !text_matches_any(path, STRINGS("*.yml", "*.yaml"), 0)) {
        if (source_parse(path, buffer_text(&text), text.length, &document) == 0)
            flatten(&profile->lists[LIST_HARMLESS_STATE], document, "", "", settings);
        return;
    }
    AUTO_JSON cJSON *tool = json_object();
    json_set_string(tool, "format", is_toml ? "toml" : "yaml");
    json_set_strings(tool, "public", (char *[]){"*"}, 1);
    AUTO_SETTINGS_COPY struct settings_copy copy = {0};
    settings_copy(tool, &text, &copy);
    vector_each(setting, &copy.kept)
        vector_push(&settings->kept, {copy_string(setting->key), copy_string(setting->value)});
}

static bool is_writable(const struct plan *plan, const char *file)
{
    return query_path((struct rulebook){plan->compiled.tables}, file, PK_KIND_FILE, true).class == PK_ALLOWED;
}

// A file that the sandbox can write would let it choose what the next one reaches.
static void read_own_settings(const struct plan *plan, const struct policy *profile,
                              struct settings_copy *settings)
{
    AUTO_STRINGS strings files = {0};
    agent_list_places(plan, profile, LIST_OWN_SETTINGS, &files);
    vector_each(file, &files) {
        AUTO_FREE char *target = realpath(*file, NULL);
        if (target && !is_writable(plan, *file) && !is_writable(plan, target))
            read_file(profile, target, settings);
    }
}

// The name in "{env:NAME}", to free, or NULL.
static char *variable_in(const char *value)
{
    const char *name = text_starts_with(value, "{env:") ? value + strlen("{env:") : NULL;
    return name ? must(strndup(name, strcspn(name, "}"))) : NULL;
}

static void name_key(struct plan *plan, const char *value)
{
    AUTO_FREE char *variable = variable_in(value);
    strings_add_unique(&plan->named_keys, variable ? variable : value);
}

static void add_address(struct context *context, const struct entry *source, const char *value)
{
    AUTO_FREE char *variable = variable_in(value);
    const char *address = variable ? getenv(variable) : value;
    if (address)
        discovered_add_addresses(context, source, address);
}

static void allow_listed(struct context *context, const struct entry *source)
{
    json_each(destination, json_member(source->value, "allow"))
        discovered_add(context, source, destination->valuestring);
}

static void apply_source(struct plan *plan, const struct entry *source, const struct settings_copy *settings)
{
    json_each(name, json_member(source->value, "when")) {
        const char *value = getenv(name->valuestring);
        if (value && *value)
            allow_listed(&plan->context, source);
    }
    vector_each(setting, &settings->kept) {
        if (settings_key_is_in(setting->key, json_member(source->value, "passes")))
            name_key(plan, setting->value);
        if (!settings_key_is_in(setting->key, json_member(source->value, "keys")))
            continue;
        if (json_member(source->value, "allow"))
            allow_listed(&plan->context, source);
        else
            add_address(&plan->context, source, setting->value);
    }
}

void endpoints_discover(struct plan *plan, const struct policy *profile)
{
    const entries *sources = &profile->lists[LIST_DISCOVERED];
    AUTO_SETTINGS_COPY struct settings_copy settings = {0};
    read_own_settings(plan, profile, &settings);
    AUTO_VECTOR entries found = {0};
    vector_each(source, sources) {
        apply_source(plan, source, &settings);
        discovered_list(&plan->context, source, &found);
    }
    vector_each(source, sources)
        if (!found.count && json_is_true(source->value, "isDefault"))
            allow_listed(&plan->context, source);
}
