#include "control/revision.h"

#include <sys/fsuid.h>

#include "base/error.h"
#include "base/files.h"
#include "control/client.h"
#include "control/made.h"
#include "control/owners.h"
#include "control/records.h"
#include "host/cgroup.h"
#include "host/process.h"
#include "policy/pattern.h"
#include "policy/resolve.h"

int revision_begin(const char *name, struct revision *revision)
{
    // From inside, this is refused and logged like any other attempt to steer a sandbox.
    TRY(client_ask(process_is_confined() ? "reload" : "describe", name, &revision->sandbox));
    TRY(context_from_json(json_member(revision->sandbox.body, "context"), &revision->plan.context));
    revision->plan.context.root = json_raw_string(revision->sandbox.body, "root");
    revision->plan.user = (struct provenance_user){true, (uid_t)json_count(revision->sandbox.body, "uid", 0)};
    return 0;
}

const char *revision_id(const struct revision *revision)
{
    return json_string(revision->sandbox.body, "id", "");
}

struct message revision_request(const struct revision *revision)
{
    struct message request = message_request("reload");
    json_set_string(request.body, "sandbox", revision_id(revision));
    json_copy_member(request.body, revision->sandbox.body, "generation");
    return request;
}

// Compiling searches again, and would block a key that the sandbox has made since.
static void note_made_files(struct revision *revision)
{
    const cJSON *sandbox = revision->sandbox.body;
    AUTO_PLACE struct log_place place = {copy_string(revision_id(revision)),
                                         json_count(sandbox, "logAfter", 0), .skips_bulk = true};
    AUTO_MADE struct made made = {0};
    made_note_end(&made, sandbox);
    if (json_count(sandbox, "uid", -1) == setfsuid(-1) &&
        records_visit(&place, true, &(struct log_visitor){made_note, &made}) == 0)
        made_save(&made, &revision->plan);
}

int revision_compile(struct revision *revision, const struct policy *grants)
{
    // Before the first, since the record has what any of them found.
    if (!revision->plan.compiled.tables)
        note_made_files(revision);
    return plan_compile(&revision->plan, grants);
}

// The new tables may let it write somewhere new.
static void note_writable_places(const struct revision *revision)
{
    AUTO_FREE char *within = json_raw_string(revision->sandbox.body, "cgroup");
    AUTO_FREE char *cgroup = within ? cgroup_mounted_path(within) : NULL;
    AUTO_WRITER struct writer writer = plan_writer(&revision->plan);
    owners_begin_writer(&writer, cgroup);
}

int revision_add_tables(struct revision *revision, const struct policy *grants, struct message *request)
{
    TRY(revision_compile(revision, grants));
    note_writable_places(revision);
    const struct pk_tables_header *tables = revision->plan.compiled.tables;
    buffer_add(&request->payload, tables, tables->bytes);
    plan_describe_host(&revision->plan, request->body);
    return 0;
}

int revision_check_visible(const struct revision *revision, const char *entry)
{
    const struct context *context = &revision->plan.context;
    AUTO_PATTERN struct pattern pattern = pattern_split(entry, PATTERN_ALLOWING, context);
    if (context->root || !pattern.literal)
        return 0;
    AUTO_FREE char *path = resolve_path(&(struct resolve_options){0}, pattern.literal);
    if (!plan_hides(&revision->plan, path) || access(path, F_OK) < 0)
        return 0;
    return fail(EXDEV,
                "%s lies under scratch space that was made private when the sandbox started, so only "
                "a new sandbox can see it",
                path);
}

int revision_check_overlaid(const struct revision *revision, const char *entry)
{
    const struct context *context = &revision->plan.context;
    AUTO_PATTERN struct pattern pattern = pattern_split(entry, PATTERN_ALLOWING, context);
    if (!context->is_dry_run || !pattern.literal)
        return 0;
    AUTO_FREE char *path = resolve_path(&(struct resolve_options){0}, pattern.literal);
    if (context_overlays(context, path, pattern.wildcards) || context_hides(context, path))
        return 0;
    return fail(EXDEV, "a dry run can write only where it could when it started, so %s needs a new one",
                entry);
}

void revision_free(struct revision *revision)
{
    message_free(&revision->sandbox);
    plan_free(&revision->plan);
}
