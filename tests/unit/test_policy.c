// Keys and entries: what is accepted, and what each mistake is told.
#include "sandbox.h"
#include "support.h"
#include "tree.h"

#include "automaton/glob.h"
#include "policy/keys.h"
#include "policy/pattern.h"
#include "policy/source.h"

typedef const char *const mistake[2];

static void check_mistake(const char *policy, const char *message)
{
    sandbox_begin();
    expect_refusal(sandbox_compile(policy, NULL), message);
}

static void the_examples_load(void **state)
{
    AUTO_STRINGS strings names = {0};
    expect_success(directory_list(AT_FDCWD, "policy/examples", &names));
    assert_true(strings_contain(&names, "reference.json"));
    vector_each(name, &names) {
        AUTO_FREE char *path = path_join("policy/examples", *name);
        sandbox_begin();
        expect_success(policy_load(path, &sandbox.policy));
        expect_success(profiles_load(NULL, &sandbox.profiles));
        expect_success(plan_compile(&sandbox, NULL));
    }
}

static void the_built_in_profiles_pass_every_check(void **state)
{
    AUTO_PROFILES profiles all = {0};
    expect_success(profiles_load(NULL, &all));
    assert_true(all.count > 1);
    vector_each(profile, &all) {
        const struct policy *trusted = &profile->policy;
        CLEANUP(policy_free) struct policy checked = {0};
        expect_success(policy_from_document(cJSON_Duplicate(trusted->document, true), trusted->file,
                                            trusted->name, ORIGIN_PROFILE, &checked));
        expect_success(typos_check(&checked));
    }
}

// tests/cli/test_typos.py has each mistake in each list.
static void a_typo_in_a_ceiling_or_a_profile_is_refused(void **state)
{
    static const char text[] = "{\"filesystem\": {\"blockedReadPaths\": [\"*.pem, *.key\"]}}";
    static const char helper[] = "{\"programs\": {\"a\": {\"helpers\": [\"le\u200bss\"]}}}";
    const char *file = tree_write("/profiles/own.json", BYTES(text));
    AUTO_POLICY struct policy local = {0};
    AUTO_POLICY struct policy fleets = {0};
    expect_refusal(ceiling_load(file, PK_CEILING_LOCAL, &local),
                   "own.json:1: filesystem.blockedReadPaths[0]");
    // A host that already holds a signed bundle must not lose it.
    expect_success(ceiling_load(file, PK_CEILING_FLEET, &fleets));
    AUTO_PROFILES profiles first = {0};
    AUTO_PROFILES profiles second = {0};
    expect_refusal(profiles_load(tree_path("/profiles"), &first), "several entries");
    tree_write("/profiles/own.json", BYTES(helper));
    expect_refusal(profiles_load(tree_path("/profiles"), &second), "a zero-width space");
}

// `suggest` writes these into policies.
static void a_quoted_path_is_never_taken_for_a_typo(void **state)
{
    static const char *const pieces[] = {"a",  " ",      ",",      ";",      "|",      ":",      "#",  "/b",
                                         ".c", "~",      "*",      "[",      "]",      "\\",     "\t", "\n",
                                         "'",  "\u00e9", "\u0301", "\u200b", "\u200d", "\u3000", "$"};
    for (int round = 0; round < 5000; round++) {
        AUTO_BUFFER struct buffer path = {0};
        buffer_add_string(&path, "/top/");
        for (uint32_t count = 1 + random_below(5); count--;)
            buffer_add_string(&path, random_item(pieces));
        AUTO_FREE char *entry = glob_quote(path.bytes);
        AUTO_JSON cJSON *document = json_object();
        json_set(json_section(document, "filesystem"), "blockedReadPaths",
                 cJSON_CreateStringArray((const char *[]){entry}, 1));
        expect_success(typos_check_document(document, "suggested"));
        AUTO_PATTERN struct pattern pattern =
            pattern_split(entry, PATTERN_BLOCKING, &(struct context){.workspace = WS, .home = HOME});
        expect(!*pattern.wildcards && (strstr(path.bytes, "//") || text_equal(pattern.literal, path.bytes)),
               "%s", entry);
    }
}

static void an_entry_knows_its_rule_and_line(void **state)
{
    given("{'$schema': 'x', 'commands': {'denylist': ['a',\n'b']},\n'actions': {'npm publish': 'deny'},"
          "'identity': {'durationMinutes': 0.5, 'tokenCommands': {'T': ['mint', '']}}}");
    const struct entry *denied = &sandbox.policy.lists[LIST_COMMANDS_DENIED].items[1];
    expect_text(denied->rule, "commands.denylist[1]");
    assert_int_equal(denied->line, 2);
    expect_text(sandbox.policy.lists[LIST_ACTIONS].items[0].rule, "actions.npm publish");
    assert_true(sandbox.policy.duration_minutes == 0.5);
}

