// Reads only as much of git's format as it takes to find paths. git itself is not asked, because this
// runs for every command that compiles a policy, also for a container's files.
#include "policy/git_files.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/files.h"
#include "base/text.h"
#include "policy/facts.h"

#define MAX_FILES 64
#define MAX_FILE_BYTES (1 << 20)

static const char *const path_keys[] = {"core.excludesfile=", "core.attributesfile=", "commit.template="};

// Returns a string to free.
static char *read_value(const char *at)
{
    struct buffer value = {0};
    size_t length = 0;
    bool is_quoted = false;
    for (at += strspn(at, " \t"); *at && (is_quoted || (*at != '#' && *at != ';')); at++) {
        if (*at == '"') {
            is_quoted = !is_quoted;
            continue;
        }
        at += *at == '\\' && at[1];
        buffer_add_byte(&value, *at);
        if (is_quoted || !isspace((unsigned char)*at))
            length = value.length;
    }
    buffer_truncate(&value, length);
    return buffer_take(&value);
}

static bool is_include(const char *setting)
{
    return fnmatch("include*.path=*", setting, FNM_CASEFOLD) == 0;
}

static bool names_file(const char *setting)
{
    for (size_t index = 0; index < ARRAY_LENGTH(path_keys); index++)
        if (strncasecmp(setting, path_keys[index], strlen(path_keys[index])) == 0)
            return true;
    return is_include(setting);
}

// As "section.key=value". The log keeps what is taken, so it is only the settings that name a file.
static void take_settings(char *text, strings *settings)
{
    AUTO_FREE char *section = copy_string("");
    for (char *line; settings->count < MAX_FILES && (line = strsep(&text, "\n"));) {
        line += strspn(line, " \t");
        if (*line == '[') {
            free(section);
            section = must(strndup(line + 1, strcspn(line + 1, " \t]")));
            line = strchrnul(line, ']');
            line += strspn(line, "] \t");
        }
        const char *equals = strchr(line, '=');
        if (!equals || !isalpha((unsigned char)*line))
            continue;
        AUTO_FREE char *value = read_value(equals + 1);
        AUTO_FREE char *setting =
            format_string("%s.%.*s=%s", section, (int)strcspn(line, " \t="), line, value);
        if (*value && strlen(value) < PK_TEXT_BYTES && names_file(setting))
            strings_keep(settings, TAKE(setting));
    }
}

// NULL if it depends on where git runs. Returns a string to free.
static char *path_named_by(const char *setting, const char *file, const char *home)
{
    const char *value = strchrnul(setting, '=');
    value += *value != '\0';
    AUTO_FREE char *directory = path_parent(file);
    if (text_starts_with(value, "~/"))
        return path_join(home, value + 2);
    if (*value == '/')
        return copy_string(value);
    return is_include(setting) ? path_join(directory, value) : NULL;
}

static bool is_file_or_missing(const struct view *view, const char *path)
{
    AUTO_FREE char *resolved = resolve_path(view, path);
    struct stat status;
    return !resolve_stat(view, resolved, &status) || S_ISREG(status.st_mode);
}

void git_files_find(const struct view *view, const char *home, strings *files)
{
    if (!home)
        return;
    AUTO_STRINGS strings sources = {0}; // Grows as includes are found.
    strings_keep(&sources, path_join(home, ".gitconfig"));
    strings_keep(&sources, path_join(home, ".config/git/config"));
    for (size_t index = 0; index < sources.count; index++) {
        AUTO_FREE char *source = resolve_path(view, sources.items[index]);
        AUTO_STRINGS strings settings = {0};
        facts_extract(view->root, source, MAX_FILE_BYTES, take_settings, &settings);
        vector_each(setting, &settings) {
            AUTO_FREE char *path = path_named_by(*setting, sources.items[index], home);
            if (!path || files->count >= MAX_FILES || !is_file_or_missing(view, path))
                continue;
            strings_add_unique(files, path);
            if (is_include(*setting))
                strings_add_unique(&sources, path);
        }
    }
}
