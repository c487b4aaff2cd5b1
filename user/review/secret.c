// Whether a file with a secret's name holds only what the sandbox can read in the repository anyway, or
// what an earlier one with its policy made.
#include "base/error.h"
#include "base/files.h"
#include "policy/committed.h"
#include "policy/ledger.h"
#include "review/review.h"

bool secret_is_known(struct review *review, struct content *content)
{
    struct guarded_file *file = review->target.format ? &review->target : &review->other;
    AUTO_FREE char *top = json_raw_string(review->job, "top");
    if (!top || !file->path || !path_is_within(file->path, top) || caller_become(review) < 0 ||
        guarded_file_open(review, file) < 0 || guarded_file_read(file, content) < 0)
        return false;
    // By now the sandbox may have moved a harmless file to the path of the one that the kernel asks about.
    AUTO_FREE char *identity =
        format_string(REVIEW_FILE_FORMAT, content->inode, (uint64_t)content->bytes.length);
    if (!content->mode || strcmp(identity, json_string(review->job, "file", "")) != 0)
        return false;
    AUTO_FREE char *root = descriptor_path(review->root);
    CLEANUP(git_index_free) struct git_index index = {.root = root};
    AUTO_FREE char *home = json_raw_string(review->job, "home");
    const struct ledger ledger = {home, json_string(review->job, "policyHash", "")};
    return git_index_has(&index, file->path, &content->bytes) ||
           ledger_holds(&ledger, file->path, &content->bytes, LEDGER_BY_KERNEL) ||
           history_contains(review, file->path, content);
}