static void a_wrong_key_is_told_the_nearest_right_one(void **state)
{
    static mistake cases[] = {
        {"{\n'filesystem': {\n'blockedReadPath': []}}",
         "policy.json:3: unknown key \"blockedReadPath\"; did you mean \"blockedReadPaths\"?"},
        {"{'Network': {}}", "did you mean \"network\"?"},
        {"{'commands': {'allowList': []}}", "did you mean \"allowlist\"?"},
        {"{'denylist': []}", "did you mean \"denylist\" inside \"commands\"?"},
        {"{'commands': {'actions': {}}}", "did you mean \"actions\" at the top level?"},
        {"{'network.allow': []}", "did you mean \"allow\" inside \"network\"?"},
        {"{'filesystem': {'secretFiles': []}}", "unknown key \"secretFiles\""},
        {"{'programs': {}}", "unknown key \"programs\""},
        {"{'': 1}", "unknown key \"\""},
        {"{'network': {},\n'network': {}}", "policy.json:2: duplicate key \"network\"; it is also on line 1"},
        {"{'network': {'deny': [],\n\n'deny': []}}", "policy.json:3: duplicate key \"deny\""},
        {"{'actions': {'push': 'deny',\n'p\\u0075sh': 'allow'}}", "policy.json:2: duplicate key \"push\""},
        {"{'profiles': [\n'nod']}", "policy.json:2: profiles[0] \"nod\": no such profile; there are"},
        {"{'profiles': ['baseline']}", "no such profile"},
    };
    each_case(item, cases)
        check_mistake((*item)[0], (*item)[1]);
}

static void a_wrong_value_is_told_what_is_wanted(void **state)
{
    static mistake cases[] = {
        {"[]", "policy.json:1: a policy is a JSON object"},
        {"{'workspace': '/w'}", "\"workspace\" must be an object"},
        {"{'workspace': {'root': ''}}", "workspace.root is empty"},
        {"{'baseline': 'false'}", "must be true or false, without quotes"},
        {"{'commands': {'denylist': 'curl'}}", "\"commands.denylist\" must be a list of strings"},
        {"{'commands': {'denylist': ['a',\n1]}}", "policy.json:2: commands.denylist[1] must be a string"},
        {"{'network': {'egress': 'deny'}}", "must be \"deny-by-default\" or \"allow\""},
        {"{'network': {'allow': ['0.0.0.0']}}", "write 0.0.0.0/0"},
        {"{'network': {'listen': ['example.com']}}", "must be a local address"},
        {"{'network': {'mocks': {'a.example': '192.0.2.1:80'}}}", "must be a loopback address and a port"},
        {"{'network': {'mocks': {'a.example': 9000}}}", "must be a loopback address and a port"},
        {"{'network': {'mocks': {'unix:/s': '127.0.0.1:80'}}}", "only an IP connection can be mocked"},
        {"{'actions': {'push': true}}", "actions.push \"push\": must be \"allow\", \"deny\" or"},
        {"{'identity': {'durationMinutes': '30'}}", "must be a number"},
        {"{'identity': {'durationMinutes': 0}}", "above 0"},
        {"{'identity': {'durationMinutes': 1e999}}", "at most ten years"},
        {"{'identity': {'passEnv': ['AWS_*']}}", "must be the name of an environment variable"},
        {"{'identity': {'tokenCommands': {'T': 'mint --ttl 1'}}}", "as a list of strings"},
        {"{'identity': {'tokenCommands': {'T': []}}}", "as a list of strings"},
        {"{'identity': {'tokenCommands': {'T': ['']}}}", "as a list of strings"},
    };
    each_case(item, cases)
        check_mistake((*item)[0], (*item)[1]);
}

static void no_key_takes_null(void **state)
{
    for (const struct key *key = policy_keys; key < policy_keys + policy_key_count; key++) {
        // A policy has no such section, so the error is about that.
        if (text_is_any(key->section, STRINGS("git", "briefing")))
            continue;
        AUTO_FREE char *policy = *key->section
                                     ? format_string("{'%s': {\n'%s': null}}", key->section, key->name)
                                     : format_string("{\n'%s': null}", key->name);
        check_mistake(policy, "policy.json:2: ");
        expect_part(error_message(), key->name);
    }
}

