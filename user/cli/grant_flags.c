#include "cli/grant_flags.h"

#include "base/error.h"
#include "base/files.h"
#include "policy/anchor.h"
#include "policy/keys.h"
#include "policy/shell_line.h"

int grants_add_typed(cJSON **grants, const struct grant_kind *kind, const char *typed, const char *source)
{
    AUTO_FREE char *entry = NULL;
    TRY(grant_validate(kind, typed));
    if (kind->needs_start) {
        entry = copy_string(typed);
    } else if (kind->key) {
        AUTO_FREE char *current = path_absolute("."), *directory = path_parent(current);
        entry = anchor_entry(key_entry_kind(key_named(kind->section, kind->key)), typed, directory);
        TRY(grant_validate(kind, entry));
    } else {
        TRY(shell_line_normalise(typed, &entry));
    }
    if (!grants_find(*grants, kind, entry))
        grants_add(grants, kind, entry, source);
    return 0;
}

int grants_read_flags(const struct invocation *invocation, const char *source, cJSON **grants)
{
    vector_each(given, &invocation->flags) {
        const struct grant_kind *kind = grant_kind_named(given->flag->name);
        if (kind)
            TRY(grants_add_typed(grants, kind, given->value, source));
    }
    return 0;
}
