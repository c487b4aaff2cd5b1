#include "explain/lint.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"
#include "base/intern.h"
#include "base/text.h"
#include "policy/origins.h"
#include "policy/source.h"
#include "policy/tools.h"
#include "remedy/remedy.h"

void lint_warn(struct linter *linter, const struct entry *entry, const char *code, const char *format, ...)
{
    AUTO_FREE char *message = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&message, format, arguments);
    va_end(arguments);

    cJSON *warning = json_object();
    json_set_string(warning, "code", code);
    if (entry->file && !text_equal(entry->file, linter->policy->file))
        json_set_string(warning, "file", entry->file);
    json_set_count(warning, "line", entry->line);
    json_set_string(warning, "rule", entry->rule);
    json_set_string(warning, "entry", entry->text);
    json_set_string(warning, "message", must(length < 0 ? NULL : message));
    json_append(linter->warnings, warning)->valueint = linter->count++;
}

void lint_expect_allowed(struct linter *linter, const struct entry *entry,
                         const struct prediction *prediction)
{
    if (!prediction->verdict.class || prediction->verdict.class == PK_APPROVAL_REQUIRED)
        return;
    AUTO_REMEDY struct remedy remedy = remedy_for(prediction->record);
    lint_warn(linter, entry, "overruled", "%s %s is still denied: %s",
              json_string(prediction->record, "op", ""), json_string(prediction->record, "target", ""),
              remedy.cause);
}

struct entry lint_setting(const struct linter *linter, const char *section, const char *key)
{
    const struct key *known = key_named(section, key);
    const cJSON *value = key_value(linter->policy->document, known);
    return (struct entry){.file = origins_file_of(linter->policy, known),
                          .line = value ? source_line(value) : 1};
}

static void lint_repeats(struct linter *linter, const entries *list)
{
    AUTO_INTERN struct intern seen = {0};
    vector_each(entry, list) {
        // After an exception, the same block again means something.
        if (*entry->text == '!' || (entry > list->items && entry->file != entry[-1].file))
            intern_free(&seen);
        if (!intern_add_new(&seen, entry->text, strlen(entry->text)))
            lint_warn(linter, entry, "repeated", "is in this list already");
    }
}

static void lint_workspace(struct linter *linter)
{
    const entries *root = &linter->policy->lists[LIST_WORKSPACE];
    if (root->count && !linter->plan->context.workspace_is_fixed && plan_check_workspace(linter->plan) < 0)
        lint_warn(linter, root->items, "workspace", "`run` would refuse it here: %s", error_message());
}

// A misspelt name would leave the tool that was meant without bounds.
static void lint_tools(struct linter *linter)
{
    const cJSON *tools = json_member(linter->policy->document, "tools");
    json_each(tool, json_member(tools, "args"))
        if (!strpbrk(tool->string, "*?[") &&
            !tools_list_covers(json_member(tools, "allowlist"), tool->string))
            lint_warn(
                linter,
                &(struct entry){tool->string, tool, "tools.args", linter->policy->file, source_line(tool)},
                "unlisted-tool", "is not in tools.allowlist, so its bounds never apply");
}

static void lint_overruled(struct linter *linter)
{
    json_each(note, linter->policy->overruled) {
        AUTO_FREE char *file = json_raw_string(note, "file");
        struct entry place = {.file = file, .line = (int)json_count(note, "line", 1)};
        lint_warn(linter, &place, "overruled", "%s has no effect, as the stricter one in %s holds",
                  json_string(note, "rule", ""), json_string(note, "to", ""));
    }
}

// Warnings on one line stay in the order in which they were found, which valueint holds.
static int compare_places(const void *one, const void *other)
{
    const cJSON *left = *(const cJSON *const *)one, *right = *(const cJSON *const *)other;
    long long lines = json_count(left, "line", 0) - json_count(right, "line", 0);
    int files = strcmp(json_string(left, "file", ""), json_string(right, "file", ""));
    return files ? files : lines ? (int)lines : left->valueint - right->valueint;
}

cJSON *lint_policy(const struct plan *plan, const struct plan *defaults)
{
    struct linter linter = {plan, defaults, &plan->policy, {plan, plan->context.workspace}, json_array()};
    lint_workspace(&linter);
    lint_paths(&linter);
    lint_commands(&linter);
    lint_network(&linter);
    lint_tools(&linter);
    lint_overruled(&linter);
    for (size_t list = 0; list < LIST_COUNT; list++)
        lint_repeats(&linter, &plan->policy.lists[list]);
    json_sort(linter.warnings, compare_places);
    return linter.warnings;
}
