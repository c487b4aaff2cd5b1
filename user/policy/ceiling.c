#include "policy/ceiling.h"

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "policy/pattern.h"
#include "policy/source.h"
#include "policy/typos.h"

const char *const ceiling_files[] = {CEILING_FILE, FLEET_CURRENT "/" FLEET_CEILING_NAME,
                                     FLEET_CURRENT "/" FLEET_AUDITED_NAME};

// Users choose the workspace, so an allow entry relative to it would bound nothing.
static int check_allow_entry(enum policy_list list, const char *text)
{
    if (list == LIST_NETWORK_ALLOWED) {
        if (!text_starts_with(text, "unix:") || text_starts_with(text, "unix:@"))
            return 0;
        text += strlen("unix:");
    }
    if (*text != '/' && *text != '~')
        return fail(EINVAL, "a ceiling's allow entries start with / or ~");
    // Only here may the workspace's root have wildcards.
    return pattern_validate(text, PATTERN_ALLOWING);
}

static int check_entries(const struct policy *ceiling)
{
    static const enum policy_list allowing[] = {LIST_WORKSPACE, LIST_READ, LIST_WRITE, LIST_NETWORK_ALLOWED};
    static const enum policy_list meaningless[] = {LIST_MOCKS, LIST_TOKEN_COMMANDS, LIST_FAULT_PATHS,
                                                   LIST_FAULT_COMMANDS, LIST_FAULT_DESTINATIONS};
    for (size_t index = 0; index < ARRAY_LENGTH(allowing); index++)
        vector_each(entry, &ceiling->lists[allowing[index]])
            if (check_allow_entry(allowing[index], entry->text) < 0)
                return entry_blame(entry);
    for (size_t index = 0; index < ARRAY_LENGTH(meaningless); index++)
        vector_each(entry, &ceiling->lists[meaningless[index]]) {
            error_set("a ceiling can only restrict, so it cannot have this key");
            return entry_blame(entry);
        }
    return 0;
}

int ceiling_from_document(cJSON *document, const char *file, enum pk_ceiling layer, struct policy *ceiling)
{
    static const char *const names[PK_CEILINGS] = {"", "fleet", "audit"};
    TRY(policy_from_document(document, file, names[layer], ORIGIN_USER, ceiling));
    return check_entries(ceiling);
}

int ceiling_load(const char *path, enum pk_ceiling layer, struct policy *ceiling)
{
    struct stat status;
    if (lstat(path, &status) < 0 && errno == ENOENT)
        return 0;
    cJSON *document = NULL;
    TRY(source_read(path, &document));
    TRY(ceiling_from_document(document, path, layer, ceiling));
    // The fleet's were checked when they were published.
    TRY(layer == PK_CEILING_LOCAL ? typos_check(ceiling) : 0);
    return 1;
}

int ceiling_load_all(struct ceiling *ceiling)
{
    for (enum pk_ceiling layer = 0; layer < PK_CEILINGS; layer++) {
        int loaded = ceiling_load(ceiling_files[layer], layer, &ceiling->layers[layer]);
        // The daemon's directory is closed to users on a host that is in no fleet.
        if (loaded < 0 && (layer == PK_CEILING_AUDITED || (layer == PK_CEILING_FLEET && loaded == -EACCES)))
            policy_free(&ceiling->layers[layer]);
        else
            TRY(loaded);
    }
    return 0;
}

int ceiling_compile_with(const struct policy *ceiling, profiles *all, const struct context *sandbox,
                         const char *home, struct pk_tables_header **tables)
{
    static const char *const scratch[] = {SCRATCH_DIRECTORIES};
    AUTO_CONTEXT struct context context = {
        .root = sandbox->root ? copy_string(sandbox->root) : NULL,
        .workspace = copy_string(sandbox->workspace),
        .home = home ? copy_string(home) : NULL,
        .search_path = copy_string(SYSTEM_PATH),
        .is_dry_run = sandbox->is_dry_run,
        .is_probe = sandbox->is_probe,
    };
    for (size_t index = 0; index < ARRAY_LENGTH(scratch); index++)
        if (strings_contain(&sandbox->scratch, scratch[index]))
            strings_add_unique(&context.scratch, scratch[index]);
    strings_add_copies(&context.local_networks, &sandbox->local_networks);
    strings_add_copies(&context.kept, &sandbox->kept);

    TRY(profiles_pick(all, ceiling, &context));
    AUTO_COMPILED struct compiled compiled = {0};
    TRY(compile(
        &(struct compile_input){.policy = ceiling, .profiles = all, .context = &context, .is_ceiling = true},
        &compiled));
    *tables = TAKE(compiled.tables);
    return 0;
}

int ceiling_compile(const struct policy *ceiling, const char *profile_directory,
                    const struct context *sandbox, const char *home, struct pk_tables_header **tables)
{
    AUTO_PROFILES profiles all = {0};
    TRY(profiles_load(profile_directory, &all));
    return ceiling_compile_with(ceiling, &all, sandbox, home, tables);
}

struct rulebook ceiling_rules(const struct ceiling *ceiling, const struct pk_tables_header *policy)
{
    struct rulebook rules = {policy};
    for (size_t layer = 0; layer < PK_CEILINGS; layer++)
        rules.ceilings[layer] = ceiling->tables[layer];
    return rules;
}

void ceiling_free(struct ceiling *ceiling)
{
    for (size_t layer = 0; layer < PK_CEILINGS; layer++) {
        policy_free(&ceiling->layers[layer]);
        free(TAKE(ceiling->tables[layer]));
    }
}
