#include "replay/effective_policy.h"

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "event/action.h"
#include "event/notation.h"
#include "event/timestamp.h"
#include "policy/grants.h"
#include "policy/resolve.h"

struct effective_policy *effective_policy_at_start(const cJSON *start, const struct policy *candidate)
{
    struct effective_policy *effective = allocate(sizeof *effective);
    *effective = (struct effective_policy){candidate, json_copy(start)};
    effective->plan = candidate ? &effective->proposed : &effective->recorded;
    if (!cJSON_IsArray(json_member(start, "grants")))
        json_set_array(effective->source, "grants");
    return effective;
}

// Unlike json_copy_members, removes those that `from` lacks.
static void replace_members(cJSON *to, const cJSON *from, const char *const *keys)
{
    for (const char *const *key = keys; *key; key++)
        cJSON_DeleteItemFromObjectCaseSensitive(to, *key);
    json_copy_members(to, from, keys);
}

// A reload or a grant compiles the policy and the ceiling anew.
struct effective_policy *effective_policy_amended(const struct effective_policy *effective,
                                                  const cJSON *record)
{
    struct effective_policy *amended = effective_policy_at_start(effective->source, effective->candidate);
    cJSON *source = amended->source;
    replace_members(source, record, STRINGS("fleet"));
    if (record_has(record, "op", "ceiling"))
        return amended;
    replace_members(source, record, STRINGS("facts", "hostProfiles", "ceiling", "ceilingHost"));
    if (record_has(record, "op", "reload")) {
        json_copy_members(source, record, STRINGS("policy", "context"));
        json_set_array(source, "grants");
        // Those that `revoke` has left.
        if (cJSON_IsArray(json_member(record, "grants")))
            json_copy_member(source, record, "grants");
    } else if (json_member(record, "context")) {
        json_copy_member(source, record, "context");
    } else {
        cJSON *grant = json_append(json_member(source, "grants"), json_object());
        json_copy_members(grant, record, STRINGS("kind", "target", "until"));
    }
    return amended;
}

struct effective_policy *effective_policy_after(const struct effective_policy *effective, long long time_us)
{
    struct effective_policy *later = effective_policy_at_start(effective->source, effective->candidate);
    cJSON *grants = json_member(later->source, "grants");
    for (cJSON *grant = grants->child, *next; grant; grant = next) {
        next = grant->next;
        long long until = record_time(grant, "until");
        if (until && until <= time_us)
            cJSON_Delete(cJSON_DetachItemViaPointer(grants, grant));
    }
    return later;
}

long long effective_policy_next_expiry(const struct effective_policy *effective)
{
    long long next = 0;
    json_each(grant, json_member(effective->source, "grants")) {
        long long until = record_time(grant, "until");
        next = until && (!next || until < next) ? until : next;
    }
    return next;
}

static int load_plan(const struct effective_policy *effective, const cJSON *document, const char *file,
                     struct plan *plan)
{
    TRY(policy_from_document(json_copy(document), file, "", ORIGIN_USER, &plan->policy));
    TRY(profiles_load_recorded(json_member(effective->source, "hostProfiles"), &plan->profiles));
    return context_from_json(json_member(effective->source, "context"), &plan->context);
}

// `host` has what compiling it found, and `loaded` has the profiles.
static int compile_layer(struct effective_policy *effective, enum pk_ceiling layer, const cJSON *document,
                         const cJSON *host, const cJSON *loaded)
{
    if (!document)
        return 0;
    struct policy *policy = &effective->ceiling.layers[layer];
    TRY(ceiling_from_document(json_copy(document), "the ceiling", layer, policy));
    AUTO_PROFILES profiles all = {0};
    TRY(profiles_load_recorded(json_member(loaded, "hostProfiles"), &all));
    AUTO_FACTS struct facts facts = {0};
    facts_from_json(json_member(host, "facts"), &facts);
    USING_FACTS(&facts);
    AUTO_FREE char *home = json_raw_string(host, "home");
    const struct context *context = &effective->recorded.context;
    return ceiling_compile_with(policy, &all, context, host ? home : context->home,
                                &effective->ceiling.tables[layer]);
}

static int compile_recorded(struct effective_policy *effective)
{
    const cJSON *document = json_member(effective->source, "policy");
    if (!document)
        return fail(EINVAL, "the start record has none");
    TRY(grants_to_policy(json_member(effective->source, "grants"), &effective->grants));
    TRY(load_plan(effective, document, "policy", &effective->recorded));
    facts_from_json(json_member(effective->source, "facts"), &effective->recorded.facts);
    TRY(plan_compile(&effective->recorded, &effective->grants));
    const cJSON *source = effective->source, *fleet = json_member(source, "fleet");
    TRY(compile_layer(effective, PK_CEILING_LOCAL, json_member(source, "ceiling"),
                      json_member(source, "ceilingHost"), source));
    TRY(compile_layer(effective, PK_CEILING_FLEET, json_member(fleet, "ceiling"), fleet, fleet));
    TRY(compile_layer(effective, PK_CEILING_AUDITED, json_member(fleet, "audited"), fleet, fleet));
    effective->recorded_rules = ceiling_rules(&effective->ceiling, effective->recorded.compiled.tables);
    effective->rules = effective->recorded_rules;
    return 0;
}

