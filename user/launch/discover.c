// Finds the destinations that a profile takes from the user's settings, or asks their tools for.
#include <regex.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "launch/cache_links.h"
#include "launch/launch.h"
#include "launch/outside.h"
#include "policy/discovered.h"
#include "policy/relocations.h"
#include "policy/resolve.h"
#include "policy/search.h"
#include "policy/settings.h"

#define PATIENCE_SECONDS 30
#define MAX_OUTPUT_BYTES (1 << 20)
#define MAX_GROUPS 8

// A tool that has been asked.
struct question {
    const struct entry *source;
    pid_t child;
    int output;
};

static void read_settings(struct plan *plan, const struct entry *source)
{
    json_each(listed, plan->compiled.settings) {
        const cJSON *keys =
            json_member(json_member(source->value, "settings"), json_string(listed, "tool", ""));
        if (!keys || !json_is_true(listed, "isInUse") || json_is_true(listed, "isOpened"))
            continue;
        AUTO_FREE char *path = json_raw_string(listed, "path");
        AUTO_BUFFER struct buffer text = {0};
        AUTO_SETTINGS_COPY struct settings_copy copy = {0};
        search_read(NULL, path, MAX_SETTINGS_BYTES, &text);
        settings_copy(listed, &text, &copy);
        vector_each(setting, &copy.kept)
            if (settings_key_is_in(setting->key, keys))
                discovered_add_addresses(&plan->context, source, setting->value);
    }
}

// What a tool would read or run although the sandbox could have written it, or NULL. Returns a string to
// free.
static char *find_writable_settings(const struct plan *plan)
{
    json_each(listed, plan->compiled.settings)
        if (json_is_true(listed, "isOpened") || json_is_true(listed, "isMisplaced"))
            return json_raw_string(listed, "path");
    const char *home = plan->context.home;
    return home && outside_can_write_in(plan, home) ? copy_string(home) : NULL;
}

// The same for what one command reads. The usual place counts too, as a variable that moves it may be
// withheld, and so does a directory that is still empty, as a sandbox may be running.
static char *find_writable_input(struct plan *plan, const struct entry *source)
{
    AUTO_STRINGS strings paths = {0};
    json_each(input, json_member(source->value, "reads")) {
        AUTO_PATTERN struct pattern usual =
            pattern_split(input->valuestring, PATTERN_ALLOWING, &plan->context);
        if (!usual.literal)
            continue;
        AUTO_STRINGS strings places = {0};
        strings_add(&places, usual.literal);
        // The baseline knows the variables.
        profiles_parse_all(&plan->profiles);
        relocations_apply(&plan->profiles, &plan->context, usual.literal, &places);
        vector_each(place, &places) {
            strings_add(&paths, *place);
            cache_links_expand(*place, usual.wildcards, &paths);
        }
    }
    vector_each(path, &paths)
        if (outside_can_write_in(plan, *path))
            return TAKE(*path);
    return NULL;
}

// A tool finds its interpreter on PATH, and loads what NODE_OPTIONS and its like name.
static void list_trusted_variables(const struct plan *plan, const char *search_path, strings *environment)
{
    for (char **variable = environ; *variable; variable++)
        if (outside_trusts_variable(plan, *variable))
            strings_add(environment, *variable);
    environment_set(environment, "PATH", search_path);
    environment_set(environment, "HOME", plan->context.home);
}

