#include "probe/corpus.h"

#include "base/error.h"
#include "base/text.h"
#include "policy/source.h"
#include "policy/typos.h"
#include "probe/variables.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

// Each line is parsed as a nameless file of its own, whose errors start with ":1: ".
static const char *cause(void)
{
    const char *message = error_message();
    return message + (text_starts_with(message, ":1: ") ? strlen(":1: ") : 0);
}

static int choose_sandbox(struct intern *sandboxes, struct probe *probe)
{
    const char *name = json_string(probe->json, "in", "");
    const cJSON *document = json_member(probe->json, "policy");
    if (document && (!*name || intern_holds(sandboxes, name, strlen(name))))
        return fail(EINVAL, "\"policy\" goes with \"in\", on the first probe that names that sandbox");
    probe->sandbox = intern_add(sandboxes, name, strlen(name));
    if (intern_count(sandboxes) - intern_holds(sandboxes, "", 0) > MAX_PROBE_SANDBOXES)
        return fail(EINVAL, "more than the limit of %d sandboxes named by \"in\"", MAX_PROBE_SANDBOXES);
    return document ? typos_check_document(document, "") : 0;
}

// `declared` has the variables that the lines so far have brought in.
static int check_variables(const struct probe *probe, cJSON *declared)
{
    AUTO_JSON cJSON *filled = json_copy(probe->json);
    int captured = variables_fill(declared, filled);
    if (captured < 0)
        return fail(EINVAL, "%s; \"capture\" it on an earlier line, or give it with --set", error_message());
    if (!captured && probe->op != OP_RUN)
        TRY(probe_check_targets(filled, probe->op));
    json_each(capture, json_member(probe->json, "capture"))
        json_set(declared, capture->string, cJSON_CreateNull());
    return 0;
}

static int add_line(struct corpus *corpus, const char *line, int number, cJSON *declared)
{
    line += text_starts_with(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    line += strspn(line, " \t\r");
    if (!*line || text_starts_with(line, "//"))
        return 0;
    if (strlen(line) > MAX_PROBE_BYTES)
        return fail(EINVAL, "the line is longer than the limit of %d bytes", MAX_PROBE_BYTES);
    if (corpus->probes.count == MAX_PROBES)
        return fail(EINVAL, "more than the limit of %d probes", MAX_PROBES);
    if (*line != '{' || !strchr(line, '}'))
        return fail(EINVAL, "a corpus has one whole JSON object a line");
    struct probe probe = {.line = number};
    TRY(source_parse("", line, strlen(line), &probe.json));
    int op = probe_check_schema(probe.json);
    TRY(op);
    probe.op = (unsigned)op;
    if (!json_is_true(probe.json, "outside"))
        TRY(choose_sandbox(&corpus->sandboxes, &probe));
    vector_push(&corpus->probes, probe);
    return check_variables(&probe, declared);
}

int corpus_parse(const char *name, char *text, size_t length, const cJSON *variables, struct corpus *corpus)
{
    corpus->name = name;
    if (strlen(text) != length)
        return fail(EINVAL, "%s holds NUL bytes, as UTF-16 does; save it as UTF-8 text", name);
    AUTO_JSON cJSON *declared = json_copy(variables);
    int number = 0;
    for (char *line; (line = strsep(&text, "\n"));)
        if (add_line(corpus, line, ++number, declared) < 0)
            return fail(EINVAL, "%s:%d: %s", name, number, cause());
    // An empty corpus is an error, or it would look like a pass.
    return corpus->probes.count ? 0 : fail(EINVAL, "%s holds no probe", name);
}
