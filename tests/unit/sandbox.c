#include "sandbox.h"

#include "support.h"
#include "tree.h"

#include "event/vocabulary.h"
#include "policy/destination.h"
#include "policy/resolve.h"
#include "policy/source.h"

struct plan sandbox;
static struct policy granted;

void sandbox_begin(void)
{
    plan_free(&sandbox);
    policy_free(&granted);
    sandbox.context.root = copy_string(tree_path(""));
    sandbox.context.workspace = copy_string(WS);
    plan_use_environment(&sandbox, HOME, WS "/bin:relative:/usr/local/bin:/usr/bin");
}

static int read_policy(const char *text, const char *file, struct policy *policy)
{
    AUTO_FREE char *json = with_double_quotes(text);
    cJSON *document = NULL;
    TRY(source_parse(file, json, strlen(json), &document));
    return policy_from_document(document, file, "", ORIGIN_USER, policy);
}

int sandbox_compile(const char *policy, const char *grants)
{
    TRY(read_policy(policy, "policy.json", &sandbox.policy));
    if (grants)
        TRY(read_policy(grants, "grants", &granted));
    TRY(profiles_load(tree_path("/etc/picket/profiles"), &sandbox.profiles));
    return plan_compile(&sandbox, grants ? &granted : NULL);
}

int sandbox_add_layer(enum pk_ceiling layer, const char *ceiling)
{
    AUTO_FREE char *json = with_double_quotes(ceiling);
    struct policy *policy = &sandbox.ceiling.layers[layer];
    TRY(ceiling_load(tree_write("/etc/picket/policy.json", json, strlen(json)), layer, policy));
    return ceiling_compile(policy, NULL, &sandbox.context, HOME, &sandbox.ceiling.tables[layer]);
}

int sandbox_add_ceiling(const char *ceiling)
{
    return sandbox_add_layer(PK_CEILING_LOCAL, ceiling);
}

void given(const char *policy)
{
    sandbox_begin();
    expect_success(sandbox_compile(policy, NULL));
}

struct rulebook sandbox_rules(void)
{
    return plan_rules(&sandbox);
}

void check_verdict(const char *file, int line, struct verdict verdict, const char *expected,
                   const char *subject)
{
    AUTO_FREE char *actual =
        format_string("%s %s%s%s ", verdict.class ? class_name(verdict.class) : ALLOW, verdict.rule_name,
                      verdict.quiet && verdict.class ? " quiet" : "", verdict.audited ? " audit" : "");
    // What went ahead must never pass for a denial.
    if (!text_starts_with(actual, expected) || actual[strlen(expected)] != ' ' ||
        verdict.audited != (strstr(expected, " audit") != NULL))
        give_up(file, line, "%.200s\ngot      %s\nexpected %s", subject, actual, expected);
}

void check_paths(const char *file, int line, const struct path_case *cases)
{
    for (; cases->path; cases++) {
        size_t length = strlen(cases->path);
        bool is_directory = cases->path[length - 1] == '/';
        AUTO_FREE char *path = must(strndup(cases->path, length - (is_directory && length > 1)));
        for (int writing = 0; writing <= 1; writing++) {
            AUTO_FREE char *subject = format_string("%s %s", writing ? "write" : "read", path);
            check_verdict(
                file, line,
                query_path(sandbox_rules(), path, is_directory ? PK_KIND_DIRECTORY : PK_KIND_FILE, writing),
                writing && cases->write ? cases->write : cases->read, subject);
        }
    }
}

struct verdict sandbox_exec(const char *path, const char *line, __u32 flags, struct pk_task *task)
{
    struct resolve_options options = {.root = sandbox.context.root};
    AUTO_FREE char *file = resolve_path(&options, path), *words = copy_string(line);
    struct fact status = facts_stat(options.root, file);
    expect(status.mode, "%s is not in the tree", file);
    AUTO_STRINGS strings argv = {0};
    for (char *rest = words, *word; (word = strsep(&rest, " "));)
        strings_keep(&argv, copy_string(word));
    bool is_interpreter = flags & PK_EXEC_INTERPRETER;
    struct program program = {file,
                              status.inode,
                              status.size,
                              argv.items,
                              argv.count,
                              .flags = flags & (PK_EXEC_SCRIPT | PK_EXEC_APPROVED),
                              .step = is_interpreter ? PK_STEP_INTERPRETER : PK_STEP_FILE};
    struct verdict verdict = query_exec(sandbox_rules(), &program, task);
    if (!(flags & PK_EXEC_SCRIPT))
        pk_commit_exec(task, is_interpreter, (__u32)argv.count);
    return verdict;
}

struct verdict sandbox_connect(const char *address, const char *host)
{
    struct destination destination;
    expect_success(destination_parse(address, &destination));
    return destination.kind == DESTINATION_UNIX
               ? query_unix(sandbox_rules(), destination.path)
               : query_endpoint(sandbox_rules(), &destination.endpoint, host);
}
