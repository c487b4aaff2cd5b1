#include "cli/grants.h"

#include "base/clock.h"
#include "base/error.h"
#include "cli/grant_flags.h"

static int give_until(const char *sandbox, const struct grant_kind *kind, const char *entry,
                      long long until_ms)
{
    AUTO_JSON cJSON *grants = NULL;
    TRY(grants_add_typed(&grants, kind, entry, NULL));
    grant_set_end(json_first(grants), until_ms);
    return grants_give_live(sandbox, json_first(grants));
}

static int give_for_good(const char *sandbox, const struct grant_kind *kind, const char *entry)
{
    AUTO_JSON cJSON *grants = NULL;
    AUTO_GRANT_SCOPE struct grant_scope scope = {0};
    AUTO_STRINGS strings live = {0};
    TRY(grants_add_typed(&grants, kind, entry, GRANT_SOURCE_SAVED));
    TRY(grant_scope_find(sandbox, NULL, NULL, &scope));
    TRY(grants_save(&scope, grants));
    TRY(grant_scope_list_live(&scope, &live));
    // Another sandbox's policy may well override it.
    vector_each(id, &live)
        if (!text_equal(*id, scope.sandbox))
            grants_give_live(*id, json_first(grants));
    if (scope.is_live && grants_give_live(scope.sandbox, json_first(grants)) < 0)
        return fail(EINVAL, "it is saved for later runs, but %s", error_message());
    return 0;
}

int grants_give(const char *sandbox, const struct grant_kind *kind, const char *entry, enum grant_span span)
{
    return span == GRANT_FOR_GOOD ? give_for_good(sandbox, kind, entry)
                                  : give_until(sandbox, kind, entry, GRANT_NO_END_MS);
}

int grants_give_briefly(const char *sandbox, const struct grant_kind *kind, const char *entry,
                        long long length_ms)
{
    return give_until(sandbox, kind, entry, (long long)(clock_since_boot() / NS_PER_MS) + length_ms);
}
