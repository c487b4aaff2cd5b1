#include "replay/replay_terms.h"

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "event/action.h"
#include "event/notation.h"
#include "event/timestamp.h"
#include "policy/resolve.h"
#include "remedy/remedy.h"

struct terms *terms_at_start(const cJSON *start, const struct policy *candidate)
{
    struct terms *terms = allocate(sizeof *terms);
    *terms = (struct terms){candidate, must(cJSON_Duplicate(start, true))};
    if (!cJSON_IsArray(json_member(start, "grants")))
        json_set(terms->source, "grants", cJSON_CreateArray());
    return terms;
}

// A reload or a grant compiles the policy and the ceiling anew.
struct terms *terms_amended(const struct terms *terms, const cJSON *record)
{
    static const char *const found_anew[] = {"facts", "hostProfiles", "ceiling", "ceilingHost"};
    struct terms *amended = terms_at_start(terms->source, terms->candidate);
    cJSON_DeleteItemFromObjectCaseSensitive(amended->source, "fleet");
    json_copy_member(amended->source, record, "fleet");
    if (record_has(record, "op", "ceiling"))
        return amended;
    for (size_t index = 0; index < ARRAY_LENGTH(found_anew); index++) {
        cJSON_DeleteItemFromObjectCaseSensitive(amended->source, found_anew[index]);
        json_copy_member(amended->source, record, found_anew[index]);
    }
    if (record_has(record, "op", "reload")) {
        json_copy_member(amended->source, record, "policy");
        json_copy_member(amended->source, record, "context");
        json_set(amended->source, "grants", cJSON_CreateArray());
        return amended;
    }
    cJSON *grant = json_object();
    json_copy_member(grant, record, "kind");
    json_copy_member(grant, record, "target");
    json_copy_member(grant, record, "until");
    cJSON_AddItemToArray(json_member(amended->source, "grants"), grant);
    return amended;
}

struct terms *terms_after(const struct terms *terms, long long time_us)
{
    struct terms *later = terms_at_start(terms->source, terms->candidate);
    cJSON *grants = json_member(later->source, "grants");
    for (cJSON *grant = grants->child, *next; grant; grant = next) {
        next = grant->next;
        if (record_time(grant, "until") <= time_us)
            cJSON_Delete(cJSON_DetachItemViaPointer(grants, grant));
    }
    return later;
}

long long terms_next_expiry(const struct terms *terms)
{
    long long next = 0;
    const cJSON *grant, *grants = json_member(terms->source, "grants");
    cJSON_ArrayForEach(grant, grants) {
        long long until = record_time(grant, "until");
        next = until && (!next || until < next) ? until : next;
    }
    return next;
}

static int load_grants(struct terms *terms)
{
    cJSON *document = json_object();
    const cJSON *grant, *grants = json_member(terms->source, "grants");
    cJSON_ArrayForEach(grant, grants) {
        const struct grant_kind *kind = grant_kind_named(json_string(grant, "kind", ""));
        AUTO_FREE char *entry = json_raw_string(grant, "target");
        if (kind && entry)
            grant_add_to_policy(kind, entry, document);
    }
    return policy_from_document(document, "a grant", "grant", ORIGIN_USER, &terms->grants);
}

static int load_plan(const struct terms *terms, const cJSON *document, const char *file, struct plan *plan)
{
    TRY(policy_from_document(must(cJSON_Duplicate(document, true)), file, "", ORIGIN_USER, &plan->policy));
    TRY(profiles_load_recorded(json_member(terms->source, "hostProfiles"), &plan->profiles));
    return context_from_json(json_member(terms->source, "context"), &plan->context);
}

// `host` has what compiling it found, and `loaded` has the profiles.
static int compile_layer(struct terms *terms, enum pk_ceiling layer, const cJSON *document, const cJSON *host,
                         const cJSON *loaded)
{
    if (!document)
        return 0;
    struct policy *policy = &terms->ceiling.layers[layer];
    TRY(ceiling_from_document(must(cJSON_Duplicate(document, true)), "the ceiling", layer, policy));
    AUTO_PROFILES profiles all = {0};
    TRY(profiles_load_recorded(json_member(loaded, "hostProfiles"), &all));
    AUTO_FACTS struct facts facts = {0};
    facts_from_json(json_member(host, "facts"), &facts);
    USING_FACTS(&facts);
    AUTO_FREE char *home = json_raw_string(host, "home");
    const struct context *context = &terms->recorded.context;
    return ceiling_compile_with(policy, &all, context, host ? home : context->home,
                                &terms->ceiling.tables[layer]);
}