static int compile_candidate(struct effective_policy *effective)
{
    int result = plan_compile(&effective->proposed, &effective->grants);
    effective->rules.policy = effective->proposed.compiled.tables;
    return result;
}

// It is put in force as `reload` would put it.
static int load_candidate(struct effective_policy *effective)
{
    struct plan *plan = &effective->proposed;
    TRY(load_plan(effective, effective->candidate->document, effective->candidate->file, plan));
    plan->facts = effective->recorded.facts;
    plan->facts.is_whole = false;
    effective->recorded.facts = (struct facts){0};
    strings_free(&plan->context.agents);
    const entries *root = &plan->policy.lists[LIST_WORKSPACE];
    USING_FACTS(&plan->facts);
    if (!plan->context.workspace_is_fixed && root->count && strchr("/~", *root->items->text))
        plan_choose_workspace(plan, NULL);
    return compile_candidate(effective);
}

int effective_policy_compile(struct effective_policy *effective)
{
    if (effective->is_compiled)
        return 0;
    effective->is_compiled = true;
    if (compile_recorded(effective) < 0)
        effective->failure = format_string("the recorded policy cannot be compiled: %s", error_message());
    return effective->candidate && !effective->failure ? load_candidate(effective) : 0;
}

char *effective_policy_resolve(struct effective_policy *effective, const char *path)
{
    USING_FACTS(&effective->plan->facts);
    return resolve_path(&(struct resolve_options){0}, path);
}

static bool is_wanted(const struct facts *facts, const char *path)
{
    const struct fact *fact = facts_find(facts, path);
    return fact && (fact->wanted & ~fact->known & FACT_STATUS);
}

// The link that the program was most likely run by, or NULL. The kernel says what a script was run
// as. Anything else is the caller's word, and believed only as far as python3 for python3.11.
static char *find_link(struct effective_policy *effective, const cJSON *exec, const char *file)
{
    AUTO_STRINGS strings argv = {0};
    json_raw_strings(exec, "argv", &argv);
    const char *called = argv.count ? argv.items[0] : "";
    bool is_script = json_is_true(exec, "script");
    if (is_script ? *called != '/' : !text_starts_with(path_name(file), path_name(called)))
        return NULL;
    AUTO_FREE char *parent = path_parent(*called == '/' ? called : file);
    AUTO_FREE char *directory = effective_policy_resolve(effective, parent);
    AUTO_FREE char *link = path_join(directory, path_name(called));
    return !text_equal(link, file) && is_wanted(&effective->proposed.facts, link) ? TAKE(link) : NULL;
}

int effective_policy_learn_program(struct effective_policy *effective, const cJSON *exec)
{
    struct facts *facts = &effective->proposed.facts;
    AUTO_FREE char *file = effective->candidate ? json_raw_string(exec, "target") : NULL;
    if (!file || *file != '/')
        return 0;
    AUTO_FREE char *link = find_link(effective, exec, file);
    if (!link && !is_wanted(facts, file))
        return 0;
    struct fact *fact = facts_about(facts, file);
    fact->known = FACT_LINK | FACT_STATUS;
    fact->mode = S_IFREG | 0755;
    file_id_parse(json_string(exec, "fileId", ""), &fact->inode, &fact->size);
    if (link) {
        fact = facts_about(facts, link);
        fact->known = FACT_LINK | FACT_STATUS;
        fact->mode = S_IFLNK | 0777;
        free(fact->link);
        fact->link = TAKE(file);
    }
    return compile_candidate(effective);
}

bool effective_policy_lacks_program(const struct effective_policy *effective, const char *name)
{
    const struct facts *facts = &effective->plan->facts;
    bool is_lacking = false;
    for (uint32_t number = 0; number < facts->about.count; number++) {
        const struct fact *fact = &facts->about.items[number];
        if (!text_equal(path_name(intern_get(&facts->paths, number, NULL)), name))
            continue;
        if (fact->link || S_ISREG(fact->mode))
            return false;
        is_lacking |= fact->wanted & ~fact->known & FACT_STATUS;
    }
    return is_lacking;
}

void effective_policy_name_program(const struct effective_policy *effective, const char *file, strings *names)
{
    const struct facts *facts = &effective->plan->facts;
    strings_add_unique(names, path_name(file));
    for (uint32_t number = 0; number < facts->about.count; number++) {
        const char *link = facts->about.items[number].link;
        if (link && text_equal(path_name(link), path_name(file)))
            strings_add_unique(names, path_name(intern_get(&facts->paths, number, NULL)));
    }
}

void effective_policy_free(struct effective_policy **effective)
{
    struct effective_policy *old = TAKE(*effective);
    if (!old)
        return;
    plan_free(&old->recorded);
    plan_free(&old->proposed);
    policy_free(&old->grants);
    ceiling_free(&old->ceiling);
    json_free(&old->source);
    free(old->failure);
    free(old);
}
