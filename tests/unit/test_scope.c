// How much a hint proposes for a path, in a home that is lived in.
#include "support.h"
#include "tree.h"

#include "remedy/scope.h"

#define READ false
#define WRITE true

static const char *const files[] = {
    "src/app/package.json",
    "src/other/.git/HEAD",
    "src/tsconfig.json",
    "src/lib/CMakeLists.txt",
    "src/lib/include/a.h",
    "src/bin/tool",
    "clients/one/.git/HEAD",
    "clients/two/go.mod",
    "clients/notes.txt",
    ".sdkman/candidates/java/21/bin/java",
    ".sdkman/candidates/java/21/lib/server/libjvm.so",
    "Android/Sdk/platforms/android-34/android.jar",
    "Android/Sdk/licenses/android",
    ".gem/gems/rake/bin/rake",
    ".gem/gems/rake/lib/rake.rb",
    ".cache/browsers/chromium-1/package.json",
    ".tool.json",
    "tmp/notes",
    "data/a.csv",
};

static void the_narrowest_entry_that_serves_the_job(void **state)
{
    static const struct {
        bool writing;
        const char *path, *entry;
    } cases[] = {
        {READ, "src/tsconfig.json", "src/tsconfig.json"},
        {READ, "src"},
        {READ, "src/lib/include/a.h", "src/lib"},
        {READ, "src/other", "src/other"},
        {READ, "src/node_modules/a/lib/b.js", "src/node_modules"},
        {READ, "clients/notes.txt", "clients/notes.txt"},
        {READ, "clients"},
        {READ, "data/a.csv", "data"},
        {READ, "data/token.json", "data/token.json"},
        {READ, ".m2/repository/org/a/jwt-token/1.0/a-1.0.pom", ".m2/repository"},
        {READ, ".sdkman/candidates/java/21/lib/server/libjvm.so", ".sdkman/candidates/java/21"},
        {READ, "Android/Sdk/platforms/android-34/android.jar", "Android/Sdk"},
        {READ, ".gem/gems/rake/lib/rake.rb", ".gem"},
        {READ, ".cache/browsers/chromium-1/package.json", ".cache/browsers"},
        {READ, ".local/share/tool/v1/a/b", ".local/share/tool"},
        {WRITE, ".ivy2/cache/org.a/b/ivy.xml", ".ivy2/cache"},
        {WRITE, "src/lib/build", "src/lib/build"},
        {WRITE, "src/lib/include/a.h", "src/lib/include"},
        {WRITE, "src/report.txt", "src/report.txt"},
        {WRITE, "report-2026.txt", "report-2026.txt"},
        {WRITE, "data/tmpk3_x9q2m", "data"},
        {WRITE, "_tmp_252_9f86d081884c7d659a2feaa0c55ad015", "_tmp_*"},
        {WRITE, "src/_tmp_252_9f86d081884c7d659a2feaa0c55ad015", "src/_tmp_*"},
        {WRITE, ".tool.json.4711", ".tool.json*"},
        {WRITE, ".new.json.tmp.4711.1767323045678", ".new.json*"},
        // These would open ~/tmp and ~/src too.
        {WRITE, "tmpk3_x9q2m"},
        {WRITE, "sr.tmp.4711"},
    };
    each_case(file, files) {
        AUTO_FREE char *path = path_join("/home", *file);
        tree_write(path, BYTES("text"));
    }
    struct surroundings surroundings = {(char *)tree_path("/home/src/app"), (char *)tree_path("/home")};
    each_case(item, cases) {
        AUTO_FREE char *path = path_join(surroundings.home, item->path);
        AUTO_FREE char *entry = scope_entry(&surroundings, path, item->writing);
        expect_text(entry ? entry + strlen(surroundings.home) + 1 : item->path,
                    item->entry ? item->entry : item->path);
        expect(!entry == !item->entry, "%s gets %s", item->path, entry ? entry : "nothing");
    }
}

static void a_temporary_name_at_the_top_gets_nothing(void **state)
{
    static const char *const paths[] = {"/_tmp_252_9f86d081884c7d65", "/home/_tmp_252_9f86d081884c7d65"};
    each_case(path, paths)
        assert_null(scope_entry(&(struct surroundings){0}, *path, WRITE));
}

static void a_sandbox_that_cannot_list_gets_no_pattern_of_its_own_choosing(void **state)
{
    tree_write("/unlisted/.tool.json", BYTES("{}"));
    struct surroundings surroundings = {.home = (char *)tree_path("/unlisted")};
    setenv("PICKET_SANDBOX", "k3f9x2m7q4", true);
    AUTO_FREE char *chosen = scope_entry(&surroundings, tree_path("/unlisted/s.tmp.4711"), WRITE);
    AUTO_FREE char *staged = scope_entry(&surroundings, tree_path("/unlisted/.tool.json.tmp.4711"), WRITE);
    unsetenv("PICKET_SANDBOX");
    assert_null(chosen);
    expect_text(staged, tree_path("/unlisted/.tool.json*"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_narrowest_entry_that_serves_the_job),
        cmocka_unit_test(a_temporary_name_at_the_top_gets_nothing),
        cmocka_unit_test(a_sandbox_that_cannot_list_gets_no_pattern_of_its_own_choosing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
