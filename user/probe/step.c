#include "probe/step.h"

#include "base/error.h"
#include "base/text.h"
#include "probe/corpus.h"
#include "probe/variables.h"

// Above this a shell reports a crash, or a command that it could not run. Neither is a refusal.
#define HIGHEST_REFUSAL 125

static bool is_status(int status, const cJSON *expected)
{
    return cJSON_IsString(expected) ? status > 0 && status <= HIGHEST_REFUSAL
                                    : status == (int)expected->valuedouble;
}

static void compare_status(int status, const cJSON *expected, struct result *result)
{
    each_listed(each, expected)
        if (is_status(status, each))
            return;
    if (!expected && !status)
        return;
    AUTO_FREE char *wanted = expected ? json_text(expected) : copy_string("0");
    result_fail(result, JUNIT_FAILED, format_string("expected status %s; got %d", wanted, status));
}

static void compare_output(const struct buffer *output, const cJSON *texts, bool is_wanted,
                           struct result *result)
{
    each_listed(text, texts) {
        AUTO_FREE char *raw = text_unescaped(text->valuestring);
        if ((memmem(buffer_text(output), output->length, raw, strlen(raw)) != NULL) != is_wanted)
            result_fail(result, JUNIT_FAILED,
                        format_string("expected the output %s \"%s\"", is_wanted ? "to have" : "not to have",
                                      text->valuestring));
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
            result_fail(result, JUNIT_FAILED,
                        format_string("nothing in the output matches %s, to capture as {{%s}}",
                                      capture->valuestring, capture->string));
    }
    return 0;
}
