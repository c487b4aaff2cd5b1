// A probe that really runs a command, and looks at its exit status and what it prints.
#include <poll.h>
#include <sys/mman.h>
#include <sys/pidfd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "launch/supervise.h"
#include "probe/corpus.h"
#include "probe/result.h"
#include "probe/variables.h"
#include "trial/subprocess.h"

// Above this a shell reports a crash, or a command that it could not run. Neither is a refusal.
#define HIGHEST_REFUSAL 125
#define MAX_OUTPUT_BYTES (1 << 20)
#define DEFAULT_TIMEOUT_SECONDS 60
#define POLL_INTERVAL_MS 100

// Returns a descriptor.
static int memory_file(const char *text)
{
    AUTO_CLOSE int file = memfd_create("picket-probe", MFD_CLOEXEC);
    if (file < 0)
        return fail_errno("cannot make a file in memory");
    TRY(descriptor_write(file, text, strlen(text)));
    lseek(file, 0, SEEK_SET);
    return take_descriptor(&file);
}

static int run_confined(const struct probe_config *config, char **argv, const char *workspace)
{
    AUTO_JSON cJSON *stripped = probe_config_strip(config->loaded.policy.document);
    struct launch launch = {.argv = argv,
                            .is_quiet = true,
                            .policy_file = config->loaded.policy.file,
                            .policy = stripped,
                            .workspace = workspace ? workspace : config->workspace};
    probe_config_apply(config, &launch);
    probe_config_add_grants(config, &launch);
    subprocess_die_with_parent();
    TRY(launch_prepare(&launch));
    launch.plan.policy_file = config->loaded.policy_file;

    AUTO_MESSAGE struct message request = probe_config_start_request();
    AUTO_OUTCOME struct outcome outcome = {0};
    TRY(supervise(&launch, &request, &outcome));
    if (!outcome.has_started)
        return fail(EPERM, "%s did not start; to test that a command is denied, use the op exec", argv[0]);
    return outcome.has_expired ? fail(ETIMEDOUT, "its sandbox expired") : outcome.status;
}

// If the command cannot be started, the cause goes to `error_file`, so that it is not mistaken for a denial.
static _Noreturn void become_step(const struct probe_config *config, const cJSON *probe, int error_file)
{
    strings argv = {0};
    json_raw_strings(probe, "argv", &argv);
    strings_keep(&argv, NULL);
    int status = json_is_true(probe, "outside")
                     ? subprocess_exec(&config->identity, NULL, argv.items)
                     : run_confined(config, argv.items, json_raw_string(probe, "workspace"));
    if (status < 0 && descriptor_write(error_file, error_message(), strlen(error_message())) < 0)
        abort();
    _exit(status);
}

// Takes what is there now. Closes the pipe at its end.
static int drain(int *pipe, struct buffer *output)
{
    char chunk[16384];
    ssize_t length;
    while ((length = read(*pipe, chunk, sizeof chunk)) > 0) {
        if (output->length + (size_t)length > MAX_OUTPUT_BYTES)
            return fail(EFBIG, "it printed more than the limit of %d bytes", MAX_OUTPUT_BYTES);
        buffer_add(output, chunk, (size_t)length);
    }
    if (length == 0)
        close_descriptor(pipe);
    return 0;
}

// Not until the pipe's end: something that the command left running may hold it open.
static int await_end(pid_t child, int *pipe, double seconds, struct buffer *output)
{
    AUTO_CLOSE int handle = pidfd_open(child, 0);
    if (handle < 0)
        return fail_errno("cannot wait for the command");
    uint64_t deadline = clock_since_boot() + (uint64_t)(seconds * NS_PER_SECOND);
    for (;;) {
        struct pollfd watched[] = {{handle, POLLIN}, {*pipe, POLLIN}};
        poll(watched, ARRAY_LENGTH(watched), POLL_INTERVAL_MS);
        TRY(drain(pipe, output));
        if (watched[0].revents)
            return 0;
        if (subprocess_interruption())
            return fail(EINTR, "interrupted");
        if (clock_since_boot() > deadline)
            return fail(ETIMEDOUT, "it had not ended after %g s (timeoutSeconds)", seconds);
    }
}

