// npm skips a settings file that it cannot open, without a word, and with it such settings as ignore-scripts.
// So those of a file that is blocked for its token reach npm as the user's own, in scratch space.
#include <ctype.h>
#include <fnmatch.h>

#include "base/files.h"
#include "base/text.h"
#include "launch/launch.h"
#include "policy/search.h"

#define MAX_FILE_BYTES (256 << 10)
#define USER_VARIABLE "npm_config_userconfig"
#define USER_VARIABLE_IN_CAPITALS "NPM_CONFIG_USERCONFIG"

typedef bool setting_filter(const char *key, const char *value);

static bool is_switch(const char *key, const char *value)
{
    return text_equal(value, "true") || text_equal(value, "false");
}

static bool is_no_secret(const char *key, const char *value)
{
    bool is_variable = text_starts_with(value, "${") && strcspn(value, "}") + 1 == strlen(value);
    return is_variable || is_switch(key, value) ||
           !text_matches_any(key, STRINGS("*auth*", "*token*", "*secret*", "*passw*", "*key*"), FNM_CASEFOLD);
}

static char *trim(char *text)
{
    text += strspn(text, " \t");
    for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    return text;
}

// A comment may hold an old token.
static char *drop_comment(char *text)
{
    text = trim(text);
    char *closing = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
    char *comment = strpbrk(closing ? closing : text, ";#");
    if (comment)
        *comment = '\0';
    return trim(text);
}

// A registry's or a proxy's address is still needed without its password.
static void drop_user_info(char *value)
{
    char *scheme_end = strstr(value, "://"), *host = scheme_end ? scheme_end + strlen("://") : NULL;
    const char *at = host ? memrchr(host, '@', strcspn(host, "/")) : NULL;
    if (at)
        memmove(host, at + 1, strlen(at + 1) + 1);
}

static void add_settings(struct buffer *settings, const char *file, setting_filter *keeps)
{
    AUTO_BUFFER struct buffer text = {0};
    search_read(NULL, file, MAX_FILE_BYTES, &text);
    for (char *rest = text.bytes, *line; (line = strsep(&rest, "\r\n"));) {
        char *key = trim(strsep(&line, "="));
        if (!line || strpbrk(key, ";#"))
            continue;
        drop_user_info(line);
        const char *value = drop_comment(line);
        if (keeps(key, value))
            buffer_format(settings, "%s=%s\n", key, value);
    }
}

// The nearest at or above where the command starts, or else the only one. May be NULL.
static const char *choose_project_file(const strings *files, const char *start)
{
    const char *nearest = NULL;
    vector_each(file, files) {
        AUTO_FREE char *directory = path_parent(*file);
        if (path_is_within(start, directory) && (!nearest || strlen(*file) > strlen(nearest)))
            nearest = *file;
    }
    return nearest || files->count != 1 ? nearest : files->items[0];
}

// Resolved, or NULL. Returns a string to free.
static char *find_user_file(const char *home)
{
    const char *named = getenv(USER_VARIABLE) ? getenv(USER_VARIABLE) : getenv(USER_VARIABLE_IN_CAPITALS);
    AUTO_FREE char *usual = home ? path_join(home, ".npmrc") : NULL;
    return named || usual ? realpath(named ? named : usual, NULL) : NULL;
}

void npmrc_prepare(struct launch *launch, const char *scratch)
{
    const struct plan *plan = &launch->plan;
    AUTO_STRINGS strings hidden = {0};
    plan_list_hidden_npmrc(plan, &hidden);
    const char *project = scratch ? choose_project_file(&hidden, launch->start_directory) : NULL;
    // An earlier sandbox could have linked the name to any file, to be given its lines.
    struct stat status;
    if (project && (lstat(project, &status) < 0 || !S_ISREG(status.st_mode)))
        project = NULL;
    plan_say_findings(plan, project);

    AUTO_BUFFER struct buffer settings = {0};
    AUTO_FREE char *user = scratch ? find_user_file(plan->context.home) : NULL;
    if (user && plan_baseline_hides(plan, user))
        add_settings(&settings, user, is_switch);
    else if (user && project && query_path(plan_rules(plan), user, PK_KIND_FILE, false).class == PK_ALLOWED)
        search_read(NULL, user, MAX_FILE_BYTES, &settings);
    // Of two lines with one key, npm takes the later.
    if (project) {
        buffer_add_byte(&settings, '\n');
        add_settings(&settings, project, is_no_secret);
    }
    if (!settings.length)
        return;
    launch->npm_file = path_join(scratch, "picket-npmrc");
    launch->npm_settings = buffer_take(&settings);
    environment_set(&launch->environment, USER_VARIABLE_IN_CAPITALS, NULL);
    environment_set(&launch->environment, USER_VARIABLE, launch->npm_file);
}