static int compile_ceiling(struct terms *terms)
{
    const cJSON *source = terms->source, *fleet = json_member(source, "fleet");
    TRY(compile_layer(terms, PK_CEILING_LOCAL, json_member(source, "ceiling"),
                      json_member(source, "ceilingHost"), source));
    TRY(compile_layer(terms, PK_CEILING_FLEET, json_member(fleet, "ceiling"), fleet, fleet));
    return compile_layer(terms, PK_CEILING_AUDITED, json_member(fleet, "audited"), fleet, fleet);
}

static int compile_recorded(struct terms *terms)
{
    const cJSON *document = json_member(terms->source, "policy");
    if (!document)
        return fail(EINVAL, "the start record has none");
    TRY(load_grants(terms));
    TRY(load_plan(terms, document, "policy", &terms->recorded));
    facts_from_json(json_member(terms->source, "facts"), &terms->recorded.facts);
    TRY(plan_compile(&terms->recorded, &terms->grants));
    return compile_ceiling(terms);
}

// It is put in force as `reload` would put it.
static int compile_proposed(struct terms *terms)
{
    struct plan *plan = &terms->proposed;
    TRY(load_plan(terms, terms->candidate->document, terms->candidate->file, plan));
    plan->facts = terms->recorded.facts;
    plan->facts.is_whole = false;
    terms->recorded.facts = (struct facts){0};
    strings_free(&plan->context.agents);
    const entries *root = &plan->policy.lists[LIST_WORKSPACE];
    USING_FACTS(&plan->facts);
    if (!plan->context.workspace_is_fixed && root->count && strchr("/~", *root->items->text))
        plan_choose_workspace(plan, NULL);
    return plan_compile(plan, &terms->grants);
}

int terms_compile(struct terms *terms)
{
    if (terms->is_compiled)
        return 0;
    terms->is_compiled = true;
    if (compile_recorded(terms) < 0)
        terms->failure = format_string("the recorded policy cannot be compiled: %s", error_message());
    return terms->candidate && !terms->failure ? compile_proposed(terms) : 0;
}

const struct plan *terms_plan(const struct terms *terms)
{
    return terms->candidate ? &terms->proposed : &terms->recorded;
}

struct rulebook terms_rules(const struct terms *terms)
{
    return ceiling_rules(&terms->ceiling, terms_plan(terms)->compiled.tables);
}

struct rulebook terms_recorded_rules(const struct terms *terms)
{
    return ceiling_rules(&terms->ceiling, terms->recorded.compiled.tables);
}

char *terms_resolve(struct terms *terms, const char *path)
{
    USING_FACTS(terms->candidate ? &terms->proposed.facts : &terms->recorded.facts);
    return resolve_path(&(struct view){0}, path);
}

static bool is_wanted(const struct facts *facts, const char *path)
{
    const struct fact *fact = facts_find(facts, path);
    return fact && (fact->wanted & ~fact->known & FACT_STATUS);
}

// The link that the program was most likely run by, or NULL. The kernel says what a script was run
// as. Anything else is the caller's word, and believed only as far as python3 for python3.11.
static char *find_link(struct terms *terms, const cJSON *exec, const char *file)
{
    AUTO_STRINGS strings argv = {0};
    json_raw_strings(exec, "argv", &argv);
    const char *called = argv.count ? argv.items[0] : "";
    bool is_script = json_is_true(exec, "script");
    if (is_script ? *called != '/' : !text_starts_with(path_name(file), path_name(called)))
        return NULL;
    AUTO_FREE char *parent = path_parent(*called == '/' ? called : file);
    AUTO_FREE char *directory = terms_resolve(terms, parent);
    AUTO_FREE char *link = path_join(directory, path_name(called));
    return !text_equal(link, file) && is_wanted(&terms->proposed.facts, link) ? TAKE(link) : NULL;
}

int terms_learn_program(struct terms *terms, const cJSON *exec)
{
    struct facts *facts = &terms->proposed.facts;
    AUTO_FREE char *file = terms->candidate ? json_raw_string(exec, "target") : NULL;
    if (!file || *file != '/')
        return 0;
    AUTO_FREE char *link = find_link(terms, exec, file);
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
    return plan_compile(&terms->proposed, &terms->grants);
}

bool terms_lack_program(const struct terms *terms, const char *name)
{
    const struct facts *facts = &terms_plan(terms)->facts;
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

void terms_name_program(const struct terms *terms, const char *file, strings *names)
{
    const struct facts *facts = &terms_plan(terms)->facts;
    strings_add_unique(names, path_name(file));
    for (uint32_t number = 0; number < facts->about.count; number++) {
        const char *link = facts->about.items[number].link;
        if (link && text_equal(path_name(link), path_name(file)))
            strings_add_unique(names, path_name(intern_get(&facts->paths, number, NULL)));
    }
}

void terms_free(struct terms **terms)
{
    struct terms *old = TAKE(*terms);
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
