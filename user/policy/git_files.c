// Reads only as much of git's format as it takes to find paths. git itself is not asked, because this
// runs for every command that compiles a policy, also for a container's files.
#include "policy/git_files.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/files.h"
#include "base/text.h"

#define MAX_FILES 64
#define MAX_FILE_BYTES (1 << 20)

static const char *const path_keys[] = {"core.excludesfile", "core.attributesfile", "commit.template"};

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

struct search {
    const struct view *view;
    const char *home;
    strings settings; // Grows as includes are found.
    strings *files;
};

static void take_setting(struct search *search, const char *file, const char *key, const char *value)
{
    bool is_include = fnmatch("include*.path", key, FNM_CASEFOLD) == 0, is_path = is_include;
    for (size_t index = 0; index < ARRAY_LENGTH(path_keys); index++)
        is_path |= strcasecmp(key, path_keys[index]) == 0;
    AUTO_FREE char *directory = path_parent(file);
    AUTO_FREE char *path = text_starts_with(value, "~/")  ? path_join(search->home, value + 2)
                           : *value == '/'                ? copy_string(value)
                           : is_include && *value != '\0' ? path_join(directory, value)
                                                          : NULL;
    AUTO_FREE char *resolved = is_path && path ? resolve_path(search->view, path) : NULL;
    struct stat status;
    if (!resolved || search->files->count >= MAX_FILES ||
        (resolve_stat(search->view, resolved, &status) && !S_ISREG(status.st_mode)))
        return;
    strings_add_unique(search->files, path);
    if (is_include)
        strings_add_unique(&search->settings, path);
}

static void read_settings(struct search *search, const char *file)
{
    const struct view *view = search->view;
    AUTO_FREE char *resolved = resolve_path(view, file);
    AUTO_FREE char *outside = format_string("%s%s", view->root ? view->root : "", resolved);
    AUTO_BUFFER struct buffer text = {0};
    struct stat status;
    if (!resolve_stat(view, resolved, &status) || !S_ISREG(status.st_mode) ||
        file_read(AT_FDCWD, outside, MAX_FILE_BYTES, &text) < 0)
        return;
    AUTO_FREE char *section = copy_string("");
    for (char *rest = text.bytes, *line; (line = strsep(&rest, "\n"));) {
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
        AUTO_FREE char *key = format_string("%s.%.*s", section, (int)strcspn(line, " \t="), line);
        AUTO_FREE char *value = read_value(equals + 1);
        take_setting(search, file, key, value);
    }
}

void git_files_find(const struct view *view, const char *home, strings *files)
{
    if (!home)
        return;
    struct search search = {view, home, .files = files};
    strings_keep(&search.settings, path_join(home, ".gitconfig"));
    strings_keep(&search.settings, path_join(home, ".config/git/config"));
    for (size_t index = 0; index < search.settings.count; index++)
        read_settings(&search, search.settings.items[index]);
    strings_free(&search.settings);
}