static void a_path_that_would_silently_match_nothing_is_refused(void **state)
{
    static mistake cases[] = {
        {"!", "names no path"},           {" /a", "starts or ends with a space"},
        {"/a ", "ends with a space"},     {"/a\u00a0", "ends with a space"},
        {"~bob/a", "your own home"},      {"$HOME/.ssh", "variables are not expanded"},
        {"/a/${B}", "not expanded"},      {"*/../a", "cannot follow a wildcard"},
        {"/a/**.pem", "whole comp"},      {"/a/[b", "never closed"},
        {"*.{pem,key}", "one entry for"},
    };
    each_case(item, cases) {
        AUTO_FREE char *policy = format_string("{'filesystem': {'blockedReadPaths': ['%s']}}", (*item)[0]);
        check_mistake(policy, (*item)[1]);
        expect_part(error_message(), "policy.json:1: filesystem.blockedReadPaths[0] \"");
    }
    check_mistake("{'filesystem': {'allowedReadPaths': ['!/a']}}", "only a blocking list");
}

static void a_command_that_would_silently_match_nothing_is_refused(void **state)
{
    static mistake cases[] = {
        {" ", "names no program"},
        {"cat *.pem", "a * stands alone"},
        {"git push a*b", "a * stands alone"},
        {"git push **", "a * stands alone"},
        {"python*", "use a path"},
        {"make && make test", "not a shell line"},
        {"git \\\"push", "must be closed"},
        {"git\u00a0push", "no-break space"},
        {"!git push", "only a blocking list of paths"},
        {"CI=1 npm test", "not a variable"},
        {"/usr/bin/[a", "never closed"},
    };
    each_case(item, cases) {
        AUTO_FREE char *policy = format_string("{'commands': {'denylist': ['%s']}}", (*item)[0]);
        check_mistake(policy, (*item)[1]);
    }
}

// Whatever a slip of the keys does to a good policy, it compiles or is refused with a line.
static void a_damaged_policy_never_crashes(void **state)
{
    static const char good[] =
        "{'baseline': false, 'filesystem': {'blockedReadPaths': ['~/a/**/[b-d]?', '!*.x\\\\*']}, // c\n"
        "'commands': {'allowlist': ['git status', './b/** \\\"a b\\\"']}, 'actions': {'push': 'deny'},\n"
        "'network': {'allow': ['[::1]:80', '10.0.0.0/8', '*.a.example', 'unix:@a'], 'mocks': {'a': "
        "'[::1]:1'}}}";
    static const char slips[] = "'\\/*?[]{}:,!~.-@ \n0a\xc3";
    unsigned accepted = 0;
    given(good);
    for (int round = 0; round < 1500; round++) {
        AUTO_FREE char *text = copy_string(good);
        char *at = text + random_below(sizeof good - 1);
        if (random_below(3))
            *at = slips[random_below(sizeof slips - 1)];
        else
            memmove(at, at + 1, strlen(at));
        sandbox_begin();
        if (sandbox_compile(text, NULL) == 0)
            accepted++;
        else
            expect(text_starts_with(error_message(), "policy.json:"), "%s", error_message());
    }
    assert_in_range(accepted, 100, 1000);
}

static void the_manual_has_every_key(void **state)
{
    AUTO_BUFFER struct buffer manual = {0};
    expect_success(file_read(AT_FDCWD, "docs/policy.md", SIZE_MAX, &manual));
    for (const struct key *key = policy_keys; key < policy_keys + policy_key_count; key++) {
        AUTO_FREE char *name = format_string("`%s%s%s`", key->section, *key->section ? "." : "", key->name);
        expect(key->profiles_only || key->shape == KEY_SECTION || strstr(manual.bytes, name),
               "docs/policy.md lacks %s", name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_examples_load),
        cmocka_unit_test(the_built_in_profiles_pass_every_check),
        cmocka_unit_test(a_typo_in_a_ceiling_or_a_profile_is_refused),
        cmocka_unit_test(a_quoted_path_is_never_taken_for_a_typo),
        cmocka_unit_test(an_entry_knows_its_rule_and_line),
        cmocka_unit_test(a_wrong_key_is_told_the_nearest_right_one),
        cmocka_unit_test(a_wrong_value_is_told_what_is_wanted),
        cmocka_unit_test(no_key_takes_null),
        cmocka_unit_test(a_path_that_would_silently_match_nothing_is_refused),
        cmocka_unit_test(a_command_that_would_silently_match_nothing_is_refused),
        cmocka_unit_test(a_damaged_policy_never_crashes),
        cmocka_unit_test(the_manual_has_every_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
