#include "remedy/signing.h"

#include "base/files.h"
#include "base/text.h"

bool signing_would_help(const cJSON *record)
{
    const char *program = path_name(json_string(record, "exe", ""));
    const char *rule = json_string(record, "rule", ""), *target = json_string(record, "target", "");
    // No profile lifts a policy's own block.
    if (text_matches_any(rule, STRINGS("filesystem.*", "network.deny*", "tripwires*", "signing:*"), 0))
        return false;
    if (text_equal(program, "ssh-keygen"))
        return text_matches_any(target, STRINGS("*/.ssh/*", "unix:*agent*", "unix:*ssh*"), 0);
    return text_is_any(program, STRINGS("gpg", "gpg2")) && strstr(target, "gnupg");
}
