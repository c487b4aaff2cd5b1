// The signing profile. The tools find the public half of a key where they look for it, and an agent outside
// the sandbox signs.
#include "base/files.h"
#include "base/text.h"
#include "launch/launch.h"
#include "policy/discovered.h"
#include "policy/relocations.h"
#include "policy/search.h"

#define MAX_TEXT_BYTES (64 << 10)

static const struct policy *find_profile(const struct plan *plan)
{
    vector_each(profile, &plan->profiles)
        if (profile->is_picked && text_equal(profile->name, "signing"))
            return &profile->policy;
    return NULL;
}

static bool is_readable(const struct plan *plan, const char *file)
{
    return query_path(plan_rules(plan), file, PK_KIND_FILE, false).class == PK_ALLOWED;
}

// Nothing is read that the policy or the ceiling blocks.
static bool read_text(const struct plan *plan, const char *path, struct buffer *text)
{
    AUTO_FREE char *file = realpath(path, NULL);
    return file && (is_readable(plan, file) || plan_baseline_hides(plan, file)) &&
           search_read(NULL, file, MAX_TEXT_BYTES, text) == 0;
}

// Returns its first line to free, or NULL if that is no public key.
static char *read_public_key(const struct plan *plan, const char *path)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!read_text(plan, path, &text))
        return NULL;
    AUTO_FREE char *line = must(strndup(buffer_text(&text), strcspn(buffer_text(&text), "\n")));
    return text_matches_any(line, STRINGS("ssh-* AAAA*", "ecdsa-* AAAA*", "sk-* AAAA*"), 0)
               ? format_string("%s\n", line)
               : NULL;
}

// ssh-keygen opens the file that git names, even if only to learn which key to ask the agent for. So the
// public key is mounted over it. A sandbox can set user.signingKey, and gains no more than a public key by
// that.
static void cover_ssh_key(struct launch *launch)
{
    const struct plan *plan = &launch->plan;
    char *query[] = {"git",         "-C",     plan->context.workspace, "config",
                     "--type=path", "--null", "user.signingKey",       NULL};
    AUTO_BUFFER struct buffer named = {0};
    if (launch_run_outside(launch, query, &named) < 0 || *buffer_text(&named) != '/')
        return;
    AUTO_FREE char *file = realpath(named.bytes, NULL);
    struct stat status;
    if (!file || stat(file, &status) < 0 || !S_ISREG(status.st_mode) || !plan_baseline_hides(plan, file))
        return;
    AUTO_FREE char *beside = format_string("%s.pub", named.bytes);
    AUTO_FREE char *key = read_public_key(plan, access(beside, F_OK) == 0 ? beside : file);
    if (!key)
        return;
    cJSON *served = json_append(launch->settings, json_object());
    json_set_string(served, "path", file);
    json_set_string(served, "text", key);
}

// Returns a string to free.
static char *find_gnupg_home(const struct plan *plan)
{
    AUTO_FREE char *usual = path_join(plan->context.home, ".gnupg");
    AUTO_STRINGS strings places = {0};
    relocations_in_use(&plan->profiles, &plan->context, usual, &places);
    return TAKE(places.items[0]);
}

// gpg takes locks and updates its trust database even to verify, and looks for its agent beside those files.
// So it gets a home in scratch space.
void signing_prepare(struct launch *launch)
{
    const struct context *context = &launch->plan.context;
    if (!find_profile(&launch->plan) || !context->home || context->is_probe)
        return;
    cover_ssh_key(launch);
    AUTO_FREE char *own = find_gnupg_home(&launch->plan);
    if (!context->scratch.count || !path_is_directory(own))
        return;
    launch->gnupg_home = path_join(context->scratch.items[0], "picket-gnupg");
    environment_set(&launch->environment, "GNUPGHOME", launch->gnupg_home);
}

// Only the options that choose a key, or say how to trust or show one. Others may hold a passphrase, or be
// refused on the restricted socket.
static void plan_options(const struct launch *launch, const char *own, const char *name,
                         struct script *script)
{
    AUTO_FREE char *from = path_join(own, name), *to = path_join(launch->gnupg_home, name);
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer kept = {0};
    if (!read_text(&launch->plan, from, &text))
        return;
    for (char *rest = text.bytes, *line; (line = strsep(&rest, "\n"));)
        if (text_matches_any(line + strspn(line, " \t"),
                             STRINGS("default-key*", "local-user*", "*digest-*", "trust-model*",
                                     "trusted-key*", "keyid-format*", "*-fingerprint", "verify-options*",
                                     "list-options*", "use-keyboxd"),
                             0) &&
            line[strspn(line, " \t")] != '#')
            buffer_format(&kept, "%s\n", line);
    script_job(script, "write", to, buffer_text(&kept));
}

static void plan_copy(const struct launch *launch, const char *own, const char *name, struct script *script)
{
    AUTO_FREE char *from = path_join(own, name), *to = path_join(launch->gnupg_home, name);
    AUTO_FREE char *file = realpath(from, NULL), *directory = path_parent(to);
    if (file && is_readable(&launch->plan, file))
        script_job(script, "mkdir", directory, "copy", file, to);
}

void signing_plan(const struct launch *launch, struct script *script)
{
    if (!launch->gnupg_home)
        return;
    const struct plan *plan = &launch->plan;
    AUTO_FREE char *own = find_gnupg_home(plan);
    script_job(script, "mkdir", launch->gnupg_home);
    plan_options(launch, own, "gpg.conf", script);
    plan_options(launch, own, "common.conf", script);
    static const char *const public[] = {"pubring.kbx", "pubring.gpg", "public-keys.d/pubring.db",
                                         "trustdb.gpg"};
    for (size_t index = 0; index < ARRAY_LENGTH(public); index++)
        plan_copy(launch, own, public[index], script);

    AUTO_VECTOR entries sockets = {0};
    vector_each(source, &find_profile(plan)->lists[LIST_DISCOVERED])
        if (text_equal(source->text, "gpg-agent"))
            discovered_list(&plan->context, source, &sockets);
    AUTO_FREE char *link = path_join(launch->gnupg_home, "S.gpg-agent");
    if (sockets.count && text_starts_with(sockets.items->text, "unix:"))
        script_job(script, "link", sockets.items->text + strlen("unix:"), link);
}
