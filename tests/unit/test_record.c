// From the bytes of a kernel event to a record.
#include "support.h"

#include <linux/capability.h>
#include <sys/syscall.h>

#include "event/record.h"
#include "event/vocabulary.h"
#include "shared/endpoint.h"

struct text {
    const char *bytes;
    size_t length;
};

struct sample {
    struct pk_event head;
    struct text texts[PK_TEXT_COUNT];
    const char *rule;
};

static void encode(const struct sample *sample, struct buffer *bytes)
{
    struct pk_event head = sample->head;
    for (size_t which = 0; which < PK_TEXT_COUNT; which++)
        head.text_length[which] = (__u16)sample->texts[which].length;
    head.rule_name_length = (__u16)(sample->rule ? strlen(sample->rule) : 0);
    buffer_add(bytes, &head, sizeof head);
    each_case(text, sample->texts)
        buffer_add(bytes, text->bytes, text->length);
    buffer_add(bytes, sample->rule, head.rule_name_length);
}

static char *record_of(const struct sample *sample)
{
    AUTO_BUFFER struct buffer bytes = {0};
    encode(sample, &bytes);
    // With no room to spare, so that the sanitizer sees any read past the end.
    AUTO_FREE void *exact = memcpy(allocate(bytes.length), bytes.bytes, bytes.length);
    struct action event;
    assert_true(action_decode(exact, bytes.length, &event));
    struct buffer line = {0};
    buffer_add_byte(&line, '{');
    record_add_action(&line, &event);
    buffer_add_byte(&line, '}');
    return buffer_take(&line);
}

static void each_kind_of_event_has_its_members(void **state)
{
    static const struct {
        struct sample sample;
        const char *members; // A null stands for a member that must be absent.
    } cases[] = {
        {{{.op = PK_OP_READ,
           .class = PK_BLOCKED_PATH,
           .rule = PK_RULE_FIRST_LISTED,
           .pid = 812,
           .ppid = 809,
           .uid = 1000,
           .chain = {"cat", "sh"}},
          {[PK_TEXT_TARGET] = {BYTES("/key")}, [PK_TEXT_EXE] = {BYTES("/usr/bin/cat")}},
          "filesystem.blockedReadPaths[0]"},
         "{'type': 'file', 'op': 'read', 'target': '/key', 'verdict': 'deny', 'class': 'BLOCKED_PATH', "
         "'rule': 'filesystem.blockedReadPaths[0]', 'pid': 812, 'ppid': 809, 'uid': 1000, "
         "'exe': '/usr/bin/cat', 'chain': ['sh', 'cat'], 'quiet': null}"},
        {{{.op = PK_OP_RENAME, .flags = PK_EVENT_QUIET},
          {[PK_TEXT_TARGET] = {BYTES("/a")}, [PK_TEXT_OTHER] = {BYTES("/b")}}},
         "{'op': 'rename', 'to': '/b', 'verdict': 'allow', 'class': null, 'rule': null, 'quiet': null}"},
        {{{.op = PK_OP_EXEC,
           .class = PK_COMMAND_DENIED,
           .rule = PK_RULE_NOT_LISTED,
           .flags = PK_EVENT_AUDIT | PK_EVENT_ARGV_CUT},
          {[PK_TEXT_ARGV] = {BYTES("git\0\0pu")}, [PK_TEXT_OTHER] = {BYTES("/w")}}},
         "{'type': 'exec', 'argv': ['git', '', 'pu'], 'argvCut': true, 'cwd': '/w', 'verdict': 'audit', "
         "'rule': 'commands.allowlist'}"},
        {{{.op = PK_OP_CONNECT,
           .flags = PK_EVENT_ENDPOINT | PK_EVENT_MOCKED,
           .endpoint = {{0, 0, PK_WORD(0, 0, 255, 255), PK_WORD(192, 0, 2, 1)}, 80},
           .mock = {{0, 0, 0, PK_WORD(0, 0, 0, 1)}, 9000}},
          {[PK_TEXT_OTHER] = {BYTES("a.example")}}},
         "{'type': 'net', 'target': '192.0.2.1:80', 'name': 'a.example', 'mocked': true, 'mock': "
         "'[::1]:9000'}"},
        {{{.op = PK_OP_CONNECT,
           .class = PK_EGRESS_DENIED,
           .rule = PK_RULE_EGRESS,
           .flags = PK_EVENT_UNIX | PK_EVENT_CEILING | PK_EVENT_QUIET | PK_EVENT_NO_PROCESS},
          {[PK_TEXT_TARGET] = {BYTES("@a\0b")}}},
         "{'target': 'unix:@a\\\\x00b', 'rule': 'ceiling:network.egress', 'quiet': true, 'pid': null}"},
        {{{.op = PK_OP_SIGNAL, .class = PK_PRIVILEGE_DENIED, .detail = {7, 9}}},
         "{'type': 'process', 'target': 'pid:7', 'signal': 9}"},
        {{{.op = PK_OP_CAPABILITY, .class = PK_PRIVILEGE_DENIED, .detail = {CAP_SYS_ADMIN, SYS_mount}}},
         "{'op': 'mount', 'target': 'CAP_SYS_ADMIN'}"},
    };
    each_case(item, cases) {
        AUTO_FREE char *line = record_of(&item->sample);
        AUTO_JSON cJSON *record = cJSON_Parse(line), *expected = parsed(item->members);
        const cJSON *member;
        cJSON_ArrayForEach(member, expected) {
            const cJSON *actual = json_member(record, member->string);
            expect(cJSON_IsNull(member) ? !actual : cJSON_Compare(actual, member, true), "\"%s\" in %s",
                   member->string, line);
        }
    }
}

