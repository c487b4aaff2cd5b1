#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "changes/checkpoint.h"
#include "changes/show.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "cli/grant_flags.h"
#include "event/vocabulary.h"
#include "explain/grant_effect.h"
#include "launch/caches.h"
#include "launch/supervise.h"
#include "vm/vm.h"

#define DEFAULT_MEMORY "4G"
#define DEFAULT_ASK_MS 120000
#define LEAST_MIB 512
#define MOST_MIB (1UL << 20)

static int read_vm_memory(const char *text, unsigned long *mib)
{
    char *unit;
    unsigned long number = strtoul(text, &unit, 10);
    unsigned long scale = strcasecmp(unit, "G") == 0 ? 1024 : strcasecmp(unit, "M") == 0;
    *mib = number <= MOST_MIB ? number * scale : 0;
    if (*mib < LEAST_MIB || *mib > MOST_MIB)
        return fail(EINVAL, "--vm-memory takes a size from %dM to %luG, such as 8G, not \"%.100s\"",
                    LEAST_MIB, MOST_MIB / 1024, text);
    return 0;
}

// Sets a bit for each class that --fail-on names.
static int read_failing_classes(const struct invocation *invocation, unsigned *classes)
{
    each_given(given, invocation, "fail-on") {
        AUTO_FREE char *names = copy_string(given->value);
        for (char *rest = names, *name; (name = strsep(&rest, ","));) {
            if (!text_equal(name, "any") && class_named(name) == PK_ALLOWED)
                return fail(EINVAL, "--fail-on takes \"any\" or a class such as %s, not \"%.100s\"",
                            class_name(PK_BLOCKED_PATH), name);
            *classes |= text_equal(name, "any")
                            ? ~(1U << PK_FAULT_INJECTED | 1U << PK_NOT_FOUND | 1U << PK_LIMIT_REACHED)
                            : 1U << class_named(name);
        }
    }
    return 0;
}

// A denial whose record is missing could have been of any class.
static bool matches_failing_class(const struct outcome *outcome, unsigned classes)
{
    bool matches = classes && (outcome->denials.lost || !outcome->is_recorded);
    for (unsigned class = 0; class < PK_CLASS_COUNT; class ++)
        matches |= (classes & 1U << class) && outcome->denials.by_class[class];
    return matches;
}

static int supervise_dry_run(struct launch *launch, struct message *request, struct outcome *outcome)
{
    AUTO_DRY_RUN struct dry_run dry_run = {0};
    TRY(dry_run_supervise(launch, request, NULL, outcome, &dry_run));
    dry_run_print_summary(&launch->identity, &dry_run);
    return 0;
}

static int run(const struct invocation *invocation)
{
    unsigned failing_classes = 0;
    TRY(read_failing_classes(invocation, &failing_classes));
    struct vm_options vm = {flag_value(invocation, "vm-kernel")};
    TRY(read_vm_memory(flag_value(invocation, "vm-memory") ?: DEFAULT_MEMORY, &vm.memory_mib));
    bool is_dry_run = has_flag(invocation, "dry-run");
    if (has_flag(invocation, "live-network") && !is_dry_run)
        return fail(EINVAL, "--live-network is for a --dry-run; any other run has the policy's egress");
    if (has_flag(invocation, "checkpoint") && (is_dry_run || has_flag(invocation, "no-checkpoint")))
        return fail(EINVAL, "--checkpoint does not go with %s",
                    is_dry_run ? "--dry-run, which changes nothing" : "--no-checkpoint");
    AUTO_MESSAGE struct message request = message_request("start");
    TRY(labels_describe(invocation, request.body));

    // Never freed: the process is about to end, and after a fork each page that is written costs a fault.
    struct launch launch = {
        .argv = invocation->operands.items,
        .policy_file = flag_value(invocation, "policy"),
        .workspace = flag_value(invocation, "workspace"),
        .events_file = flag_value(invocation, "events"),
        .in_vm = has_flag(invocation, "vm"),
        .uses_start_cache = !has_flag(invocation, "vm"),
        .script.ignores_children = invocation->ignores_children,
        .plan.context.uses_saved = true,
        .plan.context.audits = has_flag(invocation, "audit"),
        .plan.context.is_dry_run = is_dry_run,
        .plan.context.has_live_network = has_flag(invocation, "live-network"),
        .events = -1,
    };
    launch.ask_ms = has_flag(invocation, "ask") ? DEFAULT_ASK_MS : 0;
    TRY(flag_duration(invocation, "ask-timeout", &launch.ask_ms));
    if (launch.ask_ms > (long long)MAX_ASK_MS)
        return fail(EINVAL, "--ask-timeout can be 24h at most");
    if (launch.ask_ms && launch.in_vm)
        return fail(EINVAL, "nothing can be approved under --vm, so there is nobody to --ask");
    TRY(grants_read_flags(invocation, GRANT_SOURCE_RUN, &launch.plan.context.grants));
    TRY(seed_choose(invocation, &launch.plan.context.seed));
    TRY(identity_choose(flag_value(invocation, "user"), &launch.identity));
    int prepared = launch_prepare(&launch);
    if (prepared == -ENOEXEC) {
        say("%s", error_message());
        return STATUS_NOT_FOUND;
    }
    TRY(prepared);
    TRY(grants_check_run(&launch.plan));
    stripped_describe(&launch.stripped, request.body);

    AUTO_OUTCOME struct outcome outcome = {0};
    struct checkpoint checkpoint = {0};
    if (has_flag(invocation, "checkpoint") ||
        (!is_dry_run && !has_flag(invocation, "no-checkpoint") && checkpoint_is_default(&launch)))
        TRY(checkpoint_begin(&launch, &request, &checkpoint));
    int supervised = launch.in_vm ? vm_supervise(&vm, &launch, &request, &outcome)
                                  : (is_dry_run ? supervise_dry_run : supervise)(&launch, &request, &outcome);
    checkpoint_end(&checkpoint, &outcome);
    TRY(supervised);
    if (launch.cache_source && !is_dry_run) {
        close_descriptor(&launch.cache_lock);
        caches_prune_when_due(&launch.identity, launch.plan.context.home);
    }
    if (outcome.has_expired)
        return STATUS_EXPIRED;
    return outcome.has_started && matches_failing_class(&outcome, failing_classes) ? STATUS_FAIL_ON
                                                                                   : outcome.status;
}

