#include "remedy/scope.h"

#include <ctype.h>
#include <fnmatch.h>

#include "automaton/glob.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "remedy/secrets.h"

#define SEPARATORS "._-~#"
#define MOST_EXAMINED 1000

// clang-format off
// A job takes many packages from one of these, and stops at the first that it cannot read.
static const char *const stores[] = {
    "*/node_modules", "*/site-packages", "*/dist-packages", "*/.m2/repository", "*/pkg/mod", "*/.gem", "*/.pub-cache",
    "*/.pnpm-store", "*/pnpm/store", "*/.nuget/packages", "*/.cargo/registry", "*/.gradle/caches", NULL,
};
// An SDK or other installation has both of a pair.
static const char *const installations[][2] = {
    {"bin", "lib"}, {"bin", "lib64"}, {"bin", "libexec"}, {"bin", "pkg/tool"}, {"bin/flutter", "packages"},
    {"platforms", "licenses"}, {"dotnet", "shared"},
};
// From the home on. A tool keeps its logins a level above, as in ~/.m2 and ~/.gradle.
static const char *const tool_folders[] = {".*/*", ".local/*/*", NULL};
static const char *const manifests[] = {
    "package.json", "Cargo.toml", "go.mod", "pyproject.toml", "setup.py", "pom.xml", "build.gradle",
    "build.gradle.kts", "CMakeLists.txt", "meson.build", "Gemfile", "composer.json", NULL,
};
// Right beneath a home.
static const char *const project_folders[] = {
    "src", "source", "code", "dev", "git", "github", "repos", "projects", "work", "workspace", "workspaces", NULL,
};
// clang-format on

// A home, the settings in one, or a top-level directory.
static bool directory_is_broad(const char *path)
{
    static const char *const broad[] = {"/home/*",  "/var/*",       "/run/user",      "/run/user/*", "/mnt/*",
                                        "/media/*", "/mnt/*/Users", "/mnt/*/Users/*", NULL};
    const char *home = getenv("HOME");
    return path_name(path) == path + 1 || (home && path_is_within(home, path)) ||
           fnmatch("*/.local/s[ht]a[rt]e", path, 0) == 0 || text_matches_any(path, broad, FNM_PATHNAME) ||
           text_is_any(path_name(path),
                       STRINGS(".config", ".cache", ".local", "Documents", "Downloads", "Desktop"));
}

// The path from the home on, or NULL if it is not beneath that.
static const char *within_home(const struct surroundings *surroundings, const char *path)
{
    const char *home = surroundings->home ? surroundings->home : getenv("HOME");
    return home && *home && path_is_within(path, home) && path[strlen(home)] ? path + strlen(home) + 1 : NULL;
}

static bool holds(const char *directory, const char *name)
{
    AUTO_FREE char *path = path_join(directory, name);
    return lstat(path, &(struct stat){0}) == 0;
}

static bool has_manifest(const char *directory)
{
    for (const char *const *name = manifests; *name; name++)
        if (holds(directory, *name))
            return true;
    return false;
}

// Returns whether it could. Inside a sandbox, trying would be one more denial.
static bool list_names(const char *directory, strings *names)
{
    return !getenv(SANDBOX_VARIABLE) && directory_list(AT_FDCWD, directory, names) == 0;
}

static bool is_project(const char *directory)
{
    return holds(directory, ".git") || has_manifest(directory);
}

// A project's own submodules and packages are no others. A tool's folder holds what the tool has fetched.
static bool holds_projects(const struct surroundings *surroundings, const char *directory)
{
    const char *relative = within_home(surroundings, directory);
    if (is_project(directory) || text_matches_any(directory, stores, FNM_LEADING_DIR))
        return false;
    if (relative && text_matches_any(relative, project_folders, FNM_CASEFOLD))
        return true;
    AUTO_STRINGS strings names = {0};
    list_names(directory, &names);
    for (size_t index = 0; index < names.count && index < MOST_EXAMINED; index++) {
        AUTO_FREE char *path = path_join(directory, names.items[index]);
        if (path_is_directory(path) &&
            (relative && *relative == '.' ? holds(path, ".git") : is_project(path)))
            return true;
    }
    return false;
}

