#include "event/record.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "event/notation.h"
#include "event/redact.h"
#include "event/vocabulary.h"
#include "shared/request.h"

#define USUAL_EVENT_BYTES 400

bool event_decode(const void *bytes, size_t size, struct decoded_event *event)
{
    if (size < sizeof event->head)
        return false;
    memcpy(&event->head, bytes, sizeof event->head);
    size_t offset = sizeof event->head;
    for (size_t which = 0; which < PK_TEXT_COUNT && offset <= size; which++) {
        event->text[which] = (const char *)bytes + offset;
        offset += event->head.text_length[which];
    }
    if (offset + event->head.rule_name_length != size)
        return false;
    event->rule_name = (const char *)bytes + offset;
    return true;
}

static void put_digits(char *end, size_t count, uint64_t number)
{
    for (; count--; number /= 10)
        *--end = (char)('0' + number % 10);
}

// An event has two, and strftime would cost more than the rest of its line.
void timestamp_format(uint64_t wall_ns, char text[TIMESTAMP_BYTES])
{
    static char latest[TIMESTAMP_BYTES];
    static time_t latest_day = -1;
    time_t seconds = (time_t)(wall_ns / NS_PER_SECOND);
    if (seconds / 86400 != latest_day) {
        latest_day = seconds / 86400;
        strftime(latest, sizeof latest, "%Y-%m-%dT00:00:00.000000Z", gmtime_r(&seconds, &(struct tm){0}));
    }
    memcpy(text, latest, sizeof latest);
    put_digits(text + strlen("2026-01-02T03"), 2, seconds / 3600 % 24);
    put_digits(text + strlen("2026-01-02T03:04"), 2, seconds / 60 % 60);
    put_digits(text + strlen("2026-01-02T03:04:05"), 2, seconds % 60);
    put_digits(text + strlen("2026-01-02T03:04:05.678901"), 6, wall_ns % NS_PER_SECOND / 1000);
}

static inline void add_key(struct buffer *members, const char *key)
{
    buffer_add_string(members, ",\"");
    buffer_add_string(members, key);
    buffer_add_string(members, "\":");
}

void record_add_string(struct buffer *members, const char *key, const char *value)
{
    add_key(members, key);
    text_add_json(members, value, strlen(value));
}

static inline void add_number(struct buffer *members, const char *key, uint64_t number)
{
    add_key(members, key);
    buffer_add_number(members, number);
}

// For one of our own words, which need no escapes.
static inline void add_word(struct buffer *members, const char *key, const char *word)
{
    add_key(members, key);
    buffer_add_byte(members, '"');
    buffer_add_string(members, word);
    buffer_add_byte(members, '"');
}

static inline void add_text(struct buffer *members, const char *key, const struct decoded_event *event,
                            enum pk_text which)
{
    if (!event->head.text_length[which])
        return;
    add_key(members, key);
    text_add_json(members, event->text[which], event->head.text_length[which]);
}

static void add_endpoint(struct buffer *members, const char *key, const struct pk_endpoint *endpoint)
{
    AUTO_FREE char *text = endpoint_format(endpoint);
    record_add_string(members, key, text);
}

void record_add_argv(struct buffer *members, const struct decoded_event *event, bool redacts)
{
    AUTO_STRINGS strings words = {0};
    const char *text = event->text[PK_TEXT_ARGV];
    for (size_t at = 0, length = event->head.text_length[PK_TEXT_ARGV]; at < length;)
        at += strlen(strings_keep(&words, must(strndup(text + at, length - at)))) + 1;
    bool has_redacted = redacts && redact_line(&words);
    buffer_add_byte(members, '[');
    vector_each(word, &words) {
        if (word != words.items)
            buffer_add_byte(members, ',');
        text_add_json(members, *word, strlen(*word));
    }
    buffer_add_string(members, has_redacted ? "],\"redacted\":true" : "]");
}

static char *describe_process_target(const struct pk_event *head)
{
    unsigned first = head->detail[0], second = head->detail[1];
    switch (head->op) {
    case PK_OP_CAPABILITY:
        return capability_name(first) ? copy_string(capability_name(first))
                                      : format_string("capability:%u", first);
    case PK_OP_SOCKET:
        return format_string("family:%u protocol:%u", first, second);
    case PK_OP_SIGNAL:
    case PK_OP_PTRACE:
    case PK_OP_PRLIMIT:
    case PK_OP_PRIORITY:
        return format_string("pid:%u", first);
    case PK_OP_SETUID:
        return format_string("uid:%u", first);
    default:
        return copy_string(op_name(head->op));
    }
}

static void add_target(struct buffer *members, const struct decoded_event *event)
{
    const struct pk_event *head = &event->head;
    if (head->flags & PK_EVENT_ENDPOINT) {
        add_endpoint(members, "target", &head->endpoint);
    } else if (head->op > PK_OP_ACCEPT) {
        AUTO_FREE char *target = describe_process_target(head);
        record_add_string(members, "target", target);
    } else if (!(head->flags & PK_EVENT_UNIX)) {
        add_key(members, "target");
        text_add_json(members, event->text[PK_TEXT_TARGET], head->text_length[PK_TEXT_TARGET]);
    } else {
        AUTO_BUFFER struct buffer target = {0};
        buffer_add_string(&target, "unix:");
        buffer_add(&target, event->text[PK_TEXT_TARGET], head->text_length[PK_TEXT_TARGET]);
        add_key(members, "target");
        text_add_json(members, target.bytes, target.length);
    }
}

