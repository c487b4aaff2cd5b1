// An action is what a sandbox tried, and the verdict on it, whether the kernel or the daemon gave that. It
// stays a struct until it is written as a record.
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/json.h"
#include "shared/event.h"

// Values of `op` for what an agent says of a tool call. The kernel's stay far below.
enum {
    OP_TOOL_CALL = 0x8000,
    OP_TOOL_RESULT, // It has no verdict.
};

enum action_flag {
    ACTION_REPEATED = 1 << 0,   // Further attempts at one that is on record.
    ACTION_MOCKS_ONLY = 1 << 1, // Refused by a dry run, whatever the policy lists.
    ACTION_REVIEWED = 1 << 2,
    ACTION_NEW_REQUEST = 1 << 3, // It filed the request for approval that it names.
    ACTION_ARGS_CUT = 1 << 4,    // The rest are a tool call's.
    ACTION_REDACTED = 1 << 5,
    ACTION_FAILED = 1 << 6,
    ACTION_FROM_OUTSIDE = 1 << 7, // Reported by head.uid, from outside the sandbox.
    ACTION_REJECTED = 1 << 8,     // It waited for approval, and the answer was no.
};

enum action_string {
    ACTION_REASON,
    ACTION_ARGS,
    ACTION_TOOL,
    ACTION_CALL_ID,
    ACTION_APPROVAL,
    ACTION_ENTRY, // Of a refusal's rule.
    ACTION_STRING_COUNT,
};

// The retry cap that an attempt has passed.
struct exhaustion {
    const char *rule; // A constant, or NULL if it passed none.
    uint64_t attempts;
    enum pk_response response;
};

struct action {
    struct pk_event head;
    const char *text[PK_TEXT_COUNT]; // Not NUL-terminated: the lengths are in `head`.
    const char *rule_name;
    uint64_t boot_ns; // The wall time from which the times in `head` count.

    // What the daemon adds.
    unsigned flags;
    const char *strings[ACTION_STRING_COUNT]; // Each may be NULL.
    struct exhaustion exhaustion;
};

// From an event in the ring, into which it then points. Returns false if the lengths do not add up.
bool action_decode(const void *bytes, size_t size, struct action *action);
// For an action that the daemon makes. Neither copies the text.
void action_set_text(struct action *action, enum pk_text which, const char *text);
void action_set_rule(struct action *action, const char *name);

// Appends a copy of it and of all that it points to.
void action_pack(struct buffer *packed, const struct action *action);
// Points into the packed bytes, and returns their end.
const char *action_unpack(const char *packed, struct action *action);

static inline uint64_t action_wall_ns(const struct action *action)
{
    return action->boot_ns + action->head.time_ns;
}

static inline bool action_is_denial(const struct action *action)
{
    return pk_is_denial(&action->head) && action->head.op != OP_TOOL_RESULT;
}

// One of its texts, to free. NULL if that is empty.
char *action_text(const struct action *action, enum pk_text which);
// The rule that gave the verdict, to free.
char *action_rule(const struct action *action);
// Unredacted.
void action_list_argv(const struct action *action, strings *words);
// Appends bytes that say what was tried and why it got its verdict, whichever process or tool call tried it.
void action_add_identity(struct buffer *identity, const struct action *action);

// Appends `"type":…` and what follows it, up to but not including the count.
void record_add_action(struct buffer *members, const struct action *action);
// The same members as an object, to quote in another record.
cJSON *record_quote_action(const struct action *action);
// An object's JSON without the braces, to free.
char *record_print_members(const cJSON *object);

#define TIMESTAMP_BYTES 40
// RFC 3339 in UTC, to the microsecond.
void timestamp_format(uint64_t wall_ns, char text[TIMESTAMP_BYTES]);
void record_set_time(cJSON *record, const char *key, uint64_t wall_ns);
