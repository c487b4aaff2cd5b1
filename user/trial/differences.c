#include "trial/differences.h"

#include <sys/param.h>

#include "base/text.h"

const char *const trait_kind_names[TRAIT_KIND_COUNT] = {"file", "command", "fault", "denial", "status"};

void differences_begin_run(struct differences *differences, uint32_t seed, bool has_passed)
{
    differences->seed = seed;
    differences->is_passing = has_passed;
    ++*(has_passed ? &differences->passed : &differences->failed);
}

// Returns false if there is no room for another.
static bool count(struct differences *differences, enum trait_kind kind, const char *subject,
                  const char *variant, uint32_t *number)
{
    AUTO_FREE char *key =
        format_string("%d %zu %s%s", kind, strlen(subject), subject, variant ? variant : "");
    uint32_t whole = *number;
    if (!intern_find(&differences->keys, key, strlen(key), number)) {
        if (differences->traits.count == MAX_TRAITS) {
            differences->is_cut = true;
            return false;
        }
        *number = intern_add(&differences->keys, key, strlen(key));
        vector_push(&differences->traits,
                    {kind, copy_string(subject), variant ? copy_string(variant) : NULL, .whole = whole});
        if (variant)
            differences->traits.items[whole].variants++;
    }
    struct trait *trait = &differences->traits.items[*number];
    struct trait_runs *runs = differences->is_passing ? &trait->passed : &trait->failed;
    if (runs->count < SEEDS_KEPT)
        runs->seeds[runs->count] = differences->seed;
    runs->count++;
    return true;
}

void differences_add(struct differences *differences, enum trait_kind kind, const char *subject,
                     const char *variant)
{
    uint32_t number = 0;
    if (count(differences, kind, subject, NULL, &number) && variant)
        count(differences, kind, subject, variant, &number);
}

// The gap between its share of the passes and its share of the failures, times both their numbers.
static long long gap(const struct differences *differences, const struct trait *trait)
{
    return llabs((long long)trait->passed.count * MAX(differences->failed, 1) -
                 (long long)trait->failed.count * MAX(differences->passed, 1));
}

static int compare(const void *one, const void *other, void *differences)
{
    const struct trait *left = *(const struct trait *const *)one,
                       *right = *(const struct trait *const *)other;
    long long lead = gap(differences, right) - gap(differences, left);
    return lead ? (lead > 0) - (lead < 0) : (left > right) - (left < right);
}

trait_list differences_rank(const struct differences *differences)
{
    trait_list ranked = {0};
    vector_each(trait, &differences->traits) {
        bool is_common =
            trait->passed.count + trait->failed.count == differences->passed + differences->failed;
        // The only way in which a thing was done says no more than the thing itself.
        if (!is_common && (!trait->variant || differences->traits.items[trait->whole].variants > 1))
            vector_push(&ranked, trait);
    }
    if (ranked.count)
        qsort_r(ranked.items, ranked.count, sizeof(const struct trait *), compare, (void *)differences);
    return ranked;
}

void differences_free(struct differences *differences)
{
    vector_each(trait, &differences->traits) {
        free(trait->subject);
        free(trait->variant);
    }
    free(differences->traits.items);
    intern_free(&differences->keys);
    *differences = (struct differences){0};
}
