#include "policy/ledger.h"

#include <sodium.h>

#include "base/files.h"
#include "base/locations.h"
#include "policy/inputs.h"

#define MAX_LEDGER_BYTES (16 << 20)

char *ledger_path(const struct ledger *ledger)
{
    return path_join(ledger->home, STATE_DIRECTORY_IN_HOME "/made");
}

char *ledger_key(const struct ledger *ledger, const char *path, const struct buffer *content,
                 enum ledger_proof proof)
{
    AUTO_BUFFER struct buffer all = {0};
    buffer_format(&all, "%c%s%s%c", proof, ledger->policy_hash, path, '\0');
    buffer_add(&all, content->bytes, content->length);
    unsigned char hash[crypto_generichash_BYTES];
    crypto_generichash(hash, sizeof hash, (const unsigned char *)all.bytes, all.length, NULL, 0);
    return sodium_bin2hex(allocate(2 * sizeof hash + 1), 2 * sizeof hash + 1, hash, sizeof hash);
}

bool ledger_holds(const struct ledger *ledger, const char *path, const struct buffer *content,
                  enum ledger_proof proof)
{
    if (!ledger->home)
        return false;
    AUTO_FREE char *file = ledger_path(ledger), *key = ledger_key(ledger, path, content, proof);
    AUTO_BUFFER struct buffer lines = {0};
    buffer_add_byte(&lines, '\n');
    inputs_read(file, MAX_LEDGER_BYTES, &lines);
    // From the start of a line, as a sandbox chooses the paths.
    AUTO_FREE char *start = format_string("\n%s ", key);
    return strstr(lines.bytes, start);
}
