#include "policy/start_cache.h"

#include <sys/resource.h>

#include "base/files.h"
#include "policy/faults.h"
#include "policy/inputs.h"
#include "policy/search_index.h"

// Returns a string to free.
static char *make_key(const struct plan *plan)
{
    AUTO_JSON cJSON *key = context_to_json(&plan->context);
    // It is new for each run, and only faults use it.
    if (!faults_exist(&plan->policy))
        cJSON_DeleteItemFromObjectCaseSensitive(key, "seed");
    cJSON_AddItemReferenceToObject(key, "policy", plan->policy.document);
    profiles_describe_own(&plan->profiles, key);
    return json_text(key);
}

// All that compiling leaves in the plan, besides the tables and the facts. Returns a string to free.
static char *describe_results(const struct plan *plan)
{
    AUTO_JSON cJSON *results = context_to_json(&plan->context);
    json_set_bool(results, "isInSecrets", plan->compiled.is_in_secrets);
    json_set_bool(results, "isSearchCut", plan->compiled.is_search_cut);
    cJSON *picked = json_section(results, "picked");
    vector_each(profile, &plan->profiles)
        json_set_bool(picked, profile->name, profile->is_picked);
    json_set_strings(results, "secrets", plan->compiled.secrets.items, plan->compiled.secrets.count);
    json_set_count(results, "tablesId", plan->compiled.tables_id);
    json_set_strings(results, "cutDownloads", plan->compiled.cut_downloads.items,
                     plan->compiled.cut_downloads.count);
    json_set_strings(results, "downloads", plan->compiled.downloads.items, plan->compiled.downloads.count);
    json_set_strings(results, "withheld", plan->compiled.withheld.items, plan->compiled.withheld.count);
    json_set_strings(results, "unvouched", plan->compiled.unvouched.items, plan->compiled.unvouched.count);
    json_set_strings(results, "writable", plan->compiled.writable.items, plan->compiled.writable.count);
    json_set_bool(results, "hasLockFiles", plan->compiled.has_lock_files);
    json_set_bool(results, "lacksProvenance", plan->compiled.lacks_provenance);
    json_set_bool(results, "doubtsTimes", plan->compiled.doubts_times);
    if (plan->compiled.settings)
        json_set(results, "settings", json_copy(plan->compiled.settings));
    return json_text(results);
}

static bool restore_results(const char *text, struct plan *plan)
{
    AUTO_JSON cJSON *results = cJSON_Parse(text);
    AUTO_CONTEXT struct context context = {0};
    if (context_from_json(results, &context) < 0)
        return false;
    context.seed = plan->context.seed;
    context_free(&plan->context);
    plan->context = context;
    context = (struct context){0};

    struct compiled *compiled = &plan->compiled;
    compiled->is_in_secrets = json_is_true(results, "isInSecrets");
    compiled->is_search_cut = json_is_true(results, "isSearchCut");
    vector_each(profile, &plan->profiles)
        profile->is_picked = json_is_true(json_member(results, "picked"), profile->name);
    profiles_parse_for_launch(&plan->profiles);
    json_raw_strings(results, "secrets", &compiled->secrets);
    compiled->tables_id = json_count(results, "tablesId", 0);
    json_raw_strings(results, "cutDownloads", &compiled->cut_downloads);
    json_raw_strings(results, "downloads", &compiled->downloads);
    json_raw_strings(results, "withheld", &compiled->withheld);
    json_raw_strings(results, "unvouched", &compiled->unvouched);
    json_raw_strings(results, "writable", &compiled->writable);
    compiled->has_lock_files = json_is_true(results, "hasLockFiles");
    compiled->lacks_provenance = json_is_true(results, "lacksProvenance");
    compiled->doubts_times = json_is_true(results, "doubtsTimes");
    compiled->settings = cJSON_DetachItemFromObjectCaseSensitive(results, "settings");
    return true;
}

static bool restore(int descriptor, const char *key, struct search_index *index, struct plan *plan)
{
    AUTO_CACHE_FILE struct cache_file file = {0};
    if (!cache_file_open(descriptor, key, &file) || !inputs_are_unchanged(&file, index, plan->context.home))
        return false;
    const char *results = cache_file_next(&file);
    const char *facts = cache_file_next(&file);
    size_t bytes;
    struct pk_tables_header *tables = cache_file_raw(&file, &bytes);
    if (bytes < sizeof *tables || tables->bytes != bytes || !restore_results(results, plan))
        return false;
    plan->facts_text = copy_string(facts);
    plan->compiled.tables = tables;
    plan->compiled.cache_file = file;
    file = (struct cache_file){0};
    return true;
}

static void save(const struct start_cache *cache, const char *key, struct buffer *fields, struct plan *plan)
{
    AUTO_JSON cJSON *facts = facts_to_json(&plan->facts);
    AUTO_CLOSE int descriptor = facts ? cache->renew_tables_file(plan->context.workspace) : -1;
    if (descriptor < 0)
        return;
    // Small enough for a JSON number.
    plan->compiled.tables_id = ((long long)arc4random() << 16 ^ arc4random()) + 1;
    AUTO_FREE char *results = describe_results(plan);
    plan->facts_text = json_text(facts);
    cache_file_add(fields, results);
    cache_file_add(fields, plan->facts_text);
    cache_file_write(descriptor, key, fields, plan->compiled.tables, plan->compiled.tables->bytes);
}

static int compile_anew(struct plan *plan)
{
    profiles_parse_all(&plan->profiles);
    plan_use_variables(plan, NULL, NULL);
    return plan_compile(plan, NULL);
}

// Writing a file past that limit would end the process.
static bool has_file_size_limit(void)
{
    struct rlimit size;
    return getrlimit(RLIMIT_FSIZE, &size) < 0 || size.rlim_cur != RLIM_INFINITY;
}

int start_cache_compile(const struct start_cache *cache, struct plan *plan)
{
    if (!cache || plan->context.root || has_file_size_limit())
        return compile_anew(plan);
    CLEANUP(search_index_free)
    struct search_index lent = {plan->context.workspace, cache->index_file, cache->inotify};
    // A start that finds the index in use does without. Closing the descriptor ends the lock.
    bool is_locked = fcntl(lent.file, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0;
    struct search_index *index = is_locked ? &lent : NULL;
    AUTO_FREE char *key = make_key(plan);
    if (restore(cache->tables_file, key, index, plan))
        return 0;
    AUTO_BUFFER struct buffer fields = {0};
    inputs_start_recording();
    plan->search_index = index;
    int result = compile_anew(plan);
    plan->search_index = NULL;
    inputs_stop_recording(&fields);
    if (result == 0)
        save(cache, key, &fields, plan);
    return result;
}
