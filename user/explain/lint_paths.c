#include <errno.h>

#include "base/files.h"
#include "base/text.h"
#include "explain/lint.h"
#include "policy/pattern.h"
#include "remedy/secrets.h"

// One path that an entry covers.
struct sample {
    char *path; // NULL if none can be made up. First, for AUTO_FREE.
    bool is_literal, is_exception;
};

static struct sample sample_of(const struct linter *linter, const struct entry *entry, enum pattern_use use)
{
    const struct context *context = &linter->plan->context;
    AUTO_PATTERN struct pattern pattern = pattern_split(entry->text, use, context);
    struct sample sample = {.is_exception = pattern.is_exception};
    if (!pattern.literal || strpbrk(pattern.wildcards, "[\\"))
        return sample;
    sample.is_literal = !*pattern.wildcards;
    bool is_anywhere = text_equal(pattern.literal, "/") && text_starts_with(pattern.wildcards, "**/");
    struct buffer path = {0};
    buffer_format(&path, "%s%s", is_anywhere ? context->workspace : pattern.literal,
                  sample.is_literal ? "" : "/");
    for (const char *at = pattern.wildcards; *at; at++) {
        if (text_starts_with(at, "**/"))
            at += 2;
        else if (*at == '*')
            buffer_add_string(&path, LINT_SAMPLE);
        else
            buffer_add(&path, *at == '?' ? "x" : at, 1);
    }
    sample.path = buffer_take(&path);
    return sample;
}

static bool is_missing(const char *path)
{
    struct stat status;
    return lstat(path, &status) < 0 && errno == ENOENT;
}

// In a .gitignore, "/" is the top of the project.
static bool lint_leading_slash(struct linter *linter, const struct entry *entry, enum pattern_use use)
{
    const char *text = entry->text + (*entry->text == '!'), *name = text + strspn(text, "/");
    if (*text != '/' || !*name || text_starts_with(name, "**"))
        return false;
    int length = (int)strcspn(name, "/");
    AUTO_FREE char *at_root = format_string("/%.*s", length, name);
    AUTO_FREE char *in_workspace = format_string("%s%s", linter->plan->context.workspace, at_root);
    bool is_one_name = !name[length + strspn(name + length, "/")];
    if (!is_missing(at_root))
        return false;
    if (use == PATTERN_BLOCKING && is_one_name && strchr(at_root, '.'))
        lint_warn(linter, entry, "root-path",
                  "is only at the root of the file system; for that name anywhere, write \"**%s\"", at_root);
    else if (access(in_workspace, F_OK) == 0)
        lint_warn(linter, entry, "root-path",
                  "starts at the root of the file system; for the workspace's, write \"./%s\"", name);
    else
        return false;
    return true;
}

static void lint_reach(struct linter *linter, const struct entry *entry, const char *path, bool writing)
{
    const struct context *context = &linter->plan->context;
    struct verdict unasked = query_path(plan_rules(linter->defaults), path, PK_KIND_FILE, writing);
    if (unasked.class == PK_BLOCKED_PATH)
        lint_warn(linter, entry, "opens-secret", "reopens what is blocked by default (%s)",
                  unasked.rule_name);
    else if (text_equal(path, "/") || (context->home && path_is_within(context->home, path)))
        lint_warn(linter, entry, "too-broad",
                  "lets the sandbox %s your whole home directory, where only well-known secrets stay blocked",
                  writing ? "change" : "read");
    else if (writing && !path_is_within(path, context->workspace) &&
             path_steers_host(path, context->search_path))
        lint_warn(linter, entry, "too-broad",
                  "lets the sandbox change programs or settings that are used outside it");
}

