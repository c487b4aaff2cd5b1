// Turns a kernel event into the members of a log record.
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/json.h"
#include "shared/event.h"

struct decoded_event {
    struct pk_event head;
    const char *text[PK_TEXT_COUNT]; // Not NUL-terminated: the lengths are in `head`.
    const char *rule_name;
};

// Returns false if the lengths do not add up.
bool event_decode(const void *bytes, size_t size, struct decoded_event *event);

// Appends `"type":…` and what follows it, up to but not including the count.
void record_add_event(struct buffer *members, const struct decoded_event *event);
// Appends `,"key":"value"`.
void record_add_string(struct buffer *members, const char *key, const char *value);
// From and to JSON without the braces. The first returns an object to delete, the second a string to free.
cJSON *record_parse_members(const char *members);
char *record_print_members(const cJSON *object);
// Appends the event's argv as a JSON array, and then a "redacted" member if it was.
void record_add_argv(struct buffer *members, const struct decoded_event *event, bool redacts);

#define TIMESTAMP_BYTES 40
// RFC 3339 in UTC, to the microsecond.
void timestamp_format(uint64_t wall_ns, char text[TIMESTAMP_BYTES]);
