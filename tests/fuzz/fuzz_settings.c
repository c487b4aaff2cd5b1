// A settings file, which a sandbox may have written, as each tool's.
#include "fuzz.h"

#include "policy/settings.h"

void fuzz_one(char *text, size_t length)
{
    AUTO_PROFILES profiles all = {0};
    require(succeeds(profiles_load(NULL, &all)));
    vector_each(profile, &all)
        vector_each(tool, &profile->policy.lists[LIST_TOOL_SETTINGS]) {
            AUTO_SETTINGS_COPY struct settings_copy copy = {0};
            if (!succeeds(settings_copy(tool->value, &(struct buffer){text, length}, &copy)))
                require(!copy.text.length && !copy.kept.count);
        }
}
