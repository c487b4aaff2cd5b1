#include "base/error.h"
#include "base/files.h"
#include "base/terminal.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/preview.h"
#include "host/process.h"
#include "policy/source.h"
#include "remedy/policy_text.h"
#include "suggest/claude.h"
#include "suggest/srt.h"

#define DEFAULT_FILE "picket.json"
#define SCHEMA_FROM_BIN "../share/picket/policy.schema.json"

static const char starter_body[] =
    "  \"filesystem\": {\n"
    "    // The workspace, the system's own files and a private /tmp are open already.\n"
    "    \"allowedReadPaths\": [],\n"
    "    \"allowedWritePaths\": [],\n"
    "    // Well-known secrets are blocked already. A name with no slash, such as \"*.pem\", matches "
    "anywhere.\n"
    "    \"blockedReadPaths\": [],\n"
    "    \"blockedWritePaths\": [\".github/workflows\", \"./.gitlab-ci.yml\"]\n"
    "  },\n"
    "  // With an \"allowlist\", such as [\"node\", \"npm test\", \"git status\"], only its programs run.\n"
    "  \"commands\": { \"denylist\": [] },\n"
    "  // Each is \"allow\", \"deny\" or \"requires-approval\". A push also needs its host in "
    "network.allow.\n"
    "  \"actions\": { \"commit\": \"allow\", \"push\": \"deny\" },\n"
    "  // Nothing gets out but to these, such as \"example.com:443\" or \"*.example.com\".\n"
    "  \"network\": { \"allow\": [] },\n"
    "  // Variables that hold credentials are removed, but for these.\n"
    "  \"identity\": { \"passEnv\": [] }\n"
    "}\n";

static int add_profiles(const struct invocation *invocation, const struct plan *defaults, cJSON *policy)
{
    each_given(given, invocation, "profile") {
        AUTO_BUFFER struct buffer known = {0};
        bool is_known = false;
        vector_each(profile, &defaults->profiles) {
            if (profile->is_baseline)
                continue;
            is_known |= text_equal(profile->name, given->value);
            buffer_format(&known, "%s%s", known.length ? ", " : "", profile->name);
        }
        if (!is_known)
            return fail(EINVAL, "there is no profile \"%.100s\"; there are %s", given->value,
                        buffer_text(&known));
        policy_add_entry(policy, "", "profiles", given->value);
    }
    return 0;
}

// With the members of `policy` on top. Returns a string to free.
static char *starter_text(const cJSON *policy)
{
    AUTO_FREE char *head = policy_text(policy);
    int length = (int)(strlen(head) - strlen(policy->child ? "\n}\n" : "}\n"));
    return format_string(
        "// A picket policy. `picket check` validates it, and `picket trust` or `run --policy` applies it.\n"
        "%.*s%s\n%s",
        length, head, policy->child ? "," : "", starter_body);
}

static int convert(const char *file, const struct plan *defaults, cJSON *policy)
{
    AUTO_JSON cJSON *settings = NULL;
    AUTO_STRINGS strings notes = {0};
    TRY(source_read(file, &settings));
    AUTO_IMPORTER struct importer importer = {file, defaults, policy, &notes};
    TRY((claude_has_settings(file, settings) ? claude_convert : srt_convert)(&importer, settings));
    vector_each(note, &notes)
        say("%s", *note);
    return 0;
}

static int save(const char *path, const char *text, bool replaces)
{
    AUTO_CLOSE int file =
        open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | (replaces ? O_TRUNC : O_EXCL), 0666);
    if (file < 0 && errno == EEXIST)
        return fail(EEXIST, "%s exists; name another file, or replace it with --force", path);
    if (file < 0)
        return fail_errno("cannot write %s", path);
    if (descriptor_write(file, text, strlen(text)) < 0)
        return fail(EIO, "%s: %s", path, error_message());
    AUTO_FREE char *word = text_for_shell(path);
    print_line(stdout, "wrote %s; use it with: picket run --policy %s -- COMMAND", path, word);
    if (text_equal(path, DEFAULT_FILE))
        puts("or in every run here, after: picket trust");
    return 0;
}

static int init(const struct invocation *invocation)
{
    const char *path = operand(invocation, 0) ? operand(invocation, 0) : DEFAULT_FILE;
    const char *source = flag_value(invocation, "from");
    AUTO_PLAN struct plan defaults = {0};
    TRY(preview_plan(NULL, NULL, &defaults));
    AUTO_JSON cJSON *policy = json_object();
    // Where `make install` put it, if it did.
    AUTO_FREE char *expected = process_sibling(SCHEMA_FROM_BIN);
    AUTO_FREE char *schema = realpath(expected, NULL);
    json_set_string(policy, "$schema", schema);
    TRY(add_profiles(invocation, &defaults, policy));
    if (source)
        TRY(convert(source, &defaults, policy));
    AUTO_FREE char *text = source ? policy_text(policy) : starter_text(policy);
    if (!text_equal(path, "-"))
        return save(path, text, has_flag(invocation, "force"));
    fputs(text, stdout);
    return 0;
}

const struct command command_init = {
    .name = "init",
    .operands = "[FILE]",
    .summary = "Write a starter policy, or convert Claude Code's or sandbox-runtime's settings",
    .about =
        "Writes FILE (- is standard output), by default " DEFAULT_FILE
        ". With --from, each field or rule that cannot be converted is reported on stderr, with its line.",
    .flags =
        FLAGS({"from", "FILE", "convert this settings file of Claude Code or sandbox-runtime"},
              {"profile", "PROFILE", "add a profile, such as an agent's; may be repeated", .repeats = true},
              {"force", NULL, "overwrite an existing file"}),
    .examples = EXAMPLES("picket init", "picket init --profile claude agent.json",
                         "picket init --from .claude/settings.json"),
    .run = init,
};
