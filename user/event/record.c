#include "event/record.h"

#include "base/clock.h"
#include "base/text.h"
#include "event/notation.h"
#include "event/redact.h"
#include "event/vocabulary.h"
#include "shared/request.h"

#define USUAL_EVENT_BYTES 400

// The texts must be there, in the order of the ring. Returns their end.
static const char *point_at_texts(struct action *action, const char *texts)
{
    const __u16 *lengths = action->head.text_length;
    action->text[PK_TEXT_ARGV] = texts;
    action->text[PK_TEXT_TARGET] = action->text[PK_TEXT_ARGV] + lengths[PK_TEXT_ARGV];
    action->text[PK_TEXT_OTHER] = action->text[PK_TEXT_TARGET] + lengths[PK_TEXT_TARGET];
    action->text[PK_TEXT_EXE] = action->text[PK_TEXT_OTHER] + lengths[PK_TEXT_OTHER];
    action->rule_name = action->text[PK_TEXT_EXE] + lengths[PK_TEXT_EXE];
    return action->rule_name + action->head.rule_name_length;
}

bool action_decode(const void *bytes, size_t size, struct action *action)
{
    if (size < sizeof action->head)
        return false;
    memcpy(&action->head, bytes, sizeof action->head);
    size_t expected = sizeof action->head + action->head.rule_name_length;
    for (size_t which = 0; which < PK_TEXT_COUNT; which++)
        expected += action->head.text_length[which];
    if (size != expected)
        return false;
    memset(&action->boot_ns, 0, sizeof *action - offsetof(struct action, boot_ns));
    point_at_texts(action, (const char *)bytes + sizeof action->head);
    if (action->head.rule_name_length == PK_RULE_NAME_BYTES)
        action->strings[ACTION_ENTRY] = rule_entry(action->rule_name, PK_RULE_NAME_BYTES);
    return true;
}

void action_set_text(struct action *action, enum pk_text which, const char *text)
{
    action->text[which] = text;
    action->head.text_length[which] = (__u16)strlen(text);
}

void action_set_rule(struct action *action, const char *name)
{
    action->head.rule = PK_RULE_FIRST_LISTED;
    action->rule_name = name;
    action->head.rule_name_length = (__u16)strlen(name);
}

// As in the ring, where one copy takes them all.
static bool has_adjacent_texts(const struct action *action)
{
    uintptr_t next = (uintptr_t)action->text[0];
#pragma GCC unroll 4
    for (size_t which = 0; which < PK_TEXT_COUNT; which++) {
        if (next != (uintptr_t)action->text[which])
            return false;
        next += action->head.text_length[which];
    }
    return next && next == (uintptr_t)action->rule_name;
}

void action_pack(struct buffer *packed, const struct action *action)
{
    buffer_add(packed, action, sizeof *action);
    if (has_adjacent_texts(action)) {
        buffer_add(packed, action->text[0],
                   (size_t)(action->rule_name - action->text[0]) + action->head.rule_name_length);
    } else {
        for (size_t which = 0; which < PK_TEXT_COUNT; which++)
            buffer_add(packed, action->text[which], action->head.text_length[which]);
        buffer_add(packed, action->rule_name, action->head.rule_name_length);
    }
#pragma GCC unroll 8
    for (size_t which = 0; which < ACTION_STRING_COUNT; which++)
        if (action->strings[which])
            buffer_add(packed, action->strings[which], strlen(action->strings[which]) + 1);
}

const char *action_unpack(const char *packed, struct action *action)
{
    memcpy(action, packed, sizeof *action);
    const char *next = point_at_texts(action, packed + sizeof *action);
    for (size_t which = 0; which < ACTION_STRING_COUNT; which++) {
        if (!action->strings[which])
            continue;
        action->strings[which] = next;
        next += strlen(next) + 1;
    }
    return next;
}

char *action_text(const struct action *action, enum pk_text which)
{
    size_t length = action->head.text_length[which];
    return length ? must(strndup(action->text[which], length)) : NULL;
}