bool scope_is_too_wide(const struct surroundings *surroundings, const char *directory)
{
    AUTO_FREE char *current = surroundings->workspace ? NULL : getcwd(NULL, 0);
    const char *workspace = surroundings->workspace ? surroundings->workspace : current;
    return directory_is_broad(directory) ||
           (surroundings->home && path_is_within(surroundings->home, directory)) ||
           (workspace && path_is_within(workspace, directory)) || holds_projects(surroundings, directory);
}

static bool is_store(const struct surroundings *surroundings, const char *directory)
{
    return text_matches_any(directory, stores, 0);
}

static bool is_installation(const struct surroundings *surroundings, const char *directory)
{
    for (size_t index = 0; index < ARRAY_LENGTH(installations); index++)
        if (holds(directory, installations[index][0]) && holds(directory, installations[index][1]))
            return true;
    return false;
}

static bool is_tool_folder(const struct surroundings *surroundings, const char *directory)
{
    const char *relative = within_home(surroundings, directory);
    return relative && text_matches_any(relative, tool_folders, FNM_PATHNAME);
}

static bool is_package(const struct surroundings *surroundings, const char *directory)
{
    return has_manifest(directory);
}

typedef bool directory_test(const struct surroundings *surroundings, const char *directory);

// Of the directories above a path that pass the test and are not too wide. Returns a string to free, or NULL.
static char *find_above(const struct surroundings *surroundings, const char *path, directory_test *test,
                        bool wants_outermost)
{
    AUTO_FREE char *directory = copy_string(path);
    char *found = NULL;
    for (char *slash; (!found || wants_outermost) && (slash = strrchr(directory, '/')) > directory;) {
        *slash = '\0';
        if (!test(surroundings, directory))
            continue;
        if (scope_is_too_wide(surroundings, directory))
            break;
        free(found);
        found = copy_string(directory);
    }
    return found;
}

// Whatever may be written in an installation or a package runs outside later, so those are only for reading.
char *scope_find_whole(const struct surroundings *surroundings, const char *path, bool writing)
{
    char *installation = writing ? NULL : find_above(surroundings, path, is_installation, true);
    char *store = find_above(surroundings, path, is_store, true);
    // Of two that hold one another, as Node does its modules and a store does a gem, the job needs the outer.
    if (installation && store && strlen(store) < strlen(installation))
        free(TAKE(installation));
    if (installation)
        free(TAKE(store));
    char *found = installation ? installation : store;
    if (!found)
        found = find_above(surroundings, path, is_tool_folder, true);
    return found || writing ? found : find_above(surroundings, path, is_package, false);
}

// A process's number, a hash, or what mkstemp makes.
static bool looks_random(const char *word, size_t length)
{
    size_t digits = 0, capitals = 0, hex_digits = 0;
    for (size_t index = 0; index < length; index++) {
        digits += isdigit((unsigned char)word[index]) != 0;
        capitals += index && isupper((unsigned char)word[index]);
        hex_digits += isxdigit((unsigned char)word[index]) != 0;
    }
    return (digits == length && length >= 2) || (length >= 8 && digits && hex_digits == length) ||
           (length >= 6 && digits + capitals >= 2 && capitals && digits + capitals < length - 1);
}

static bool is_temporary_word(const char *word, size_t length)
{
    AUTO_FREE char *text = must(strndup(word, length));
    return text_matches_any(text, STRINGS("tmp", "temp", "tmp??????", "tmp????????"), FNM_CASEFOLD);
}

static bool is_staged_for_sibling(const char *path, const char *word)
{
    AUTO_FREE char *sibling =
        word > path_name(path) + 1 ? must(strndup(path, (size_t)(word - 1 - path))) : NULL;
    struct stat status;
    return sibling && lstat(sibling, &status) == 0 && S_ISREG(status.st_mode);
}

