#include "web/filter.h"

#include "base/text.h"

enum {
    LABEL_IS_WANTED = 1,
    LABEL_HOLDS_SEARCH = 2,
};

// Each distinct text is looked at once, however many rows have it. NULL if the field does not matter.
static uint8_t *judge_labels(const struct web_filter *filter, const struct store *store, enum field field)
{
    const char *wanted = field < KEY_FIELD_COUNT ? filter->labels[field] : NULL;
    if (!wanted && !filter->search)
        return NULL;
    uint8_t *findings = allocate(intern_count(&store->labels[field]));
    for (uint32_t number = 0; number < intern_count(&store->labels[field]); number++) {
        const char *label = store_label(store, field, number);
        findings[number] = (!wanted || text_equal(label, wanted) ? LABEL_IS_WANTED : 0) |
                           (filter->search && strcasestr(label, filter->search) ? LABEL_HOLDS_SEARCH : 0);
    }
    return findings;
}

static bool matches(const struct web_filter *filter, uint8_t *const *findings, const struct row *row)
{
    if (row->time_us < filter->from_us || (filter->until_us && row->time_us >= filter->until_us))
        return false;
    bool is_found = !filter->search;
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        uint8_t finding = findings[field] ? findings[field][row->labels[field]] : LABEL_IS_WANTED;
        if (!(finding & LABEL_IS_WANTED))
            return false;
        is_found |= finding & LABEL_HOLDS_SEARCH;
    }
    return is_found;
}

uint32_t *filter_select(const struct web_filter *filter, const struct store *store, size_t *count)
{
    uint8_t *findings[FIELD_COUNT];
    for (enum field field = 0; field < FIELD_COUNT; field++)
        findings[field] = judge_labels(filter, store, field);
    uint32_t *chosen = allocate((store->rows.count + 1) * sizeof *chosen);
    *count = 0;
    for (uint32_t index = 0; index < store->rows.count; index++)
        if (matches(filter, findings, &store->rows.items[index]))
            chosen[(*count)++] = index;
    for (enum field field = 0; field < FIELD_COUNT; field++)
        free(findings[field]);
    return chosen;
}
