// Lines of a log, through everything that reads one without compiling a policy.
#include "fuzz.h"

#include "base/text.h"
#include "event/parser.h"
#include "event/reader.h"
#include "log/line.h"
#include "log/verifier.h"
#include "probe/from_log.h"
#include "remedy/denials.h"
#include "report/histogram.h"
#include "report/timeline.h"

struct readers {
    struct histogram histogram;
    struct denials denials;
    struct timeline timeline;
    struct conversion conversion;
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

// All of a batch's records or none, each a line, and no more than a reader is promised.
static void check_expansion(const char *text, size_t length)
{
    AUTO_BUFFER struct buffer records = {0};
    if (!read_batch_expand(text, 0, &records)) {
        require(!records.length);
        return;
    }
    require(records.length <= 2 * READ_BATCH_MAX_BYTES + 2 * length);
    uint64_t count = 0;
    for (char *rest = records.bytes; lines_next(&rest, records.bytes + records.length, &(size_t){0});)
        count++;
    require(count == strtoull(strstr(text, READ_BATCH_START) + strlen(READ_BATCH_START), NULL, 10));
}

static void read_as_bytes(const char *text, size_t length)
{
    AUTO_BUFFER struct buffer copy = {0};
    buffer_add(&copy, text, length);
    AUTO_VERIFIER struct verifier verifier = {.has_key = true, .file = "log"};
    char *rest = copy.bytes, *end = copy.bytes + copy.length;
    for (char *line; (line = lines_next(&rest, end, &length));) {
        check_parser(line, length);
        check_expansion(line, length);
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
    conversion_add(record, line, &readers->conversion);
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

void fuzz_one(char *text, size_t length)
{
    read_as_bytes(text, length);
    AUTO_FILTER struct filter filter = {0};
    struct readers readers = {.timeline = {length % 2, &filter}, .conversion = {&filter}};
    struct log_visitor visitor = {take, &readers};
    log_visit_lines(text, length, &visitor);
    show_counts(&readers);
    timeline_finish(&readers.timeline, visitor.skipped);
    succeeds(conversion_print(&readers.conversion));
    timeline_free(&readers.timeline);
    conversion_free(&readers.conversion);
}
