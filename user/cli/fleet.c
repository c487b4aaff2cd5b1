// Checks the usage, and hands over to picket-fleet. See control/fleet_args.h.
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/command.h"
#include "host/process.h"

#define SIGNING "credentials", "key", "trust", "number", "force", "wait", "json"

static const struct action {
    const char *name, *operands;
    const char *const *flags;
} actions[] = {
    {"keygen", " [FILE]", STRINGS("json")},
    {"apply", " POLICY", STRINGS(SIGNING, "policies", "canary", "label", "audit")},
    {"promote", "", STRINGS(SIGNING, "canary", "audit", "all")},
    {"rollback", "", STRINGS(SIGNING, "to")},
    {"sign", "", STRINGS(SIGNING)},
    {"status", " [HOST...]", STRINGS("credentials", "label", "wait", "json")},
    {"history", "", STRINGS("credentials", "key", "trust", "json")},
    {"forget", " HOST...", STRINGS("credentials")},
    {"init", " DIRECTORY", STRINGS("server", "alias")},
    {"enroll", " DIRECTORY NAME...", STRINGS("admin")},
    {"revoke", " DIRECTORY NAME...", STRINGS(NULL)},
    {"setup", "", STRINGS("credentials", "keep-days", "max-gib")},
};

static const struct action *find_action(const char *name)
{
    AUTO_FREE char *spelling = must(strndup(name, 100));
    const struct action *nearest = actions;
    for (const struct action *action = actions; action < actions + ARRAY_LENGTH(actions); action++)
        if (text_distance(spelling, action->name) < text_distance(spelling, nearest->name))
            nearest = action;
    if (text_equal(name, nearest->name))
        return nearest;
    error_set("fleet has no action \"%s\"; did you mean \"%s\"?", spelling, nearest->name);
    return NULL;
}

static int check_usage(const struct action *action, const struct invocation *invocation)
{
    AUTO_FREE char *usage = format_string("picket fleet %s%s", action->name, action->operands);
    TRY(invocation_check_count(action->operands, invocation->operands.count - 1, usage));
    vector_each(given, &invocation->flags)
        if (!text_is_any(given->flag->name, action->flags))
            return fail(EINVAL, "fleet %s does not take --%s; see `picket fleet --help`", action->name,
                        given->flag->name);
    return 0;
}

static int fleet(const struct invocation *invocation)
{
    const struct action *action = find_action(operand(invocation, 0));
    if (!action)
        return -EINVAL;
    TRY(check_usage(action, invocation));
    AUTO_STRINGS strings words = {0};
    const char *program = strings_keep(&words, process_sibling("picket-fleet"));
    strings_add(&words, action->name);
    vector_each(given, &invocation->flags)
        strings_keep(&words, given->value ? format_string("--%s=%s", given->flag->name, given->value)
                                          : format_string("--%s", given->flag->name));
    strings_add(&words, "--");
    for (size_t index = 1; operand(invocation, index); index++)
        strings_add(&words, operand(invocation, index));
    vector_push(&words, NULL);
    execv(program, words.items);
    return fail_errno("cannot start %s", program);
}

const struct command command_fleet = {
    .name = "fleet",
    .operands = "ACTION [ARGUMENT...]",
    .summary = "Publish a signed policy to many hosts, and show their status",
    .about = "`keygen [FILE]` creates a signing key, and FILE.pub for the hosts to trust.\n`apply POLICY` "
             "signs and publishes POLICY as the hosts' ceiling. `promote` moves the latest release from "
             "canary or audit to enforcement on every host. `rollback` republishes the previous one under a "
             "higher number. `sign` republishes the current one, to rotate keys.\n`status [HOST...]` lists "
             "the hosts, and exits with 0 only if each is known to enforce its intended policy. `forget "
             "HOST...` removes retired hosts from that list. `history` lists the bundles.\n`init DIRECTORY` "
             "writes a configuration for nats-server. `enroll DIRECTORY NAME...` and `revoke DIRECTORY "
             "NAME...` issue and revoke credentials. `setup` creates the buckets and the stream.",
    .flags = FLAGS(
        {"credentials", "FILE",
         "an administrator's credentials; default: $PICKET_FLEET, or ~/.config/picket/fleet.json"},
        {"key", "FILE", "sign with this key; default: ~/.config/picket/fleet.key", true},
        {"trust", "FILE", "also trust bundles signed by these public keys", true},
        {"policies", "DIRECTORY", "apply: publish this directory's NAME.json files as named policies"},
        {"canary", "PERCENT", "apply, promote: only this share of the hosts, such as 10%"},
        {"label", "KEY=VALUE", "apply, status: only hosts with this label", true},
        {"audit", NULL, "apply, promote: only log what the new ceiling would deny"},
        {"all", NULL, "promote: include hosts that lack the release's labels"},
        {"to", "NUMBER", "rollback: to this bundle"},
        {"number", "NUMBER", "use this bundle number, after the server has lost its data"},
        {"force", NULL, "ignore bundles on the server that do not verify"},
        {"wait", "SECONDS", "wait this long for every host to be healthy, and exit with 1 if one is not"},
        {"server", "HOST:PORT", "init: a server's address; repeat it for a cluster", true},
        {"alias", "NAME", "init: another name or address for the servers' certificates", true},
        {"admin", NULL, "enroll: as an administrator, not a host"},
        {"keep-days", "DAYS", "setup: how long to keep events"},
        {"max-gib", "GIB", "setup: the event stream's size limit"}, JSON_FLAG),
    .examples = EXAMPLES("picket fleet keygen", "picket fleet apply ceiling.json --canary 10%",
                         "picket fleet status", "picket fleet promote --wait 30", "picket fleet rollback"),
    .run = fleet,
};
