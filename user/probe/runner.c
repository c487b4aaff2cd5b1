#include "probe/runner.h"

#include <signal.h>

#include "base/clock.h"
#include "base/embed.h"
#include "base/error.h"
#include "base/files.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/tree.h"
#include "host/process.h"
#include "probe/variables.h"
#include "trial/subprocess.h"

#define SHIPPED_NAME "(shipped corpus)"

EMBED(corpus, "policy/probes/boundary.jsonl")

int runner_set_variable(struct probe_runner *runner, const char *assignment)
{
    const char *equals = strchr(assignment, '=');
    if (!equals)
        return fail(EINVAL, "--set takes NAME=VALUE, not \"%.100s\"", assignment);
    AUTO_FREE char *name = must(strndup(assignment, (size_t)(equals - assignment)));
    TRY(variables_check_name(name));
    json_set_string(runner->variables, name, equals + 1);
    return 0;
}

static int read_corpus(struct probe_runner *runner, const char *file)
{
    AUTO_BUFFER struct buffer text = {0};
    bool is_input = file && text_equal(file, "-");
    if (!file)
        buffer_add_string(&text, embedded_corpus);
    else if (!is_input)
        TRY(file_read(AT_FDCWD, file, MAX_CORPUS_BYTES, &text));
    else if (descriptor_read(STDIN_FILENO, MAX_CORPUS_BYTES, &text) < 0)
        return fail(EINVAL, "standard input: %s", error_message());

    AUTO_FREE char *self = process_link(getpid(), "exe");
    AUTO_FREE char *path = path_absolute(file ? file : "-");
    AUTO_FREE char *directory = path_parent(path);
    json_set_string(runner->variables, "picket", self ? self : "picket");
    json_set_string(runner->variables, "corpus", directory);
    json_set(runner->variables, "scratch", cJSON_CreateNull());
    runner->uses_scratch = strstr(text.bytes, "{{scratch}}");
    const char *name = is_input ? "standard input" : file;
    return corpus_parse(name ?: SHIPPED_NAME, text.bytes, text.length, runner->variables, &runner->corpus);
}

// A confined step gets a sandbox of its own each time. The one planned here only shows that the policy
// compiles.
int runner_prepare(struct probe_runner *runner, const char *corpus_file)
{
    TRY(read_corpus(runner, corpus_file));
    vector_each(probe, &runner->corpus.probes) {
        if (json_is_true(probe->json, "outside") || probe->sandbox < runner->sandbox_count)
            continue;
        struct probe_sandbox *sandbox = &runner->sandboxes[runner->sandbox_count++];
        const cJSON *policy = json_member(probe->json, "policy");
        int planned = probe_config_plan(&runner->config, policy, &sandbox->launch);
        if (planned < 0)
            return policy ? fail(EINVAL, "%s:%d: %s", runner->corpus.name, probe->line, error_message())
                          : planned;
    }
    return 0;
}

static int make_scratch(struct probe_runner *runner)
{
    const char *temporary = getenv("TMPDIR");
    AUTO_FREE char *path =
        path_join(temporary && *temporary == '/' ? temporary : "/tmp", "picket-probe-XXXXXX");
    if (!mkdtemp(path))
        return fail_errno("cannot make %s, for {{scratch}}", path);
    runner->scratch = TAKE(path);
    json_set_string(runner->variables, "scratch", runner->scratch);
    return 0;
}

static int run_probe(struct probe_runner *runner, const struct probe *probe, struct result *result)
{
    AUTO_JSON cJSON *filled = json_copy(probe->json);
    int missing = variables_fill(runner->variables, filled);
    // Should this probe fail to capture, an older value must not stand in.
    json_each(capture, json_member(filled, "capture"))
        json_set(runner->variables, capture->string, cJSON_CreateNull());
    if (missing)
        return fail(ENOENT, "it could not be attempted: %s, as an earlier probe failed", error_message());
    return probe->op == OP_RUN ? step_probe(&runner->config, filled, runner->variables, result)
                               : action_probe(&runner->sandboxes[probe->sandbox], filled, probe->op,
                                              runner->variables, result);
}

static void result_free(struct result *result)
{
    free(result->message);
    json_free(&result->found);
}

static int run_all(struct probe_runner *runner, struct reporter *reporter)
{
    if (runner->sandbox_count && process_is_confined())
        return fail(ECONNREFUSED, "this process is in a sandbox already, and sandboxes do not nest");
    // Fail once here, instead of once for every probe.
    if (runner->sandbox_count && sandbox_open(runner->sandboxes) < 0)
        return fail(ECONNREFUSED, "nothing was probed: %s", error_message());
    if (runner->uses_scratch)
        TRY(make_scratch(runner));
    vector_each(probe, &runner->corpus.probes) {
        if (reporter->listing && progress_is_due())
            progress_show("picket: probe %td of %zu", probe - runner->corpus.probes.items + 1,
                          runner->corpus.probes.count);
        uint64_t start = clock_since_boot();
        CLEANUP(result_free) struct result result = {.found = json_object()};
        if (run_probe(runner, probe, &result) < 0)
            result_fail(&result, JUNIT_ERROR, "%s", error_message());
        if (subprocess_interruption())
            return fail(EINTR, "interrupted at line %d", probe->line);
        result.seconds = (double)(clock_since_boot() - start) / NS_PER_SECOND;
        reporter_add(reporter, probe, &result);
    }
    return 0;
}

bool runner_run(struct probe_runner *runner, struct reporter *reporter)
{
    reporter->corpus = runner->corpus.name;
    subprocess_init(SIGPIPE);
    int result = run_all(runner, reporter);
    progress_clear();
    if (result < 0) {
        reporter_abort(reporter, error_message());
        say("%s", error_message());
    }
    for (size_t index = 0; index < runner->sandbox_count; index++)
        sandbox_close(&runner->sandboxes[index]);
    if (runner->scratch && tree_remove(runner->scratch) < 0)
        say("warning: %s", error_message());
    return reporter_finish(reporter);
}