static void fill_randomly(void *bytes, size_t length)
{
    static const char awkward[] = "\"\\x5c\n\xc3\xa9\xe2\x80";
    for (char *at = bytes; length--; at++)
        *at =
            (char)(random_below(2) ? awkward[random_below(sizeof awkward - 1)] : 1 + (int)random_below(255));
}

static void any_event_is_one_line_of_valid_text_that_loses_nothing(void **state)
{
    for (int round = 0; round < 3000; round++) {
        char texts[PK_TEXT_COUNT + 1][24] = {0};
        struct sample sample = {.rule = texts[PK_TEXT_COUNT]};
        fill_randomly(&sample.head, sizeof sample.head);
        sample.head.op = (__u16)random_below(PK_OP_COUNT + 2);
        sample.head.class = (__u16)random_below(PK_CLASS_COUNT + 2);
        sample.head.rule = (__u16)random_below(2 * PK_RULE_FIRST_LISTED);
        for (size_t which = 0; which <= PK_TEXT_COUNT; which++)
            fill_randomly(texts[which], 1 + random_below(sizeof texts[0] - 1));
        for (size_t which = 0; which < PK_TEXT_COUNT; which++)
            sample.texts[which] = (struct text){texts[which], strlen(texts[which])};

        AUTO_FREE char *line = record_of(&sample);
        for (size_t at = 0, width; line[at]; at += width) {
            width = text_character_length(line + at, 4);
            expect(width && (unsigned char)line[at] >= ' ', "byte %zu of %s", at, line);
        }
        AUTO_JSON cJSON *record = cJSON_ParseWithOpts(line, NULL, true);
        expect(record, "not JSON: %s", line);
        AUTO_FREE char *target = json_raw_string(record, "target");
        if (sample.head.op <= PK_OP_EXEC && !(sample.head.flags & (PK_EVENT_ENDPOINT | PK_EVENT_UNIX)))
            expect_text(target, texts[PK_TEXT_TARGET]);
    }
}

static void an_event_whose_lengths_do_not_add_up_is_refused(void **state)
{
    AUTO_BUFFER struct buffer bytes = {0};
    encode(&(struct sample){.texts = {{BYTES("a")}, {BYTES("/b")}}, .rule = "rule"}, &bytes);
    for (size_t size = 0; size <= bytes.length + 1; size++) {
        AUTO_FREE void *exact = memcpy(allocate(size), bytes.bytes, size);
        assert_int_equal(action_decode(exact, size, &(struct action){0}), size == bytes.length);
    }
}

static struct action denied_exec(const char *argv, size_t length)
{
    struct action action = {.head = {.op = PK_OP_EXEC,
                                     .class = PK_COMMAND_DENIED,
                                     .flags = PK_EVENT_NO_PROCESS,
                                     .text_length[PK_TEXT_ARGV] = (__u16)length},
                            .text[PK_TEXT_ARGV] = argv};
    action_set_text(&action, PK_TEXT_TARGET, "/bin/curl");
    action_set_rule(&action, "commands.denylist[0]");
    return action;
}