static void add_program(struct buffer *members, const struct pk_event *head)
{
    AUTO_FREE char *id = head->inode ? file_id_format(head->inode, head->size) : NULL;
    if (id)
        record_add_string(members, "fileId", id);
    buffer_add_string(members, head->exec_flags & PK_EXEC_SCRIPT ? ",\"script\":true" : "");
    if (head->exec_flags & (PK_EXEC_INTERPRETER | PK_EXEC_COMMITTED))
        record_add_string(members, "step", head->exec_flags & PK_EXEC_COMMITTED ? "commit" : "interpreter");
}

static void add_particulars(struct buffer *members, const struct decoded_event *event)
{
    const struct pk_event *head = &event->head;
    add_text(members,
             head->op < PK_OP_EXEC    ? "to"
             : head->op == PK_OP_EXEC ? "cwd"
                                      : "name",
             event, PK_TEXT_OTHER);
    if (head->op == PK_OP_EXEC) {
        add_key(members, "argv");
        record_add_argv(members, event, true);
        add_program(members, head);
    }
    if (head->op < PK_OP_EXEC && head->kind != PK_KIND_FILE)
        record_add_string(members, "fileType", head->kind == PK_KIND_DIRECTORY ? "directory" : "symlink");
    if (head->op < PK_OP_EXEC && head->detail[0])
        add_word(members, "naming", naming_name(head->detail[0]));
    if (head->op < PK_OP_EXEC && head->detail[1])
        add_word(members, "toNaming", naming_name(head->detail[1]));
    if (head->op == PK_OP_SIGNAL)
        buffer_format(members, ",\"signal\":%u", head->detail[1]);
    if (head->flags & PK_EVENT_MOCKED) {
        buffer_add_string(members, ",\"mocked\":true");
        add_endpoint(members, "mock", &head->mock);
    }
    buffer_add_string(members, head->flags & PK_EVENT_ARGV_CUT ? ",\"argvCut\":true" : "");
    buffer_add_string(members, head->flags & PK_EVENT_SOURCE_DENIED ? ",\"sourceDenied\":true" : "");
    buffer_add_string(members, head->flags & PK_EVENT_NEEDS_REVIEW && head->class == PK_BLOCKED_PATH
                                   ? ",\"review\":\"needed\""
                                   : "");
    buffer_add_string(members, head->flags & PK_EVENT_KILLED ? ",\"killed\":true" : "");
    buffer_add_string(members, head->flags & PK_EVENT_QUIET && head->class ? ",\"quiet\":true" : "");
}

static void add_process(struct buffer *members, const struct decoded_event *event)
{
    const struct pk_event *head = &event->head;
    char started[TIMESTAMP_BYTES];
    add_number(members, "pid", head->pid);
    add_number(members, "ppid", head->ppid);
    add_number(members, "uid", head->uid);
    add_text(members, "exe", event, PK_TEXT_EXE);
    timestamp_format(clock_to_wall(head->process_start_ns), started);
    add_word(members, "started", started);
    if (!head->chain[0][0])
        return;
    const char *separator = ",\"chain\":[";
    for (size_t step = PK_CHAIN_LENGTH; step--;) {
        if (!head->chain[step][0])
            continue;
        buffer_add_string(members, separator);
        text_add_json(members, head->chain[step], strnlen(head->chain[step], PK_PROCESS_NAME_BYTES));
        separator = ",";
    }
    buffer_add_byte(members, ']');
}

static const char *verdict_of(const struct pk_event *head)
{
    if (head->class == PK_FAULT_INJECTED)
        return "fault";
    return pk_is_denial(head) ? "deny" : head->class ? "audit" : "allow";
}

void record_add_event(struct buffer *members, const struct decoded_event *event)
{
    const struct pk_event *head = &event->head;
    const char *call = head->op == PK_OP_CAPABILITY ? system_call_name(head->detail[1]) : NULL;
    buffer_grow(members, USUAL_EVENT_BYTES);
    buffer_add_string(members, "\"type\":\"");
    buffer_add_string(members, op_type(head->op));
    buffer_add_byte(members, '"');
    add_word(members, "op", call ? call : op_name(head->op));
    add_target(members, event);
    add_word(members, "verdict", verdict_of(head));
    if (head->class)
        add_word(members, "class", class_name(head->class));
    AUTO_FREE char *rule = rule_name(head, event->rule_name, head->rule_name_length);
    if (*rule)
        record_add_string(members, "rule", rule);
    if (head->class == PK_FAULT_INJECTED && strerrorname_np(head->fault_errno))
        record_add_string(members, "errno", strerrorname_np(head->fault_errno));
    if (head->response) {
        const char *dot = strchr(rule, '.');
        record_add_string(members, "tripwire", dot ? dot + 1 : rule);
        record_add_string(members, "response", response_name(head->response));
    }
    add_particulars(members, event);
    if (!(head->flags & PK_EVENT_NO_PROCESS))
        add_process(members, event);
}

cJSON *record_parse_members(const char *members)
{
    AUTO_FREE char *text = format_string("{%s}", members);
    return must(cJSON_Parse(text));
}

char *record_print_members(const cJSON *object)
{
    AUTO_FREE char *text = json_text(object);
    return must(strndup(text + 1, strlen(text) - 2));
}
