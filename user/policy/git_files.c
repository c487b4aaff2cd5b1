#include "policy/git_files.h"

#include <fnmatch.h>

#include "base/files.h"
#include "base/text.h"
#include "policy/facts.h"

#define MAX_FILES 64
#define MAX_FILE_BYTES (1 << 20)

#define WORD_BREAKS " \t\"';|&!"

static const char *const path_keys[] = {"core.excludesfile", "core.attributesfile", "commit.template"};

// facts_extract passes its function nothing of its own.
static const profiles *describing;

bool git_setting_is_include(const char *key)
{
    return fnmatch("include*.path", key, FNM_CASEFOLD) == 0;
}

static bool names_file(const char *key)
{
    for (size_t index = 0; index < ARRAY_LENGTH(path_keys); index++)
        if (strcasecmp(key, path_keys[index]) == 0)
            return true;
    return git_setting_is_include(key);
}

static bool names_program(const char *key)
{
    vector_each(profile, describing)
        vector_each(entry, &profile->policy.lists[LIST_GIT_PROGRAMS])
            if (fnmatch(entry->text, key, FNM_CASEFOLD) == 0)
                return true;
    return false;
}

static void take_path(strings *taken, const char *key, const char *path)
{
    if (*path && strlen(path) < PK_TEXT_BYTES && taken->count < MAX_FILES)
        strings_format(taken, "%s=%s", key, path);
}

// As "key=path". The log keeps what is taken, so it is only what names a file.
static void take_paths(char *text, strings *taken)
{
    AUTO_GIT_SETTINGS git_settings settings = {0};
    git_config_parse(text, &settings);
    vector_each(setting, &settings) {
        if (names_file(setting->key) || text_equal(setting->key, GIT_HOOKS_KEY))
            take_path(taken, git_setting_is_include(setting->key) ? "include.path" : setting->key,
                      setting->value);
        for (char *rest = names_program(setting->key) ? setting->value : NULL, *word;
             (word = strsep(&rest, WORD_BREAKS));)
            if (strpbrk(word, "./") && !strpbrk(word, ":=@"))
                take_path(taken, GIT_PROGRAM_KEY, word);
    }
}

void git_files_read(const struct resolve_options *options, const profiles *all, const char *file,
                    git_settings *paths)
{
    AUTO_STRINGS strings taken = {0};
    describing = all;
    facts_extract(options->root, file, MAX_FILE_BYTES, take_paths, &taken);
    vector_each(line, &taken) {
        size_t length = strcspn(*line, "=");
        if ((*line)[length])
            vector_push(paths, {must(strndup(*line, length)), copy_string(*line + length + 1)});
    }
}

// NULL if it depends on where git runs. Returns a string to free.
static char *path_named_by(const struct git_setting *setting, const char *file, const char *home)
{
    AUTO_FREE char *directory = path_parent(file);
    if (text_starts_with(setting->value, "~/"))
        return path_join(home, setting->value + 2);
    if (*setting->value == '/')
        return copy_string(setting->value);
    return git_setting_is_include(setting->key) ? path_join(directory, setting->value) : NULL;
}

static bool is_file_or_missing(const struct resolve_options *options, const char *path)
{
    AUTO_FREE char *resolved = resolve_path(options, path);
    struct stat status;
    return !resolve_stat(options, resolved, &status) || S_ISREG(status.st_mode);
}

void git_files_find(const struct resolve_options *options, const profiles *all, const char *home,
                    strings *files)
{
    if (!home)
        return;
    AUTO_STRINGS strings sources = {0}; // Grows as includes are found.
    strings_keep(&sources, path_join(home, ".gitconfig"));
    strings_keep(&sources, path_join(home, ".config/git/config"));
    for (size_t index = 0; index < sources.count; index++) {
        AUTO_FREE char *source = resolve_path(options, sources.items[index]);
        AUTO_GIT_SETTINGS git_settings settings = {0};
        git_files_read(options, all, source, &settings);
        vector_each(setting, &settings) {
            AUTO_FREE char *path =
                names_file(setting->key) ? path_named_by(setting, sources.items[index], home) : NULL;
            if (!path || files->count >= MAX_FILES || !is_file_or_missing(options, path))
                continue;
            strings_add_unique(files, path);
            if (git_setting_is_include(setting->key))
                strings_add_unique(&sources, path);
        }
    }
}
