// git dies on a settings file that exists and cannot be opened, so it is given another.
#include <regex.h>
#include <sys/param.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "launch/launch.h"
#include "policy/git_files.h"

static void list_files(const char *home, strings *files)
{
    const char *named = getenv("GIT_CONFIG_GLOBAL"), *base = getenv("XDG_CONFIG_HOME");
    strings_keep(files, named ? copy_string(named) : path_join(home, ".gitconfig"));
    if (named)
        return;
    strings_keep(files,
                 base && *base ? path_join(base, "git/config") : path_join(home, ".config/git/config"));
    git_files_find(&(struct resolve_options){0}, &(profiles){0}, home, files);
}

static bool exists_out_of_reach(const struct plan *plan, const char *path)
{
    AUTO_FREE char *file = realpath(path, NULL);
    struct verdict verdict =
        file ? query_path(plan_rules(plan), file, PK_KIND_FILE, false) : (struct verdict){0};
    return verdict.class != PK_ALLOWED && !verdict.audited;
}

// NULL unless the file is blocked for a token alone.
static const struct found_secret *find_token(const struct plan *plan, const char *path)
{
    AUTO_FREE char *file = realpath(path, NULL);
    vector_each(secret, &plan->compiled.secrets)
        if (file && secret->holding && text_equal(secret->path, path) && plan_baseline_hides(plan, file))
            return secret;
    return NULL;
}

// The first such file, if every one that is out of reach is such.
static const struct found_secret *find_only_tokens(const struct plan *plan, const strings *files)
{
    const struct found_secret *first = NULL;
    vector_each(file, files) {
        const struct found_secret *secret = find_token(plan, *file);
        if (!secret && exists_out_of_reach(plan, *file))
            return NULL;
        first = first ? first : secret;
    }
    return first;
}

static void add_quoted(struct buffer *text, const char *start, size_t length)
{
    buffer_add_byte(text, '"');
    for (const char *at = start; at < start + length; at++) {
        if (strchr("\"\\\n", *at))
            buffer_add_byte(text, '\\');
        buffer_add_byte(text, (char)(*at == '\n' ? 'n' : *at));
    }
    buffer_add_byte(text, '"');
}

// `key` is "section.name" or "section.subsection.name".
static void add_heading(struct buffer *text, const char *key, const char *previous)
{
    const char *first = strchr(key, '.'), *last = strrchr(key, '.');
    size_t length = (size_t)(last + 1 - key);
    if (strncmp(key, previous, length) == 0 && !strchr(previous + length, '.'))
        return;
    buffer_format(text, "[%.*s%s", (int)(first - key), key, first < last ? " " : "");
    if (first < last)
        add_quoted(text, first + 1, (size_t)(last - first - 1));
    buffer_add_string(text, "]\n");
}

// `value` is NULL for a bare name.
static void add_setting(struct buffer *text, const char *key, const char *value)
{
    buffer_format(text, "\t%s%s", strrchr(key, '.') + 1, value ? " = " : "");
    if (value)
        add_quoted(text, value, strlen(value));
    buffer_add_byte(text, '\n');
}

// With no `secret`, only the user's name and email are kept.
static bool is_kept(const char *key, const char *value, const regex_t *secret)
{
    if (!secret)
        return text_equal(key, "user.name") || text_equal(key, "user.email");
    AUTO_FREE char *line = format_string("%s=%s", key, value ? value : "");
    return strchr(key, '.') && !text_starts_with(key, "include.") && !text_starts_with(key, "includeif.") &&
           regexec(secret, line, 0, NULL, 0) == REG_NOMATCH;
}

// Asked in the workspace, git applies the conditional includes that it would there. It runs nothing for this.
static char *copy_settings(const struct launch *launch, const regex_t *secret)
{
    char *query[] = {"git",    "-C", launch->plan.context.workspace, "config", "--show-scope", "--list",
                     "--null", NULL};
    AUTO_BUFFER struct buffer settings = {0};
    if (launch_run_outside(launch, query, &settings) < 0)
        return NULL;
    struct buffer file = {0};
    const char *previous = "";
    for (size_t at = 0; at < settings.length;) {
        const char *scope = settings.bytes + at;
        char *value = settings.bytes + MIN(at + strlen(scope) + 1, settings.length);
        at = (size_t)(value - settings.bytes) + strlen(value) + 1;
        const char *key = strsep(&value, "\n");
        if (!text_equal(scope, "global") || !is_kept(key, value, secret))
            continue;
        add_heading(&file, key, previous);
        add_setting(&file, key, value);
        previous = key;
    }
    return buffer_take(&file);
}

// NULL for nothing.
static char *replace_settings(const struct launch *launch, const strings *files)
{
    // Asking git would be a tenth of a start.
    bool has_settings = false;
    vector_each(file, files)
        has_settings |= access(*file, F_OK) == 0;
    if (!has_settings)
        return NULL;
    const struct found_secret *token = find_only_tokens(&launch->plan, files);
    regex_t secret;
    if (!token || regcomp(&secret, token->holding, SECRET_EXPRESSION_FLAGS) != 0)
        return copy_settings(launch, NULL);
    say("%s holds a token, so it is blocked; git gets its other settings from a copy", token->path);
    char *copy = copy_settings(launch, &secret);
    regfree(&secret);
    return copy;
}

void gitconfig_prepare(struct launch *launch, const char *scratch)
{
    AUTO_STRINGS strings files = {0};
    if (launch->plan.context.home)
        list_files(launch->plan.context.home, &files);
    bool needs_stand_in = launch->scratch_home;
    vector_each(file, &files)
        needs_stand_in = needs_stand_in || exists_out_of_reach(&launch->plan, *file);
    if (!needs_stand_in)
        return;
    const char *home = launch->scratch_home;
    launch->git_settings = home ? path_join(home, ".gitconfig") : path_join(scratch, "picket-gitconfig");
    environment_set(&launch->environment, "GIT_CONFIG_GLOBAL", home ? NULL : launch->git_settings);
    launch->git_identity = replace_settings(launch, &files);
}