// Where the name starts to differ from one time to the next, or NULL. A date or a version is no such part, so
// it takes "tmp" too, or a file that the name is made from.
static const char *find_changing_part(const char *path)
{
    const char *first = NULL;
    bool is_temporary = false, changes = false;
    for (const char *word = path_name(path); *(word += strspn(word, SEPARATORS));) {
        size_t length = strcspn(word, SEPARATORS);
        bool is_marked = is_temporary_word(word, length), is_random = looks_random(word, length);
        if (!first && (is_marked || is_random))
            first = word;
        is_temporary |= is_marked || (is_random && is_staged_for_sibling(path, word));
        // Python's names can have "_" among their random letters.
        changes |=
            is_random || (is_marked && (length > strlen("temp") || strlen(word) == strlen("tmp.XXXXXXXXXX")));
        word += length;
    }
    const char *name = path_name(path);
    if (text_starts_with(name, "tmp") && strlen(name) == strlen("tmpXXXXXXXX") && !strchr(name, '.'))
        return name;
    return is_temporary && changes ? first : NULL;
}

bool scope_is_temporary(const char *path)
{
    return find_changing_part(path) && !path_is_directory(path);
}

// "state.json.tmp.4711" is about to become "state.json", so that is matched too.
char *scope_temporary_pattern(const char *path)
{
    const char *name = path_name(path), *changing = find_changing_part(path);
    bool has_stem = changing > name + strspn(name, SEPARATORS);
    size_t marker = strncasecmp(changing, "tmp", strlen("tmp")) == 0 ? strlen("tmp") : 0;
    marker += marker && strchr(SEPARATORS, changing[marker]);
    AUTO_FREE char *prefix =
        must(strndup(name, has_stem ? (size_t)(changing - 1 - name) : (size_t)(changing - name) + marker));
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *bare = path_join(parent, prefix);
    // Tools try / and /home to see how far up they can write, and expect to fail.
    if (path_name(parent) == parent + 1 || !prefix[strspn(prefix, SEPARATORS)] || path_is_directory(bare))
        return NULL;
    AUTO_STRINGS strings names = {0};
    // The sandbox chose the name, and "s.tmp.4711" must not get it "s*".
    if (!list_names(parent, &names) && !holds(parent, prefix) &&
        !strchr(SEPARATORS, prefix[strlen(prefix) - 1]))
        return NULL;
    vector_each(other, &names) {
        AUTO_FREE char *sibling = text_starts_with(*other, prefix) ? path_join(parent, *other) : NULL;
        if (sibling && !text_equal(*other, prefix) &&
            (path_is_directory(sibling) || path_looks_secret(*other)))
            return NULL;
    }
    AUTO_FREE char *quoted = glob_quote(prefix);
    return format_string("%s*", quoted);
}

static char *temporary_entry(const char *path, const char *parent)
{
    AUTO_FREE char *pattern = scope_temporary_pattern(path);
    AUTO_FREE char *quoted = glob_quote(parent);
    return pattern ? path_join(quoted, pattern) : NULL;
}

char *scope_entry(const struct surroundings *surroundings, const char *path, bool writing)
{
    bool is_directory = path_is_directory(path);
    if (path_looks_secret(path) && !is_directory && !text_matches_any(path, stores, FNM_LEADING_DIR))
        return glob_quote(path);
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *inside = is_directory ? path_join(path, "-") : copy_string(path);
    AUTO_FREE char *whole = scope_find_whole(surroundings, inside, writing);
    if (whole)
        return glob_quote(whole);
    if (is_directory)
        return scope_is_too_wide(surroundings, path) ? NULL : glob_quote(path);
    bool is_temporary = writing && scope_is_temporary(path);
    // Its neighbours are usually wanted next, but one file is no reason to make a whole project writable.
    if (!scope_is_too_wide(surroundings, parent) && (!writing || is_temporary || !is_project(parent)))
        return glob_quote(parent);
    return is_temporary ? temporary_entry(path, parent) : glob_quote(path);
}
