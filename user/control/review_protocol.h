// Between the daemon and picket-review, which handles one held call.
//
// Its standard input is the job, a JSON object. On the channel it sends a JSON object for each decision,
// with "reason" if it refuses, "removed" if a file's content is about to go, and "kept" if that is its only
// copy. It acts only once the daemon has answered with a byte, which says that the decision is on record.
// For PK_REVIEW_SECRET it sends nothing, and exits with 0 if the content is known. For
// PK_REVIEW_READ it also ends the hold, and fails only if the content is not. For PK_REVIEW_APPROVAL it
// sends nothing, and keeps the thread asleep until it is killed or the channel closes.
#pragma once

#include <bpf/bpf.h>
#include <inttypes.h>

#include "base/helper.h"
#include "shared/state.h"

#define REVIEW_PROGRAM "picket-review"
// The kernel's map of held calls.
#define REVIEW_HOLDS (HELPER_CHANNEL + 1)
// The job's "file": the inode number and size.
#define REVIEW_FILE_FORMAT "%" PRIu64 " %" PRIu64
#define REVIEW_MAX_KEPT_BYTES (64 << 10)
// What is kept is in hexadecimal.
#define REVIEW_MAX_REPORT_BYTES (2 * REVIEW_MAX_KEPT_BYTES + 4096)

// Ends a hold at once. Unless it has passed, the kernel then denies the call and logs it.
static inline void review_end_hold(int holds, uint64_t key, bool has_passed)
{
    bpf_map_update_elem(holds, &key, &(struct pk_hold){.is_announced = true, .has_passed = has_passed},
                        BPF_EXIST);
}