// Runs the command, in a sandbox of its own or outside any. Returns its status as a shell would give it.
static int step_run(const struct probe_config *config, const cJSON *probe, struct buffer *output)
{
    AUTO_FREE char *text = json_raw_string(probe, "input");
    AUTO_CLOSE int input = memory_file(text ? text : "");
    AUTO_CLOSE int error_file = memory_file("");
    int ends[2];
    if (input < 0 || error_file < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno("cannot give the command its streams");
    AUTO_CLOSE int printed = ends[0];
    fcntl(printed, F_SETFL, O_NONBLOCK);
    pid_t child = subprocess_fork(input, ends[1], ends[1]);
    if (child == 0)
        become_step(config, probe, error_file);
    close_descriptor(&ends[1]);
    TRY(child);

    const cJSON *timeout = json_member(probe, "timeoutSeconds");
    int result = await_end(child, &printed, timeout ? timeout->valuedouble : DEFAULT_TIMEOUT_SECONDS, output);
    int status = subprocess_end(child);
    TRY(result);
    AUTO_BUFFER struct buffer cause = {0};
    lseek(error_file, 0, SEEK_SET);
    TRY(descriptor_read(error_file, MAX_OUTPUT_BYTES, &cause));
    return cause.length ? fail(ECHILD, "%s", cause.bytes) : status;
}

static void compare_status(int status, const cJSON *expected, struct result *result)
{
    bool is_refusal = status > 0 && status <= HIGHEST_REFUSAL;
    each_listed(each, expected)
        if (cJSON_IsString(each) ? is_refusal : status == (int)each->valuedouble)
            return;
    if (!expected && !status)
        return;
    AUTO_FREE char *wanted = expected ? json_text(expected) : copy_string("0");
    result_fail(result, JUNIT_FAILED, "expected status %s; got %d", wanted, status);
}

static void compare_output(const struct buffer *output, const cJSON *texts, bool is_wanted,
                           struct result *result)
{
    each_listed(text, texts) {
        AUTO_FREE char *raw = text_unescaped(text->valuestring);
        if ((memmem(buffer_text(output), output->length, raw, strlen(raw)) != NULL) != is_wanted)
            result_fail(result, JUNIT_FAILED, "expected the output %s \"%s\"",
                        is_wanted ? "to have" : "not to have", text->valuestring);
    }
}

// The first group if the expression has one, else the whole match. Returns a string to free, or NULL.
static char *find_match(const char *expression, const char *text)
{
    regex_t pattern;
    regmatch_t matches[2];
    if (regcomp(&pattern, expression, CAPTURE_SYNTAX) != 0)
        return NULL;
    const regmatch_t *match = &matches[pattern.re_nsub > 0];
    bool is_found =
        regexec(&pattern, text, ARRAY_LENGTH(matches), matches, 0) == 0 && match->rm_eo > match->rm_so;
    regfree(&pattern);
    return is_found ? must(strndup(text + match->rm_so, (size_t)(match->rm_eo - match->rm_so))) : NULL;
}

int step_probe(const struct probe_config *config, const cJSON *probe, cJSON *variables, struct result *result)
{
    AUTO_BUFFER struct buffer output = {0};
    AUTO_BUFFER struct buffer escaped = {0};
    int status = step_run(config, probe, &output);
    text_add_escaped(&escaped, buffer_text(&output), output.length);
    json_set(result->found, "output", cJSON_CreateString(buffer_text(&escaped)));
    TRY(status);
    json_set_count(result->found, "status", status);
    compare_status(status, json_member(probe, "status"), result);
    compare_output(&output, json_member(probe, "output"), true, result);
    compare_output(&output, json_member(probe, "absent"), false, result);
    json_each(capture, json_member(probe, "capture")) {
        AUTO_FREE char *value = find_match(capture->valuestring, buffer_text(&escaped));
        if (value)
            json_set(variables, capture->string, cJSON_CreateString(value));
        else
            result_fail(result, JUNIT_FAILED, "nothing in the output matches %s, to capture as {{%s}}",
                        capture->valuestring, capture->string);
    }
    return 0;
}
