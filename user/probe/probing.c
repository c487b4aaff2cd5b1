#include "probe/probing.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/tree.h"
#include "host/process.h"
#include "probe/action.h"
#include "probe/step.h"
#include "probe/variables.h"

#define SHIPPED_NAME "(shipped corpus)"

static cJSON *variables_of(struct probing *probing)
{
    if (!probing->variables)
        probing->variables = json_object();
    return probing->variables;
}

int probing_set_variable(struct probing *probing, const char *assignment)
{
    const char *equals = strchr(assignment, '=');
    if (!equals)
        return fail(EINVAL, "--set takes NAME=VALUE, not \"%.100s\"", assignment);
    AUTO_FREE char *name = must(strndup(assignment, (size_t)(equals - assignment)));
    TRY(variables_check_name(name));
    json_set_string(variables_of(probing), name, equals + 1);
    return 0;
}

static int read_corpus(struct probing *probing, const char *file)
{
    AUTO_BUFFER struct buffer text = {0};
    bool is_input = file && text_equal(file, "-");
    if (!file)
        buffer_add_string(&text, corpus_shipped());
    else if (!is_input)
        TRY(file_read(AT_FDCWD, file, MAX_CORPUS_BYTES, &text));
    else if (descriptor_read(STDIN_FILENO, MAX_CORPUS_BYTES, &text) < 0)
        return fail(EINVAL, "standard input: %s", error_message());

    AUTO_FREE char *self = process_link(getpid(), "exe");
    AUTO_FREE char *path = path_absolute(file ? file : "-");
    AUTO_FREE char *directory = path_parent(path);
    json_set_string(variables_of(probing), "picket", self ? self : "picket");
    json_set_string(probing->variables, "corpus", directory);
    json_set(probing->variables, "scratch", cJSON_CreateNull());
    probing->uses_scratch = strstr(text.bytes, "{{scratch}}");
    return corpus_parse(!file      ? SHIPPED_NAME
                        : is_input ? "standard input"
                                   : file,
                        text.bytes, text.length, probing->variables, &probing->corpus);
}

// NULL if it has none yet.
static struct stage *stage_of(struct probing *probing, const struct probe *probe)
{
    for (size_t index = 0; index < probing->stage_count; index++)
        if (text_equal(probing->stages[index].name, json_string(probe->json, "in", "")))
            return &probing->stages[index];
    return NULL;
}

// A confined step gets a sandbox of its own each time. Its stage only shows that the policy compiles.
int probing_prepare(struct probing *probing, const char *corpus_file)
{
    TRY(read_corpus(probing, corpus_file));
    vector_each(probe, &probing->corpus.probes) {
        if (json_is_true(probe->json, "outside") || stage_of(probing, probe))
            continue;
        struct stage *stage = &probing->stages[probing->stage_count++];
        const cJSON *policy = json_member(probe->json, "policy");
        stage->name = json_string(probe->json, "in", "");
        int planned = setting_plan(&probing->setting, policy, &stage->launch);
        if (planned < 0)
            return policy ? fail(EINVAL, "%s:%d: %s", probing->corpus.name, probe->line, error_message())
                          : planned;
    }
    return 0;
}

static int make_scratch(struct probing *probing)
{
    const char *temporary = getenv("TMPDIR");
    AUTO_FREE char *path =
        path_join(temporary && *temporary == '/' ? temporary : "/tmp", "picket-probe-XXXXXX");
    if (!mkdtemp(path))
        return fail_errno("cannot make %s, for {{scratch}}", path);
    probing->scratch = TAKE(path);
    json_set_string(probing->variables, "scratch", probing->scratch);
    return 0;
}

static void clean_up(struct probing *probing)
{
    for (size_t index = 0; index < probing->stage_count; index++)
        stage_close(&probing->stages[index]);
    if (probing->scratch && tree_remove(probing->scratch) < 0)
        say("warning: %s", error_message());
}

static int carry_out(struct probing *probing, const struct probe *probe, struct result *result)
{
    AUTO_JSON cJSON *filled = must(cJSON_Duplicate(probe->json, true));
    int missing = variables_fill(probing->variables, filled);
    // Should this probe fail to capture, an older value must not stand in.
    const cJSON *capture;
    cJSON_ArrayForEach(capture, json_member(filled, "capture"))
        json_set(probing->variables, capture->string, cJSON_CreateNull());
    if (missing)
        return fail(ENOENT, "it could not be attempted: %s, as an earlier probe failed", error_message());
    return probe->op == OP_RUN
               ? step_probe(&probing->setting, filled, probing->variables, result)
               : action_probe(stage_of(probing, probe), filled, probe->op, probing->variables, result);
}

static int run_all(struct probing *probing, struct scoreboard *board)
{
    if (probing->stage_count && process_is_confined())
        return fail(ECONNREFUSED, "this process is in a sandbox already, and sandboxes do not nest");
    // One cause, and not the same failure for every probe.
    if (probing->stage_count && stage_open(probing->stages) < 0)
        return fail(ECONNREFUSED, "nothing was probed: %s", error_message());
    if (probing->uses_scratch)
        TRY(make_scratch(probing));
    vector_each(probe, &probing->corpus.probes) {
        if (board->listing && progress_is_due())
            progress_show("picket: probe %td of %zu", probe - probing->corpus.probes.items + 1,
                          probing->corpus.probes.count);
        uint64_t start = clock_since_boot();
        AUTO_RESULT struct result result = {.found = json_object()};
        if (carry_out(probing, probe, &result) < 0)
            result_fail(&result, JUNIT_ERROR, copy_string(error_message()));
        if (interruption())
            return fail(EINTR, "interrupted at line %d", probe->line);
        scoreboard_add(board, probe, &result, (double)(clock_since_boot() - start) / NS_PER_SECOND);
    }
    return 0;
}

int probing_run(struct probing *probing, struct scoreboard *board)
{
    int result = run_all(probing, board);
    AUTO_FREE char *cause = copy_string(error_message());
    progress_clear();
    clean_up(probing);
    return result < 0 ? fail(-result, "%s", cause) : 0;
}

void probing_free(struct probing *probing)
{
    for (size_t index = 0; index < probing->stage_count; index++)
        launch_free(&probing->stages[index].launch);
    setting_free(&probing->setting);
    corpus_free(&probing->corpus);
    json_free(&probing->variables);
    free(probing->scratch);
}
