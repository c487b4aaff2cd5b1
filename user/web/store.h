// A log in memory: a small row for each record, with its texts numbered.
#pragma once

#include "base/intern.h"
#include "base/json.h"

enum field {
    FIELD_SANDBOX,
    FIELD_HOST,
    FIELD_CLASS,
    FIELD_RULE,
    FIELD_PROGRAM,
    FIELD_TARGET,
    FIELD_TYPE,
    FIELD_OP,
    FIELD_DETAIL, // The record's other members, as a JSON object.
    FIELD_COUNT,
};

// Those up to the target can be filtered by, and sums keep them.
#define KEY_FIELD_COUNT (FIELD_TARGET + 1)

// Every field has these two.
enum {
    LABEL_NONE,
    LABEL_FORGOTTEN,
};

enum outcome {
    OUTCOME_DENIED,
    OUTCOME_AUDITED,
    OUTCOME_LOST,
    OUTCOME_QUIET,
    OUTCOME_ALLOWED,
    OUTCOME_NOTE, // Not an attempt: a sandbox's start, an approval and the like.
    OUTCOME_COUNT,
};

enum mark {
    MARK_NONE,
    MARK_TRIPWIRE,
    MARK_START,
    MARK_STATE, // The sandbox ended, expired, froze or thawed.
    MARK_COUNT,
};

struct row {
    int64_t time_us;
    double count;
    uint64_t seq;
    uint32_t labels[FIELD_COUNT];
    uint32_t pid;
    uint8_t outcome, mark;
    bool is_sum; // Stands for records that are no longer held: see store_fold.
};

struct store {
    VECTOR(struct row) rows;
    size_t sorted_count;
    struct intern labels[FIELD_COUNT];
    size_t label_bytes;
    size_t records, summed; // How many were added, and how many of those only sums stand for.
    int64_t sum_width_us;   // The span of time that a sum covers.
};

extern const char *const field_names[FIELD_COUNT], *const outcome_names[OUTCOME_COUNT],
                                                       *const mark_names[MARK_COUNT];

void store_init(struct store *store);
void store_add(struct store *store, const cJSON *record);
// Puts the rows in order of time.
void store_sort(struct store *store);
size_t store_bytes(const struct store *store);
// Keeps rows worth about `bytes`: the latest of each kind in each sandbox, in equal shares, so that a noisy
// sandbox pushes out only its own. The rest are summed by bucket of time. A sum has only the commonest
// names, and fewer of them if there would be too many sums. Totals never change.
void store_fold(struct store *store, size_t bytes);
void store_free(struct store *store);

uint32_t store_number(struct store *store, enum field field, const char *label);
// Valid UTF-8, but for LABEL_FORGOTTEN.
const char *store_label(const struct store *store, enum field field, uint32_t number);
// A string that is not escaped again, or null for LABEL_FORGOTTEN.
cJSON *store_label_json(const struct store *store, enum field field, uint32_t number);
// Fills `top` with up to `most` numbers of labels that weigh something, heaviest first. Returns how many.
size_t store_heaviest(const struct store *store, enum field field, const double *weights, uint32_t *top,
                      size_t most);

static inline bool row_is_failure(const struct row *row)
{
    return row->outcome == OUTCOME_DENIED || row->outcome == OUTCOME_AUDITED;
}

// A round width for about a hundred buckets over a span of time. Each width divides the greater ones.
int64_t bucket_width_us(int64_t first_us, int64_t last_us);