static void lint_allowing(struct linter *linter, const struct entry *entry, bool writing)
{
    AUTO_FREE struct sample sample = sample_of(linter, entry, PATTERN_ALLOWING);
    AUTO_PREDICTION struct prediction prediction = {0};
    if (lint_leading_slash(linter, entry, PATTERN_ALLOWING) || !sample.path ||
        predict_file(&linter->predictor, sample.path, writing, &prediction) < 0)
        return;
    AUTO_FREE char *path = json_raw_string(prediction.record, "target");
    if (prediction.verdict.class == PK_SCOPE_ESCAPE && !prediction.verdict.by_ceiling)
        lint_warn(linter, entry, "overruled",
                  "leads to %s through a symlink that the sandbox could replace; name that path itself",
                  path);
    else if (prediction.verdict.class)
        lint_expect_allowed(linter, entry, &prediction);
    // Where the workspace is missing too, the policy is for another machine.
    else if (!writing && sample.is_literal && is_missing(path) &&
             !is_missing(linter->plan->context.workspace))
        lint_warn(linter, entry, "missing-path", "there is nothing at %s", path);
    else if (sample.is_literal)
        lint_reach(linter, entry, path, writing);
}

static void lint_blocking(struct linter *linter, const struct entry *entry, bool writing)
{
    AUTO_FREE struct sample sample = sample_of(linter, entry, PATTERN_BLOCKING);
    AUTO_PREDICTION struct prediction prediction = {0};
    if (lint_leading_slash(linter, entry, PATTERN_BLOCKING) || !sample.path ||
        predict_file(&linter->predictor, sample.path, writing, &prediction) < 0)
        return;
    const struct verdict *verdict = &prediction.verdict;
    if (sample.is_exception && verdict->class == PK_BLOCKED_PATH)
        lint_warn(linter, entry, "overruled",
                  "is still blocked by %s; an exception only undoes earlier entries of its own list",
                  verdict->rule_name);
    else if (!sample.is_exception && !verdict->class && sample.is_literal)
        lint_warn(linter, entry, "overruled", "does not block %s, which %s or a later exception reopens",
                  json_string(prediction.record, "target", ""), verdict->rule_name);
}

// The kernel's hooks hear nothing of an attempt to read a file that is not there.
static void lint_tripwire(struct linter *linter, const struct entry *entry)
{
    AUTO_FREE struct sample sample = sample_of(linter, entry, PATTERN_BLOCKING);
    struct stat status;
    if (!lint_leading_slash(linter, entry, PATTERN_BLOCKING) && sample.path && sample.is_literal &&
        !predictor_stat(&linter->predictor, sample.path, &status) && errno != EACCES)
        lint_warn(linter, entry, "missing-path",
                  "the sandbox would find nothing at %s, so no read can trip it; put a decoy there",
                  sample.path);
}

static void lint_shell(struct linter *linter)
{
    AUTO_PREDICTION struct prediction prediction = {0};
    struct entry baseline = lint_setting(linter, "", "baseline");
    if (predict_file(&linter->predictor, "/bin/sh", false, &prediction) == 0 && prediction.verdict.class)
        lint_warn(
            linter, &baseline, "no-system",
            "without the baseline not even /bin/sh can be read; allow /usr and what else programs need");
}

void lint_paths(struct linter *linter)
{
    const struct policy *policy = linter->policy;
    vector_each(entry, &policy->lists[LIST_READ])
        lint_allowing(linter, entry, policy->switches[SWITCH_WRITABLE_OUTSIDE_ROOT]);
    vector_each(entry, &policy->lists[LIST_WRITE])
        lint_allowing(linter, entry, true);
    vector_each(entry, &policy->lists[LIST_BLOCKED_READ])
        lint_blocking(linter, entry, false);
    vector_each(entry, &policy->lists[LIST_BLOCKED_WRITE])
        lint_blocking(linter, entry, true);
    vector_each(entry, &policy->lists[LIST_TRIP_PATHS])
        lint_tripwire(linter, entry);
    if (policy->switches[SWITCH_NO_BASELINE])
        lint_shell(linter);
}