const struct command command_run = {
    .name = "run",
    .operands = "-- COMMAND [ARGUMENT...]",
    .summary = "Run a command in a new sandbox",
    .about = "With no policy, the command can write only the current directory and private scratch space, "
             "cannot read well-known secrets, and has no network. It runs as you, or under sudo as the user "
             "who called sudo. When it exits, every process that it started is killed, and its denials are "
             "summarised on stderr.\nExits with the command's status (128 plus the signal's number if a "
             "signal ended it), or with 123 if --fail-on matched, 124 if the sandbox expired, 125 if picket "
             "could not enforce or the policy is invalid (the command never started), 126 if the command was "
             "denied, and 127 if it was not found.",
    .flags = FLAGS(
        {"policy", "FILE", "the policy; default: a picket.json that you have trusted"},
        {"workspace", "DIRECTORY",
         "the directory to read and write; default: the policy's, or the current one"},
        GRANT_FLAGS("allow"), NAME_FLAG, LABEL_FLAG, {"user", "USER", "run as this user; root only"},
        {"events", "FILE", "also write the sandbox's records to this file, as they happen"}, AUDIT_FLAG,
        {"ask", NULL,
         "have a command that needs approval, or the look-up of an unlisted name, wait for your answer in "
         "`picket approvals --follow`"},
        {"ask-timeout", "TIME", "deny what has waited this long; default: 2m", .needs = "ask"},
        {"checkpoint", NULL,
         "keep the workspace and its .git, but not ignored files, for `picket undo`; the default under an "
         "agent's profile"},
        {"no-checkpoint", NULL, "run an agent without a checkpoint"},
        {"dry-run", NULL,
         "keep every write in a copy-on-write layer for `picket apply`, and connect only to mocks"},
        {"live-network", NULL, "let a dry run connect to what the policy allows, with real effects"},
        SEED_FLAG,
        {"vm", NULL, "run in a virtual machine with its own kernel; needs neither root nor BPF-LSM"},
        {"vm-kernel", "KERNEL", "with --vm: host, a Debian kernel series such as 6.12, or a directory",
         .needs = "vm"},
        {"vm-memory", "SIZE", "with --vm: the guest's memory, such as 8G; default: " DEFAULT_MEMORY,
         .needs = "vm"},
        {"fail-on", "CLASS", "exit with 123 after a denial of this class, or of \"any\"; may be repeated",
         .repeats = true}),
    .examples =
        EXAMPLES("picket run -- npm test", "picket run --policy policy.json --events run.jsonl -- claude",
                 "picket run --dry-run -- ./migrate.sh", "picket run --audit --events trace.jsonl -- make",
                 "picket run --fail-on any -- ./ci.sh"),
    .takes_command = true,
    .failure_status = STATUS_CANNOT_ENFORCE,
    .run = run,
};
