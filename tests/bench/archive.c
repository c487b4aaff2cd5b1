// Compresses a copy of the log's live segment as the daemon would once it is full, and prints the nanoseconds
// taken.
//   archive FOLDER
// FOLDER holds the copy, as `copy`.
#include "log/archive.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

int main(int count, char **words)
{
    if (count != 2 || chdir(words[1]) < 0 || sodium_init() < 0)
        errx(2, "usage: archive FOLDER");
    struct signing_key key;
    crypto_sign_keypair(key.public_part.bytes, key.secret);
    struct segment segment = {.from = 1};
    AUTO_FREE char *path = segment_path(".", segment);
    if (rename("copy", path) < 0)
        err(1, "cannot rename the copy");

    uint64_t began = clock_since_boot();
    if (archive_rewrite(".", segment, &(struct removal){0}, &key) < 0)
        errx(1, "%s", error_message());
    printf("%" PRIu64 "\n", clock_since_boot() - began);
    return 0;
}
