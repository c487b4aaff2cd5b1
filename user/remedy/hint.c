#include "remedy/hint.h"

#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "remedy/remedy.h"

static char *format_flag(const struct grant_kind *kind, const char *entry)
{
    AUTO_JSON cJSON *grants = NULL;
    grants_add(&grants, kind, entry, NULL);
    return grants_to_flags(grants);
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

bool hint_is_for_vm(const struct surroundings *where)
{
    return where->is_in_vm || access(VM_MARKER, F_OK) == 0;
}

char *hint_for(const struct surroundings *where, const char *sandbox, bool is_live,
               const struct grant_kind *kind, const char *entry)
{
    bool is_in_vm = hint_is_for_vm(where), is_for_now = is_live && !kind->needs_start;
    if (is_in_vm && where->workspace)
        return hint_for_workspace(where->workspace, where->policy_file, kind, entry);
    if (!is_in_vm && (is_for_now || where->uses_saved)) {
        AUTO_FREE char *id = text_for_shell(sandbox), *flag = format_flag(kind, entry);
        return format_string("picket allow %s%s%s", id, is_for_now ? "" : " --save", flag);
    }
    // A trial or a container has nothing but its policy.
    AUTO_JSON cJSON *addition = json_object();
    grant_add_to_policy(kind, entry, addition);
    AUTO_FREE char *text = json_text(addition);
    return format_string("add %s to the policy", text);
}