char *action_rule(const struct action *action)
{
    return rule_name(&action->head, action->rule_name, action->head.rule_name_length);
}

void action_list_argv(const struct action *action, strings *words)
{
    const char *text = action->text[PK_TEXT_ARGV];
    for (size_t at = 0, length = action->head.text_length[PK_TEXT_ARGV]; at < length;)
        at += strlen(strings_keep(words, must(strndup(text + at, length - at)))) + 1;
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

void record_set_time(cJSON *record, const char *key, uint64_t wall_ns)
{
    char text[TIMESTAMP_BYTES];
    timestamp_format(wall_ns, text);
    json_set_string(record, key, text);
}

static inline void add_key(struct buffer *members, const char *key)
{
    buffer_add_string(members, ",\"");
    buffer_add_string(members, key);
    buffer_add_string(members, "\":");
}

static void add_string(struct buffer *members, const char *key, const char *value)
{
    if (!value)
        return;
    add_key(members, key);
    text_add_json(members, value, strlen(value));
}

static inline void add_mark(struct buffer *members, const char *key, bool is_set)
{
    if (!is_set)
        return;
    add_key(members, key);
    buffer_add_string(members, "true");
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

static inline void add_text(struct buffer *members, const char *key, const struct action *action,
                            enum pk_text which)
{
    if (!action->head.text_length[which])
        return;
    add_key(members, key);
    text_add_json(members, action->text[which], action->head.text_length[which]);
}

static void add_argv(struct buffer *members, const struct action *action)
{
    AUTO_STRINGS strings words = {0};
    action_list_argv(action, &words);
    bool has_redacted = redact_line(&words);
    buffer_add_string(members, ",\"argv\":[");
    vector_each(word, &words) {
        if (word != words.items)
            buffer_add_byte(members, ',');
        text_add_json(members, *word, strlen(*word));
    }
    buffer_add_byte(members, ']');
    add_mark(members, "redacted", has_redacted);
}

static bool is_about_tool(const struct pk_event *head)
{
    return head->op == OP_TOOL_CALL || head->op == OP_TOOL_RESULT;
}

// NULL if the target is a text.
static char *describe_numeric_target(const struct pk_event *head)
{
    if (head->flags & PK_EVENT_ENDPOINT)
        return endpoint_format(&head->endpoint);
    if (head->op <= PK_OP_ACCEPT || is_about_tool(head))
        return NULL;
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

static void add_target(struct buffer *members, const struct action *action)
{
    const struct pk_event *head = &action->head;
    AUTO_FREE char *numeric = describe_numeric_target(head);
    if (numeric) {
        add_string(members, "target", numeric);
    } else if (!(head->flags & PK_EVENT_UNIX)) {
        add_key(members, "target");
        text_add_json(members, action->text[PK_TEXT_TARGET], head->text_length[PK_TEXT_TARGET]);
    } else {
        AUTO_BUFFER struct buffer target = {0};
        buffer_add_string(&target, "unix:");
        buffer_add(&target, action->text[PK_TEXT_TARGET], head->text_length[PK_TEXT_TARGET]);
        add_key(members, "target");
        text_add_json(members, target.bytes, target.length);
    }
}

static void add_program(struct buffer *members, const struct pk_event *head)
{
    AUTO_FREE char *id = head->inode ? file_id_format(head->inode, head->size) : NULL;
    add_string(members, "fileId", id);
    add_mark(members, "script", head->exec_flags & PK_EXEC_SCRIPT);
    if (head->exec_flags & (PK_EXEC_INTERPRETER | PK_EXEC_COMMITTED))
        add_string(members, "step", head->exec_flags & PK_EXEC_COMMITTED ? "commit" : "interpreter");
}

static void add_particulars(struct buffer *members, const struct action *action)
{
    const struct pk_event *head = &action->head;
    add_text(members,
             head->op < PK_OP_EXEC    ? "to"
             : head->op == PK_OP_EXEC ? "cwd"
                                      : "name",
             action, PK_TEXT_OTHER);
    if (head->op == PK_OP_EXEC) {
        add_argv(members, action);
        add_program(members, head);
    }
    if (head->op < PK_OP_EXEC && head->kind != PK_KIND_FILE)
        add_string(members, "fileType", head->kind == PK_KIND_DIRECTORY ? "directory" : "symlink");
    if (head->op < PK_OP_EXEC && head->detail[0])
        add_word(members, "naming", naming_name(head->detail[0]));
    if (head->op < PK_OP_EXEC && head->detail[1])
        add_word(members, "toNaming", naming_name(head->detail[1]));
    if (head->op == PK_OP_SIGNAL)
        buffer_format(members, ",\"signal\":%u", head->detail[1]);
    if (head->flags & PK_EVENT_MOCKED) {
        buffer_add_string(members, ",\"mocked\":true");
        AUTO_FREE char *mock = endpoint_format(&head->mock);
        add_string(members, "mock", mock);
    }
    add_mark(members, "argvCut", head->flags & PK_EVENT_ARGV_CUT);
    add_mark(members, "knownContent", head->flags & PK_EVENT_KNOWN_CONTENT);
    add_mark(members, "sourceDenied", head->flags & PK_EVENT_SOURCE_DENIED);
    if (head->flags & PK_EVENT_NEEDS_REVIEW && head->class == PK_BLOCKED_PATH)
        add_word(members, "review", "needed");
    add_mark(members, "killed", head->flags & PK_EVENT_KILLED);
    add_mark(members, "quiet", head->flags & PK_EVENT_QUIET && head->class);
}

static void add_process(struct buffer *members, const struct action *action)
{
    const struct pk_event *head = &action->head;
    char started[TIMESTAMP_BYTES];
    add_number(members, "pid", head->pid);
    add_number(members, "ppid", head->ppid);
    add_number(members, "uid", head->uid);
    add_text(members, "exe", action, PK_TEXT_EXE);
    timestamp_format(action->boot_ns + head->process_start_ns, started);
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
    if (head->flags & PK_EVENT_HELD)
        return "wait";
    return pk_is_denial(head) ? "deny" : head->class ? "audit" : "allow";
}

static void add_verdict(struct buffer *members, const struct action *action)
{
    const struct pk_event *head = &action->head;
    const struct exhaustion *exhaustion = &action->exhaustion;
    if (head->op != OP_TOOL_RESULT)
        add_word(members, "verdict", verdict_of(head));
    if (exhaustion->rule) {
        add_word(members, "class", class_name(PK_RETRY_EXHAUSTED));
        add_word(members, "rule", exhaustion->rule);
        add_number(members, "attempts", exhaustion->attempts);
        add_word(members, "response", response_name(exhaustion->response));
        buffer_format(members, ",\"repeated\":{\"class\":\"%s\"", class_name(head->class));
    } else if (head->class) {
        add_word(members, "class", class_name(head->class));
    }
    AUTO_FREE char *rule = action_rule(action);
    add_string(members, "rule", *rule ? rule : NULL);
    add_string(members, "entry", action->strings[ACTION_ENTRY]);
    if (exhaustion->rule)
        buffer_add_byte(members, '}');
    if (head->class == PK_FAULT_INJECTED)
        add_string(members, "errno", strerrorname_np(head->fault_errno));
    if (head->response && !exhaustion->rule) {
        const char *dot = strchr(rule, '.');
        add_string(members, "tripwire", dot ? dot + 1 : rule);
        add_word(members, "response", response_name(head->response));
    }
}

static void add_tool_call(struct buffer *members, const struct action *action)
{
    add_string(members, "reason", action->strings[ACTION_REASON]);
    add_string(members, "args", action->strings[ACTION_ARGS]);
    add_mark(members, "argsCut", action->flags & ACTION_ARGS_CUT);
    add_mark(members, "redacted", action->flags & ACTION_REDACTED);
    add_mark(members, "failed", action->flags & ACTION_FAILED);
    add_word(members, "suppliedBy", "agent");
    if (action->flags & ACTION_FROM_OUTSIDE)
        add_number(members, "byUid", action->head.uid);
    add_string(members, "tool", action->strings[ACTION_TOOL]);
    add_string(members, "callId", action->strings[ACTION_CALL_ID]);
}

static const char *op_of(const struct pk_event *head)
{
    if (is_about_tool(head))
        return head->op == OP_TOOL_CALL ? "call" : "result";
    const char *call = head->op == PK_OP_CAPABILITY ? system_call_name(head->detail[1]) : NULL;
    return call ? call : op_name(head->op);
}

// Too large to copy into each caller on the daemon's path for an event.
__attribute__((noinline)) void record_add_action(struct buffer *members, const struct action *action)
{
    const struct pk_event *head = &action->head;
    buffer_grow(members, USUAL_EVENT_BYTES);
    buffer_add_string(members, "\"type\":\"");
    buffer_add_string(members, is_about_tool(head) ? "tool" : op_type(head->op));
    buffer_add_byte(members, '"');
    add_word(members, "op", op_of(head));
    add_target(members, action);
    add_verdict(members, action);
    if (is_about_tool(head)) {
        add_tool_call(members, action);
        return;
    }
    add_particulars(members, action);
    if (!(head->flags & PK_EVENT_NO_PROCESS))
        add_process(members, action);
    add_string(members, "approval", action->strings[ACTION_APPROVAL]);
    add_mark(members, "rejected", action->flags & ACTION_REJECTED);
    if (action->flags & ACTION_REVIEWED)
        add_word(members, "review", action->strings[ACTION_REASON] ? "refused" : "passed");
    add_string(members, "reason", action->strings[ACTION_REASON]);
    add_mark(members, "mocksOnly", action->flags & ACTION_MOCKS_ONLY);
}

static void add_part(struct buffer *identity, const char *bytes, size_t length)
{
    buffer_add(identity, &length, sizeof length);
    buffer_add(identity, bytes, length);
}

static void add_string_part(struct buffer *identity, const char *text)
{
    add_part(identity, text, text ? strlen(text) : 0);
}

// It holds only what a record shows, so a command is the same with each new token that it is given.
void action_add_identity(struct buffer *identity, const struct action *action)
{
    const struct pk_event *head = &action->head;
    bool is_exec = head->op == PK_OP_EXEC;
    const uint64_t numbers[] = {head->class,
                                head->flags & ~PK_EVENT_MERGING,
                                head->op < PK_OP_EXEC ? head->kind : 0,
                                head->op == PK_OP_SIGNAL ? head->detail[1] : 0,
                                is_exec ? head->inode : 0,
                                is_exec ? head->size : 0};
    buffer_add(identity, numbers, sizeof numbers);
    AUTO_FREE char *target = describe_numeric_target(head), *rule = action_rule(action);
    AUTO_STRINGS strings words = {0};
    action_list_argv(action, &words);
    redact_line(&words);
    add_string_part(identity, op_of(head));
    add_string_part(identity, rule);
    add_string_part(identity, target);
    add_part(identity, action->text[PK_TEXT_TARGET], target ? 0 : head->text_length[PK_TEXT_TARGET]);
    add_part(identity, action->text[PK_TEXT_OTHER], head->text_length[PK_TEXT_OTHER]);
    add_string_part(identity, action->strings[ACTION_ARGS]);
    add_string_part(identity, is_about_tool(head) ? action->strings[ACTION_REASON] : NULL);
    vector_each(word, &words)
        add_string_part(identity, *word);
}

cJSON *record_quote_action(const struct action *action)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_byte(&text, '{');
    record_add_action(&text, action);
    buffer_add_byte(&text, '}');
    return must(cJSON_Parse(text.bytes));
}

char *record_print_members(const cJSON *object)
{
    AUTO_FREE char *text = json_text(object);
    return must(strndup(text + 1, strlen(text) - 2));
}
