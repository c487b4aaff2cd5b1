#include "report/host_tally.h"

#include <sys/param.h>

#include "base/terminal.h"
#include "base/text.h"
#include "event/reader.h"
#include "report/axis.h"

static const char *const keys[HOST_COLUMNS] = {"denied", "audited", "lost", "missingRecords"};

void host_tally_add(struct host_tally *tally, const cJSON *record)
{
    const char *host = json_string(record, "host", ""), *verdict = json_string(record, "verdict", "");
    struct host_row *row = intern_item(&tally->names, &tally->rows, host, strlen(host));
    if (!row->name)
        row->name = copy_string(host);
    long long *counts = row->counts, count = json_count(record, "count", 1);
    bool is_denied = text_equal(verdict, "deny");
    if (record_is(record, "loss", NULL)) {
        count_add(&counts[HOST_LOST], count);
        count_add(&counts[HOST_MISSING], json_count(record, "records", 0));
    } else if ((is_denied || text_equal(verdict, "audit")) && !json_is_true(record, "quiet")) {
        count_add(&counts[is_denied ? HOST_DENIED : HOST_AUDITED], count);
    }
}

void host_tally_add_json(const struct host_tally *tally, cJSON *report)
{
    cJSON *hosts = json_section(report, "byHost");
    long long missing = 0;
    vector_each(row, &tally->rows) {
        cJSON *counts = must(cJSON_AddObjectToObject(hosts, row->name));
        for (size_t column = 0; column < HOST_COLUMNS; column++)
            json_set_count(counts, keys[column], row->counts[column]);
        count_add(&missing, row->counts[HOST_MISSING]);
    }
    json_set_count(report, keys[HOST_MISSING], missing);
}

static int compare_rows(const void *one, const void *other)
{
    const struct host_row *left = one, *right = other;
    for (size_t column = 0; column < HOST_COLUMNS; column++)
        if (left->counts[column] != right->counts[column])
            return left->counts[column] > right->counts[column] ? -1 : 1;
    return strcmp(left->name, right->name);
}

void host_tally_print(struct host_tally *tally, size_t most_rows)
{
    size_t count = tally->rows.count;
    if (!count)
        return;
    vector_sort(&tally->rows, compare_rows);
    const struct host_row *rows = tally->rows.items;
    AUTO_STRINGS strings cells = {0};
    for (const struct host_row *row = rows; row < rows + MIN(count, most_rows); row++) {
        strings_add(&cells, row->name);
        for (size_t column = 0; column < HOST_COLUMNS; column++)
            strings_format(&cells, "%lld", row->counts[column]);
    }
    putchar('\n');
    print_table(STRINGS("HOST", "DENIED", "WOULD DENY", "LOST", "MISSING RECORDS"), &cells);
    if (count > most_rows)
        printf("and %zu more; --all shows them\n", count - most_rows);
}
