// A tool skips a settings file that it cannot open, and with it such settings as ignore-scripts, or it dies.
// So a copy without the credentials is mounted over the file. The path stays blocked: if the host replaces
// the file, the mount goes, and nothing is readable there.
#include "policy/settings.h"

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "base/tokens.h"
#include "launch/launch.h"
#include "policy/search.h"

// Each takes a descriptor and a mount.
#define MAX_COPIES 200

static bool is_readable(const struct plan *plan, const char *file)
{
    return query_path(plan_rules(plan), file, PK_KIND_FILE, false).class == PK_ALLOWED;
}

// No symlink is followed, since an earlier sandbox could have made one to be given any file's lines.
static int read_settings(const char *path, struct buffer *text)
{
    int result = search_read(NULL, path, MAX_SETTINGS_BYTES, text);
    struct stat status;
    if (result == -ENODATA && lstat(path, &status) == 0 && S_ISREG(status.st_mode))
        return 0;
    return result < 0 ? fail(-result, "%s", result == -EFBIG ? "it is too large" : "it cannot be read") : 0;
}

static int add_copy(const cJSON *listed, const char *path, cJSON *served)
{
    if (json_is_true(listed, "isMisplaced"))
        return fail(ELOOP, "it is among other secrets, or behind a symlink that a sandbox could have made");
    AUTO_BUFFER struct buffer text = {0};
    AUTO_SETTINGS_COPY struct settings_copy copy = {0};
    TRY(read_settings(path, &text));
    TRY(settings_copy(listed, &text, &copy));
    json_set_string(served, "text", buffer_text(&copy.text));
    return 0;
}

static void serve(struct launch *launch, const cJSON *listed, strings *copied)
{
    const struct plan *plan = &launch->plan;
    AUTO_FREE char *path = json_raw_string(listed, "path");
    bool is_of_project = json_is_true(listed, "isOfProject");
    if (is_of_project && !plan_found_secret(plan, path))
        return;
    AUTO_FREE char *target = json_is_true(listed, "isMisplaced") ? realpath(path, NULL) : NULL;
    const char *file = target ? target : path;
    cJSON *served = json_append(launch->settings, json_object());
    json_set_string(served, "path", path);
    json_copy_member(served, listed, "inCache");
    bool applies = is_readable(plan, file) || strings_contain(copied, file);
    if (!applies && plan_baseline_hides(plan, file)) {
        applies = (copied->count < MAX_COPIES ? add_copy(listed, path, served)
                                              : fail(E2BIG, "%d files have a copy already", MAX_COPIES)) == 0;
        if (applies)
            strings_add(copied, path);
        else if (!is_of_project)
            say("the settings in %s do not apply, as %s", path, error_message());
    }
    json_set_bool(served, "isLinked", applies && !json_is_true(listed, "isFoundAnyway"));
}

void settings_prepare(struct launch *launch)
{
    AUTO_STRINGS strings copied = {0};
    launch->settings = json_array();
    // A probe tests the rules on the real files.
    json_each(listed, launch->plan.context.is_probe ? NULL : launch->plan.compiled.settings)
        serve(launch, listed, &copied);
    plan_say_findings(&launch->plan, &copied);
}

bool settings_have_copy(const struct launch *launch, const char *file)
{
    AUTO_FREE char *escaped = text_escaped(file);
    json_each(served, launch->settings)
        if (json_member(served, "text") && text_equal(json_string(served, "path", ""), escaped))
            return true;
    return false;
}

// Yarn dies on a ${NAME} that is not set, and pnpm drops the whole file. A project's is usually committed,
// so a copy would show in git as a change.
void settings_define_variables(struct launch *launch)
{
    json_each(listed, launch->plan.compiled.settings) {
        AUTO_FREE char *path = json_raw_string(listed, "path");
        AUTO_BUFFER struct buffer text = {0};
        if (!json_is_true(listed, "expandsVariables") || read_settings(path, &text) < 0)
            continue;
        for (const char *at = buffer_text(&text); (at = strstr(at, "${"));) {
            at += strlen("${");
            AUTO_FREE char *name = must(strndup(at, token_name_length(at, 0)));
            name[strcspn(name, "-")] = '\0';
            // With a fallback, it does without.
            if (at[strlen(name)] == '}' && getenv(name) && !environment_get(&launch->environment, name))
                environment_set(&launch->environment, name, "");
        }
    }
}

void settings_plan_mounts(const struct launch *launch, struct script *script)
{
    size_t count = 0;
    json_each(served, launch->settings)
        count += json_member(served, "text") != NULL;
    AUTO_FREE char *spelt = format_string("%zu", count);
    if (count)
        script_step(script, "copies", spelt);
    json_each(served, launch->settings) {
        AUTO_FREE char *path = json_raw_string(served, "path"), *text = json_raw_string(served, "text");
        if (!text)
            continue;
        const char *slot = script_next_slot(script);
        script_step(script, "restore", slot, path);
        script_job(script, "fill", slot, text);
    }
}

void settings_plan_links(const struct launch *launch, struct script *script)
{
    json_each(served, launch->cache ? launch->settings : NULL) {
        AUTO_FREE char *path = json_raw_string(served, "path"), *name = json_raw_string(served, "inCache");
        AUTO_FREE char *link = name ? path_join(launch->cache, name) : NULL;
        if (link)
            script_job(script, json_is_true(served, "isLinked") ? "cover" : "unlink", path, link);
    }
}
