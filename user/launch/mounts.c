// The steps that give a sandbox its scratch space.
#include <sys/wait.h>

#include "base/error.h"
#include "base/files.h"
#include "launch/launch.h"
#include "launch/pnpm_store.h"

void mounts_list_private(const struct launch *launch, strings *paths)
{
    AUTO_STRINGS strings places = {0};
    agent_list_places(&launch->plan, NULL, LIST_PRIVATE_PATHS, &places);
    vector_each(path, &places)
        if (query_path(plan_rules(&launch->plan), *path, PK_KIND_DIRECTORY, true).class == PK_ALLOWED)
            strings_add(paths, *path);
    pnpm_store_list_private(launch, paths);
}

// A kept path brings its neighbours along, up to the entry of /tmp that holds it. The policy refuses
// those as it would anywhere else, with a record; hidden, they would fail with none.
static void hold_kept(const struct launch *launch, struct script *script, strings *targets)
{
    const struct context *context = &launch->plan.context;
    vector_each(path, &context->kept) {
        AUTO_FREE char *entry = context_scratch_entry(context, *path);
        if (!strings_contain(targets, entry))
            script_open(script, "hold", strings_keep(targets, TAKE(entry)));
    }
    if (launch->cache_source) {
        script_open(script, "hold", launch->cache_source);
        strings_add(targets, launch->cache);
    }
}

static void mount_scratch(const struct launch *launch, struct script *script)
{
    const strings *shared = &launch->plan.context.scratch;
    AUTO_STRINGS strings kept = {0};
    AUTO_STRINGS strings private = {0};
    size_t first_kept = script->slots.count;
    hold_kept(launch, script, &kept);
    AUTO_STRINGS strings within_private = {0};
    pnpm_store_hold(launch, script, &within_private);
    mounts_list_private(launch, &private);
    AUTO_FREE char *shared_count = format_string("%zu", shared->count);
    AUTO_FREE char *private_count = format_string("%zu", private.count);
    script_step(script, "scratch", shared_count, private_count);
    vector_each(directory, shared)
        script_step(script, "restore", script_next_slot(script), *directory);
    vector_each(target, &kept)
        script_step(script, "place", script->slots.items[first_kept++], *target);
    vector_each(path, &private)
        script_step(script, "place", script_next_slot(script), *path);
    vector_each(target, &within_private)
        script_step(script, "place", script->slots.items[first_kept++], *target);
}

void mounts_plan(const struct launch *launch, struct script *script)
{
    mount_scratch(launch, script);
    pnpm_store_fill(launch, script);
    if (launch->cache)
        script_job(script, "mkdir", launch->cache);
    if (launch->scratch_home)
        script_job(script, "mkdir", launch->scratch_home);
    if (launch->git_identity)
        script_job(script, "write", launch->git_settings, launch->git_identity);
    agent_plan_directories(launch, script);
    settings_plan_mounts(launch, script);
}

int mounts_try_namespaces(void)
{
    AUTO_SCRIPT struct script script = {0};
    script_step(&script, "scratch", "1", "0");
    script_job(&script, "confine");
    AUTO_CLOSE int channel = -1;
    pid_t child = script_start(&script, &(struct identity){.uid = getuid(), .gid = getgid()}, &channel);
    TRY(child);
    error_set(LAUNCH_HELPER " ended without a word");
    int status = script_hear(channel, STATUS_CANNOT_ENFORCE, &(bool){false});
    close_descriptor(&channel);
    waitpid(child, NULL, 0);
    return status ? -EPERM : 0;
}
