#include "bundle/content.h"

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "policy/plan.h"
#include "policy/source.h"
#include "policy/typos.h"

#define EXTENSION ".json"
#define MAX_NAME_BYTES 128
// Each sandbox's ceiling is compiled for its own workspace and home. These stand in for them.
#define ANY_WORKSPACE "/nonexistent/workspace"
#define ANY_HOME "/nonexistent/home"

static int check_ceiling(const cJSON *document, const char *file)
{
    AUTO_POLICY struct policy ceiling = {0};
    TRY(ceiling_from_document(json_copy(document), file, PK_CEILING_LOCAL, &ceiling));
    // For their cache of what the host has at each path.
    AUTO_FACTS struct facts facts = {0};
    USING_FACTS(&facts);
    AUTO_FREE struct pk_tables_header *tables = NULL;
    return ceiling_compile(&ceiling, PROFILE_DIRECTORY, &(struct context){.workspace = ANY_WORKSPACE},
                           ANY_HOME, &tables);
}

static int check_named(const cJSON *document, const char *file)
{
    AUTO_PLAN struct plan plan = {0};
    TRY(plan_load_document(&plan, json_copy(document), file));
    if (!plan.policy.lists[LIST_WORKSPACE].count || plan.policy.lists[LIST_TOKEN_COMMANDS].count)
        return fail(EINVAL,
                    "%s: a named policy is for attach, so it needs workspace.root, and cannot have "
                    "identity.tokenCommands",
                    file);
    plan_use_environment(&plan, ANY_HOME, NULL);
    plan.context.workspace = copy_string(ANY_WORKSPACE);
    return plan_compile(&plan, NULL);
}

// It becomes a file's name on every host.
static int check_name(const char *name)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:-";
    if (!*name || *name == '.' || name[strspn(name, allowed)] || strlen(name) > MAX_NAME_BYTES)
        return fail(EINVAL,
                    "\"%.200s\" cannot name a policy: a name has up to %d letters, digits and _.:- and "
                    "does not start with a dot",
                    name, MAX_NAME_BYTES);
    return 0;
}

static int check_count(size_t count)
{
    return count > MAX_NAMED_POLICIES
               ? fail(E2BIG, "more than the limit of %d named policies", MAX_NAMED_POLICIES)
               : 0;
}

static int load_named(const char *directory, cJSON *policies)
{
    AUTO_STRINGS strings files = {0};
    AUTO_STRINGS strings names = {0};
    TRY(directory_list(AT_FDCWD, directory, &files));
    vector_each(file, &files) {
        const char *dot = strrchr(*file, '.');
        if (**file != '.' && dot && text_equal(dot, EXTENSION))
            TRY(check_name(strings_keep(&names, must(strndup(*file, (size_t)(dot - *file))))));
    }
    TRY(check_count(names.count));
    vector_each(name, &names) {
        AUTO_FREE char *path = format_string("%s/%s" EXTENSION, directory, *name);
        cJSON *document = NULL;
        TRY(source_read(path, &document));
        TRY(check_named(json_set(policies, *name, document), path));
        TRY(typos_check_document(document, path));
    }
    return 0;
}

int content_load(const char *ceiling, const char *directory, cJSON **content)
{
    cJSON *document = NULL;
    TRY(source_read(ceiling, &document));
    *content = json_object();
    TRY(check_ceiling(json_set(*content, "ceiling", document), ceiling));
    TRY(typos_check_document(document, ceiling));
    return directory ? load_named(directory, json_section(*content, "policies")) : 0;
}

char *content_text(const cJSON *policy)
{
    AUTO_FREE char *spread = must(cJSON_Print(policy));
    return strlen(spread) < PK_MAX_POLICY_BYTES ? format_string("%s\n", spread) : json_text(policy);
}

static int check_stored(const cJSON *policy, const char *file, int (*check)(const cJSON *, const char *))
{
    AUTO_FREE char *text = content_text(policy);
    if (strlen(text) > PK_MAX_POLICY_BYTES)
        return fail(EFBIG, "%s: larger than the limit of %d bytes", file, PK_MAX_POLICY_BYTES);
    AUTO_JSON cJSON *document = NULL;
    TRY(source_parse(file, text, strlen(text), &document));
    return check(document, file);
}

int content_check(const cJSON *content, void (*on_progress)(void))
{
    TRY(source_check_object("the bundle", content, "a content", STRINGS("ceiling", "policies")));
    const cJSON *ceiling = json_member(content, "ceiling"), *policies = json_member(content, "policies");
    if (!ceiling || !cJSON_IsObject(policies))
        return fail(EINVAL, "it lacks its ceiling or its named policies");
    TRY(check_count((size_t)cJSON_GetArraySize(policies)));
    TRY(check_stored(ceiling, FLEET_CEILING_NAME, check_ceiling));
    json_each(policy, policies) {
        if (on_progress)
            on_progress();
        TRY(check_name(policy->string));
        TRY(source_check_unique("the bundle", policies, policy));
        AUTO_FREE char *file = format_string(FLEET_POLICIES_NAME "/%s" EXTENSION, policy->string);
        TRY(check_stored(policy, file, check_named));
    }
    return 0;
}
