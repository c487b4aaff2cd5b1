// The files of a log's directory. Each segment starts with a signed header.
//   events.jsonl            being written
//   FIRST-SEQ.jsonl         closed, and about to be compressed
//   FIRST-SEQ.jsonl.gz      closed; its header also says how much each sandbox has in it
//   head                    the last sequence number, signed, so that a cut tail shows
//   incomplete              empty; there while records are missing that no loss record counts yet
#pragma once

#include "base/json.h"
#include "log/line.h"

#define LIVE_SEGMENT "events.jsonl"
#define HEAD_FILE "head"
#define INCOMPLETE_FILE "incomplete"
#define MAX_SEGMENT_BYTES (256 << 20)

struct segment {
    uint64_t from;
    bool is_compressed;
};

typedef VECTOR(struct segment) segments;

// The closed ones that start before `live_from`, oldest first.
int segments_list(const char *directory, uint64_t live_from, segments *list);
// Returns a string to free.
char *segment_path(const char *directory, struct segment segment);
// Both follow a segment that has been compressed since it was listed.
int segment_load(const char *directory, struct segment segment, struct buffer *text);
// NULL if it has none.
cJSON *segment_load_header(const char *directory, struct segment segment);

// NULL unless the line is a record of the log itself with this op: "segment" or "head".
cJSON *header_read(const char *line, const char *op);
cJSON *header_new(const char *op);
void header_write(const cJSON *header, const struct signing_key *key, struct buffer *lines);
// Whether a segment is only left because a crash cut short its merging into the one before.
bool header_is_absorbed(const cJSON *header, const cJSON *earlier);
// The chains that were open when a segment began are the members of its header's "open".
void header_add_chain(cJSON *header, const char *sandbox, uid_t owner, const struct chain *chain);
struct chain header_chain(const cJSON *member);

// Returns a descriptor that holds the lock. Whoever rewrites segments holds it exclusively.
int segments_lock(const char *directory, int how);