static void a_packed_action_keeps_all_that_the_daemon_added(void **state)
{
    AUTO_FREE char *approval = copy_string("k3f9x2m7q4");
    struct action exhausted = denied_exec(BYTES("curl\0x\0")),
                  result = {.head = {.op = OP_TOOL_RESULT, .class = PK_NOT_FOUND}};
    exhausted.strings[ACTION_APPROVAL] = approval;
    exhausted.exhaustion = (struct exhaustion){"retries", 4, PK_RESPONSE_FREEZE};
    action_set_text(&result, PK_TEXT_TARGET, "/gone");
    result.strings[ACTION_TOOL] = "Read";
    result.strings[ACTION_CALL_ID] = "";
    result.flags = ACTION_FAILED;
    AUTO_BUFFER struct buffer packed = {0};
    action_pack(&packed, &exhausted);
    action_pack(&packed, &result);
    free(TAKE(approval));

    static const char *const expected[] = {
        "{'type': 'exec', 'op': 'exec', 'target': '/bin/curl', 'verdict': 'deny', 'class': "
        "'RETRY_EXHAUSTED', "
        "'rule': 'retries', 'attempts': 4, 'response': 'freeze', 'argv': ['curl', 'x'], 'approval': "
        "'k3f9x2m7q4', "
        "'repeated': {'class': 'COMMAND_DENIED', 'rule': 'commands.denylist[0]'}}",
        "{'type': 'tool', 'op': 'result', 'target': '/gone', 'class': 'NOT_FOUND', 'failed': true, "
        "'suppliedBy': 'agent', 'tool': 'Read', 'callId': ''}"};
    const char *next = packed.bytes;
    each_case(members, expected) {
        struct action action;
        next = action_unpack(next, &action);
        AUTO_JSON cJSON *record = record_quote_action(&action), *wanted = parsed(*members);
        AUTO_FREE char *text = json_text(record);
        expect(cJSON_Compare(record, wanted, true), "it became %s", text);
    }
    assert_ptr_equal(next, packed.bytes + packed.length);
    assert_false(action_is_denial(&result));
}

static bool are_alike(struct action one, struct action other)
{
    AUTO_BUFFER struct buffer first = {0}, second = {0};
    action_add_identity(&first, &one);
    action_add_identity(&second, &other);
    return first.length == second.length && memcmp(first.bytes, second.bytes, first.length) == 0;
}

static void a_retry_is_the_same_attempt_from_any_process_with_any_secret(void **state)
{
    struct action first = denied_exec(BYTES("curl\0--token=aaaaaaaa\0")), other = first;
    other.head.pid = 7;
    other.head.time_ns = 8;
    assert_true(are_alike(first, other));
    assert_true(are_alike(first, denied_exec(BYTES("curl\0--token=bbbbbbbbbb\0"))));
    assert_false(are_alike(first, denied_exec(BYTES("curl\0--other=aaaaaaaa\0"))));
    action_set_rule(&other, "commands.denylist[1]");
    assert_false(are_alike(first, other));
}

static void time_is_utc_to_the_microsecond(void **state)
{
    char text[TIMESTAMP_BYTES];
    setenv("TZ", "EAST-9", true);
    timestamp_format(1767323045000901999, text);
    expect_text(text, "2026-01-02T03:04:05.000901Z");
}

static void class_names_go_both_ways(void **state)
{
    for (unsigned number = 0; number < PK_CLASS_COUNT; number++)
        assert_int_equal(class_named(class_name(number)), number);
    assert_int_equal(class_named("blocked_path"), PK_ALLOWED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_event_has_its_members),
        cmocka_unit_test(any_event_is_one_line_of_valid_text_that_loses_nothing),
        cmocka_unit_test(an_event_whose_lengths_do_not_add_up_is_refused),
        cmocka_unit_test(a_packed_action_keeps_all_that_the_daemon_added),
        cmocka_unit_test(a_retry_is_the_same_attempt_from_any_process_with_any_secret),
        cmocka_unit_test(time_is_utc_to_the_microsecond),
        cmocka_unit_test(class_names_go_both_ways),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
