// Lines of a log, through everything that reads one.
#include "fuzz.h"

#include "analysis/denials.h"
#include "analysis/histogram.h"
#include "analysis/replay_output.h"
#include "analysis/suggestion.h"
#include "analysis/timeline.h"
#include "base/text.h"
#include "log/line.h"
#include "log/parser.h"
#include "log/reader.h"
#include "log/verifier.h"
#include "playground/probe/from_log.h"

struct readers {
    struct histogram histogram;
    struct denials denials;
    struct timeline timeline;
    struct conversion conversion;
    struct replay replay;
    struct work work;
    bool compiles;
};

static void check_parser(const char *line, size_t length)
{
    AUTO_PARSER struct parser parser = {0};
    const cJSON *actual = parser_read(&parser, line, length);
    AUTO_JSON cJSON *expected = strlen(line) == length ? cJSON_ParseWithOpts(line, NULL, true) : NULL;
    require(!actual == !expected);
    if (!actual)
        return;
    AUTO_FREE char *actual_text = json_text(actual), *expected_text = json_text(expected);
    require(text_equal(actual_text, expected_text));
}

static void read_as_bytes(const char *text, size_t length)
{
    AUTO_BUFFER struct buffer copy = {0};
    buffer_add(&copy, text, length);
    AUTO_VERIFIER struct verifier verifier = {.has_key = true, .file = "log"};
    char *rest = copy.bytes, *end = copy.bytes + copy.length;
    for (char *line; (line = lines_next(&rest, end, &length));) {
        check_parser(line, length);
        line_read(line, length, &(struct line){0});
        verifier_take(&verifier, line, length, false);
    }
    verifier_finish(&verifier, *rest ? rest : NULL);
}

static void take(const cJSON *record, const char *line, void *context)
{
    struct readers *readers = context;
    histogram_add(&readers->histogram, record);
    denials_add(&readers->denials, record);
    timeline_add(&readers->timeline, record);
    conversion_add(&readers->conversion, record);
    work_add(&readers->work, record);
    if (readers->compiles)
        replay_add(&readers->replay, record);
}

static void show_counts(struct readers *readers)
{
    cJSON_Delete(histogram_to_json(&readers->histogram));
    histogram_print(&readers->histogram, 3);
    denials_sort(&readers->denials);
    vector_each(denial, &readers->denials.groups)
        denial_print(stdout, denial, true);
    denials_print_summary(&readers->denials, "k3f9x2m7q4");
    histogram_free(&readers->histogram);
    denials_free(&readers->denials);
}

static void suggest(const struct work *work)
{
    AUTO_JSON cJSON *suggestion = NULL;
    if (work->setting)
        succeeds(suggestion_make(work, json_member(work->setting, "policy"),
                                 json_member(work->setting, "context"), &suggestion));
}

void fuzz_one(char *text, size_t length)
{
    read_as_bytes(text, length);
    AUTO_FILTER struct filter filter = {0};
    AUTO_REPLAY_OUTPUT struct replay_output output = {length % 2};
    // Compiling a recorded policy takes a hundred times as long as the rest.
    struct readers readers = {.timeline = {length % 2, &filter},
                              .conversion = {&filter},
                              .replay = {NULL, &filter, replay_output_add, &output},
                              .compiles = length % 7 == 0};
    struct log_visitor visitor = {take, &readers};
    log_visit_lines(text, length, &visitor);
    show_counts(&readers);
    timeline_finish(&readers.timeline, visitor.skipped);
    succeeds(conversion_print(&readers.conversion));
    replay_finish(&readers.replay);
    replay_output_finish(&output, visitor.skipped);
    if (length % 49 == 0)
        suggest(&readers.work);
    timeline_free(&readers.timeline);
    conversion_free(&readers.conversion);
    replay_free(&readers.replay);
    work_free(&readers.work);
}