static _Noreturn void become_tool(const struct plan *plan, const struct identity *identity,
                                  const char *search_path, const cJSON *source, char *program, int output)
{
    strings argv = {0}, environment = {0};
    json_raw_strings(source, "command", &argv);
    free(argv.items[0]);
    argv.items[0] = program;
    strings_keep(&argv, NULL);
    list_trusted_variables(plan, search_path, &environment);
    json_each(variable, json_member(source, "environment"))
        environment_set(&environment, variable->string, variable->valuestring);
    strings_keep(&environment, NULL);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
    alarm(PATIENCE_SECONDS);
    if (dup2(nothing, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(nothing, STDERR_FILENO) >= 0 && chdir("/") == 0 && identity_become(identity) == 0)
        execve(program, argv.items, environment.items);
    _exit(STATUS_NOT_FOUND);
}

// Returns false if the tool is not installed, or cannot be trusted.
static bool ask(struct plan *plan, const struct identity *identity, struct outside_path *path,
                struct question *question)
{
    const cJSON *source = question->source->value;
    AUTO_FREE char *program =
        resolve_first_program(&(struct resolve_options){.writable = plan->compiled.tables},
                              plan->context.search_path, json_member(source, "command")->child->valuestring);
    AUTO_FREE char *writable = program ? find_writable_input(plan, question->source) : NULL;
    if (program && !writable && !outside_trusts_program(plan, program))
        writable = format_string("the interpreter of %s", program);
    if (writable)
        say("a sandbox could have written %s, so %s opens nothing; name its registry to `picket allow --save "
            "--connect`",
            writable, question->source->rule);
    if (!program || writable)
        return false;
    if (!path->value.length)
        *path = outside_path_make(plan);
    question->output = memfd_create("picket-answer", MFD_CLOEXEC);
    question->child = question->output < 0 ? -1 : fork();
    if (question->child == 0)
        become_tool(plan, identity, path->value.bytes, source, program, question->output);
    return true;
}

// Of each match, the last group that took part is an address, or the name of a host that speaks HTTPS.
static void add_matches(struct context *context, const struct entry *source, const char *match,
                        const char *text)
{
    regex_t expression;
    if (regcomp(&expression, match, REG_EXTENDED | REG_NEWLINE) != 0)
        return;
    regmatch_t groups[MAX_GROUPS];
    for (int flags = 0; regexec(&expression, text, MAX_GROUPS, groups, flags) == 0 && groups[0].rm_eo;
         flags = REG_NOTBOL) {
        const regmatch_t *last = groups + MAX_GROUPS - 1;
        while (last->rm_so < 0)
            last--;
        AUTO_FREE char *found = must(strndup(text + last->rm_so, (size_t)(last->rm_eo - last->rm_so)));
        bool is_host =
            !strchr(found, '/') && strchr(found, '.') && strpbrk(found, "abcdefghijklmnopqrstuvwxyz");
        AUTO_FREE char *address = format_string("%s%s", is_host ? "https://" : "", found);
        discovered_add_addresses(context, source, address);
        text += groups[0].rm_eo;
    }
    regfree(&expression);
}

static void hear(struct context *context, const struct question *question)
{
    AUTO_CLOSE int output = question->output;
    int status = 0;
    if (question->child < 0 ||
        (TEMP_FAILURE_RETRY(waitpid(question->child, &status, 0)) > 0 && WIFSIGNALED(status))) {
        say("warning: the command of %s gave no answer, so it opens nothing", question->source->rule);
        return;
    }
    AUTO_BUFFER struct buffer text = {0};
    lseek(output, 0, SEEK_SET);
    descriptor_read(output, MAX_OUTPUT_BYTES, &text);
    const char *match = json_string(question->source->value, "match", NULL);
    if (match)
        add_matches(context, question->source, match, buffer_text(&text));
    else if (status == 0 && json_is_true(question->source->value, "isSocket"))
        discovered_add_socket(context, question->source,
                              text.length ? strsep(&(char *){text.bytes}, "\n") : "");
    else if (status == 0)
        discovered_add_addresses(context, question->source, buffer_text(&text));
}

static bool is_needless(const struct context *context, const entries *sources, const struct entry *source)
{
    AUTO_VECTOR entries found = {0};
    json_each(name, json_member(source->value, "unless"))
        vector_each(other, sources)
            if (text_equal(other->text, name->valuestring))
                discovered_list(context, other, &found);
    return found.count;
}

// All at once, as each takes a good part of a second to start.
static void ask_tools(struct plan *plan, const struct identity *identity, const struct policy *profile)
{
    const entries *sources = &profile->lists[LIST_DISCOVERED];
    AUTO_FREE char *writable = find_writable_settings(plan);
    AUTO_OUTSIDE_PATH struct outside_path path = {0};
    AUTO_VECTOR VECTOR(struct question) questions = {0};
    vector_each(source, sources) {
        struct question question = {source};
        if (!json_member(source->value, "command") || is_needless(&plan->context, sources, source))
            continue;
        if (writable) {
            say("a sandbox could have written %s, so the %s profile asks no tool for its registry; name "
                "those to `picket allow --save --connect`",
                writable, profile->name);
            return;
        }
        if (ask(plan, identity, &path, &question))
            vector_push(&questions, question);
    }
    vector_each(question, &questions)
        hear(&plan->context, question);
}

int discover_destinations(struct plan *plan, const struct identity *identity)
{
    size_t known = plan->context.discovered.count;
    vector_each(profile, &plan->profiles) {
        const entries *sources = &profile->policy.lists[LIST_DISCOVERED];
        if (!profile->is_picked || !sources->count || context_has_only_mocks(&plan->context))
            continue;
        vector_each(source, sources)
            read_settings(plan, source);
        endpoints_discover(plan, &profile->policy);
        ask_tools(plan, identity, &profile->policy);
    }
    if (plan->context.discovered.count == known)
        return 0;
    // Only the first tables could tell which tools and files to trust.
    profiles_parse_all(&plan->profiles);
    free(TAKE(plan->facts_text));
    return plan_compile(plan, NULL);
}
