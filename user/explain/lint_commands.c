#include <ctype.h>
#include <fnmatch.h>

#include "base/text.h"
#include "explain/lint.h"
#include "policy/command.h"
#include "policy/resolve.h"

static bool is_on_path(const struct linter *linter, const char *name, bool only_trusted)
{
    struct resolve_options options = {.writable = only_trusted ? linter->plan->compiled.tables : NULL};
    AUTO_FREE char *found = resolve_first_program(&options, linter->plan->context.search_path, name);
    return found;
}

static void lint_allowed_name(struct linter *linter, const struct entry *entry, const strings *words)
{
    const char *name = words->items[0];
    AUTO_PREDICTION struct prediction prediction = {0};
    if (!is_on_path(linter, name, false))
        lint_warn(linter, entry, "missing-program", "allows nothing here: there is no %s on PATH", name);
    else if (!is_on_path(linter, name, true))
        lint_warn(linter, entry, "overruled",
                  "allows nothing: %s is on PATH only where the sandbox can write; name it by its path",
                  name);
    else if (predict_exec(&linter->predictor, words, &prediction) == 0)
        lint_expect_allowed(linter, entry, &prediction);
}

// `git * main` reads as one command on a branch, and allows `git push origin main`.
static void lint_leading_run(struct linter *linter, const struct entry *entry)
{
    AUTO_COMMAND_ENTRY struct command_entry parsed = {0};
    if (command_parse(entry->text, &parsed) == 0 && parsed.words.count &&
        parsed.words.items->kind == WORD_RUN)
        lint_warn(linter, entry, "no-limit",
                  "limits little: the * lets %s have any subcommand and options; name them before it",
                  parsed.program);
}

// Where it is certainly a mistake, the policy does not load.
static void lint_agent_wildcard(struct linter *linter, const struct entry *entry)
{
    if (fnmatch("*[! ]:\\*", entry->text, 0) == 0)
        lint_warn(linter, entry, "agent-notation",
                  "matches only a last word that has the colon; without \":*\" it covers any arguments");
}

static void lint_allowlist(struct linter *linter)
{
    const entries *list = &linter->policy->lists[LIST_COMMANDS_ALLOWED];
    vector_each(entry, list) {
        AUTO_STRINGS strings words = {0};
        if (command_split(entry->text, &words) < 0 || strchr(words.items[0], '/'))
            continue;
        lint_allowed_name(linter, entry, &words);
        lint_leading_run(linter, entry);
        AUTO_FREE char *starred = format_string("%s *", words.items[0]);
        vector_each(other, list)
            if (words.count > 1 && text_is_any(other->text, STRINGS(words.items[0], starred))) {
                lint_warn(linter, entry, "no-limit", "limits nothing: %s allows %s with any arguments",
                          other->rule, words.items[0]);
                break;
            }
    }
}

// A program may well be denied before it is installed, so only a name that looks mistyped is doubted.
static void lint_denied(struct linter *linter, const struct entry *entry)
{
    AUTO_STRINGS strings words = {0};
    if (command_split(entry->text, &words) < 0 || strchr(words.items[0], '/') ||
        is_on_path(linter, words.items[0], false))
        return;
    char *plain = words.items[0];
    bool is_ascii = true;
    for (char *at = plain; *at; at++) {
        is_ascii &= isascii((unsigned char)*at) != 0;
        *at = (char)tolower((unsigned char)*at);
    }
    for (size_t length = strlen(plain); length > 1 && strchr(".,;", plain[length - 1]);)
        plain[--length] = '\0';
    if (!is_ascii)
        lint_warn(linter, entry, "missing-program", "is not on PATH, and has characters that are not ASCII");
    else if (is_on_path(linter, plain, false))
        lint_warn(linter, entry, "missing-program", "does not deny %s; names must match exactly", plain);
}

void lint_commands(struct linter *linter)
{
    lint_allowlist(linter);
    vector_each(entry, &linter->policy->lists[LIST_COMMANDS_DENIED])
        lint_denied(linter, entry);
    static const enum policy_list restricting[] = {LIST_COMMANDS_DENIED, LIST_TRIP_COMMANDS, LIST_ACTIONS};
    for (size_t index = 0; index < ARRAY_LENGTH(restricting); index++)
        vector_each(entry, &linter->policy->lists[restricting[index]])
            if (restricting[index] != LIST_ACTIONS || !text_equal(entry->value->valuestring, "allow"))
                lint_agent_wildcard(linter, entry);
    // "merge": "deny" reads well, and is about a program called merge.
    vector_each(entry, &linter->policy->lists[LIST_ACTIONS])
        if (!strpbrk(entry->text, " /") && !profiles_action(&linter->plan->profiles, entry->text) &&
            !is_on_path(linter, entry->text, false))
            lint_warn(
                linter, entry, "missing-program",
                "is neither an action, such as \"commit\" or \"push\", nor a program on PATH; write the "
                "command, as in \"git %s\"",
                entry->text);
}
