// A log, through the readers that compile its policies. They are a hundred times slower than the others.
#include "fuzz.h"

#include "event/reader.h"
#include "replay/replay.h"
#include "suggest/suggestion.h"

struct readers {
    struct replay replay;
    struct workload workload;
};

static void take(const cJSON *record, const char *line, void *context)
{
    struct readers *readers = context;
    replay_add(&readers->replay, record);
    workload_add(record, line, &readers->workload);
}

void fuzz_one(char *text, size_t length)
{
    AUTO_FILTER struct filter filter = {0};
    struct readers readers = {.replay = {NULL, &filter, .output.as_json = length % 2}};
    struct log_visitor visitor = {take, &readers};
    log_visit_lines(text, length, &visitor);
    replay_finish(&readers.replay);
    replay_output_finish(&readers.replay.output, visitor.skipped);
    const cJSON *start = readers.workload.start_record;
    AUTO_JSON cJSON *suggestion = NULL;
    if (start && length % 7 == 0)
        succeeds(suggestion_make(&readers.workload, json_member(start, "policy"),
                                 json_member(start, "context"), &suggestion));
    replay_free(&readers.replay);
    workload_free(&readers.workload);
}
