#include "remedy/hint.h"

#include "base/files.h"
#include "base/text.h"

static char *format_flag(const struct grant_kind *kind, const char *entry)
{
    AUTO_JSON cJSON *grants = NULL;
    grants_add(&grants, kind, entry, NULL);
    return grants_to_flags(grants);
}

char *hint_for_now(const char *sandbox, const struct grant_kind *kind, const char *entry)
{
    AUTO_FREE char *id = text_for_shell(sandbox), *flag = format_flag(kind, entry);
    return format_string("picket allow %s%s", id, flag);
}

char *hint_for_good(const char *sandbox, const struct grant_kind *kind, const char *entry)
{
    AUTO_FREE char *id = text_for_shell(sandbox), *flag = format_flag(kind, entry);
    return format_string("picket allow %s --save%s", id, flag);
}

char *hint_for_workspace(const char *workspace, const char *policy_file, const struct grant_kind *kind,
                         const char *entry)
{
    // A pipe cannot be read again.
    bool names_policy = policy_file && !path_is_within(policy_file, "/dev/fd") &&
                        !path_is_within(policy_file, "/dev/stdin") && !path_is_within(policy_file, "/proc");
    AUTO_FREE char *place = text_for_shell(workspace), *flag = format_flag(kind, entry);
    AUTO_FREE char *policy = names_policy ? text_for_shell(policy_file) : copy_string("");
    return format_string("picket allow --save --workspace %s%s%s%s", place, names_policy ? " --policy " : "",
                         policy, flag);
}
