#include "trial/differences.h"

#include <sys/param.h>

const char *const feature_kind_names[FEATURE_KIND_COUNT] = {"file", "command", "fault", "denial", "status"};

void differences_begin_run(struct differences *differences, uint32_t seed, bool has_passed)
{
    differences->seed = seed;
    differences->is_passing = has_passed;
    differences->passed += has_passed;
    differences->failed += !has_passed;
}

// Returns false if there is no room for another.
static bool count(struct differences *differences, enum feature_kind kind, const char *subject,
                  const char *variant, uint32_t *number)
{
    AUTO_FREE char *key =
        format_string("%d %zu %s%s", kind, strlen(subject), subject, variant ? variant : "");
    uint32_t whole = *number;
    if (!intern_find(&differences->keys, key, strlen(key), number)) {
        if (differences->features.count == MAX_FEATURES) {
            differences->is_cut = true;
            return false;
        }
        *number = intern_add(&differences->keys, key, strlen(key));
        vector_push(&differences->features,
                    {kind, copy_string(subject), variant ? copy_string(variant) : NULL, .whole = whole});
        if (variant)
            differences->features.items[whole].variants++;
    }
    struct feature *feature = &differences->features.items[*number];
    struct feature_runs *runs = differences->is_passing ? &feature->passed : &feature->failed;
    if (runs->count < SEEDS_KEPT)
        runs->seeds[runs->count] = differences->seed;
    runs->count++;
    return true;
}

void differences_add(struct differences *differences, enum feature_kind kind, const char *subject,
                     const char *variant)
{
    uint32_t number = 0;
    if (count(differences, kind, subject, NULL, &number) && variant)
        count(differences, kind, subject, variant, &number);
}

// The difference between its rates among passes and among failures, scaled by both totals to stay an integer.
static long long gap(const struct differences *differences, const struct feature *feature)
{
    return llabs((long long)feature->passed.count * MAX(differences->failed, 1) -
                 (long long)feature->failed.count * MAX(differences->passed, 1));
}

static int compare(const void *one, const void *other, void *differences)
{
    const struct feature *left = *(const struct feature *const *)one,
                         *right = *(const struct feature *const *)other;
    long long lead = gap(differences, right) - gap(differences, left);
    return lead ? (lead > 0) - (lead < 0) : (left > right) - (left < right);
}

feature_list differences_rank(const struct differences *differences)
{
    feature_list ranked = {0};
    vector_each(feature, &differences->features) {
        bool is_common =
            feature->passed.count + feature->failed.count == differences->passed + differences->failed;
        // A feature's only variant adds nothing to the feature itself.
        if (!is_common && (!feature->variant || differences->features.items[feature->whole].variants > 1))
            vector_push(&ranked, feature);
    }
    if (ranked.count)
        qsort_r(ranked.items, ranked.count, sizeof(const struct feature *), compare, (void *)differences);
    return ranked;
}
