#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/terminal.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "control/client.h"
#include "control/records.h"
#include "event/redact.h"
#include "host/process.h"
#include "remedy/unseen.h"

#define RECENT 10
#define POLL_INTERVAL_US 200000

struct findings {
    struct denials denials;
    char *sandbox;            // The one that started last,
    struct stripped stripped; // and what its environment lost.
};

static void findings_free(struct findings *findings)
{
    denials_free(&findings->denials);
    free(findings->sandbox);
    stripped_free(&findings->stripped);
}

static void note_start(struct findings *findings, const char *sandbox, const cJSON *start)
{
    free(findings->sandbox);
    findings->sandbox = copy_string(sandbox);
    stripped_free(&findings->stripped);
    stripped_read(&findings->stripped, start);
}

static void take_record(const cJSON *record, const char *line, void *context)
{
    struct findings *findings = context;
    denials_add(&findings->denials, record);
    if (record_is(record, "sandbox", "start"))
        note_start(findings, json_string(record, "sandbox", ""), record);
}

// A sandbox cannot read its own start record, so the daemon tells it what is needed of that.
static int describe_own_sandbox(const char *sandbox, struct findings *findings)
{
    AUTO_MESSAGE struct message reply = {0};
    TRY(client_ask("describe", sandbox, &reply));
    note_start(findings, sandbox, reply.body);
    denials_locate(&findings->denials, sandbox, reply.body);
    return 0;
}

static void print_unseen(const struct findings *findings, const char *named, size_t most)
{
    const struct denials *denials = &findings->denials;
    if (!denials->groups.count && !denials->lost && !denials->quiet)
        puts("nothing was denied");
    else if (!denials->groups.count && denials->quiet && !denials->quiet_subjects.count)
        puts("only what tools do without was refused; --quiet shows it");
    unseen_print_refusals(stdout, denials, named, most);
    if (!named && (findings->stripped.removed.count || findings->stripped.edited.count))
        print_line(stdout, "picket: for the latest sandbox, %s:", findings->sandbox);
    unseen_print_variables(stdout, &findings->stripped, denials_surroundings(denials, findings->sandbox),
                           findings->sandbox, SIZE_MAX);
}

static const cJSON *find_member(const cJSON *list, const char *key, const char *value)
{
    json_each(item, list)
        if (text_equal(json_string(item, key, ""), value))
            return item;
    return NULL;
}

static int print_denials(const struct invocation *invocation, const struct findings *findings,
                         const char *named)
{
    const struct denials *denials = &findings->denials;
    bool is_inside = process_is_confined(), is_in_live_sandbox = is_inside && !process_is_in_vm();
    AUTO_MESSAGE struct message live = {0};
    if (!is_inside)
        TRY(client_ask("list", NULL, &live));
    size_t count = denials->groups.count,
           first = has_flag(invocation, "all") || count < RECENT ? 0 : count - RECENT;
    AUTO_JSON cJSON *listing = has_flag(invocation, "json") ? json_array() : NULL;
    for (size_t index = first; index < count; index++) {
        const struct denial *denial = &denials->groups.items[index];
        bool is_live = is_in_live_sandbox || find_member(json_member(live.body, "sandboxes"), "id",
                                                         json_string(denial->record, "sandbox", ""));
        if (listing)
            json_append(listing, denial_to_json(denial, is_live));
        else
            denial_print(stdout, denial, is_live);
    }
    if (listing)
        json_print(listing);
    else
        print_unseen(findings, named, has_flag(invocation, "all") ? SIZE_MAX : RECENT);
    if (!listing && is_in_live_sandbox && (count || denials->lost))
        puts("Only someone outside the sandbox can allow or approve these.");
    if (denials->lost)
        say("%lld more denials were counted, but their records were lost", denials->lost);
    return 0;
}

// Returns 0 once it is approved, and 1 for every other end.
static int wait_for_answer(const struct invocation *invocation, const char *id, long long timeout_ms)
{
    uint64_t deadline = clock_since_boot() + (uint64_t)timeout_ms * NS_PER_MS;
    for (;; usleep(POLL_INTERVAL_US)) {
        AUTO_MESSAGE struct message reply = {0};
        // Requests outlive a restart of the daemon.
        bool is_heard = client_ask("approvals", NULL, &reply) == 0;
        const cJSON *request = find_member(json_member(reply.body, "approvals"), "approval", id);
        const char *state = json_string(request, "state", is_heard ? "gone" : "pending");
        if (text_equal(state, "pending") && (!timeout_ms || clock_since_boot() < deadline))
            continue;
        AUTO_JSON cJSON *answer = request ? json_copy(request) : json_object();
        redact_record(answer);
        json_set_string(answer, "approval", id);
        json_set_string(answer, "state", state);
        const char *by = json_string(answer, "by", NULL);
        if (has_flag(invocation, "json"))
            json_print(answer);
        else
            print_line(stdout, "request %s: %s%s%s", id, state, by ? ", answered by " : "", by ? by : "");
        return !text_equal(state, "approved") && !text_equal(state, "used");
    }
}

static int why(const struct invocation *invocation)
{
    long long timeout_ms = 0;
    if (has_flag(invocation, "wait") && process_is_in_vm())
        return fail(EINVAL, "nothing can be approved under --vm, so there is no answer to wait for");
    TRY(flag_duration(invocation, "timeout", &timeout_ms));
    AUTO_PLACE struct log_place place = {0};
    TRY(process_is_confined() ? records_find_live(operand(invocation, 0), &place)
                              : records_find(operand(invocation, 0), &place));
    CLEANUP(findings_free)
    struct findings findings = {{.keeps_quiet = has_flag(invocation, "quiet"), .keeps_latest = true}};
    TRY(process_is_confined() ? describe_own_sandbox(place.sandbox, &findings) : 0);
    TRY(records_visit(&place, true, &(struct log_visitor){take_record, &findings}));
    denials_sort(&findings.denials);
    if (!has_flag(invocation, "wait"))
        return print_denials(invocation, &findings, place.sandbox);
    const char *latest = NULL;
    vector_each(denial, &findings.denials.groups)
        latest = json_string(denial->record, "approval", latest);
    return latest ? wait_for_answer(invocation, latest, timeout_ms)
                  : fail(ENOENT, "no command has asked for approval");
}

const struct command command_why = {
    .name = "why",
    .operands = "[SANDBOX]",
    .summary = "Explain recent denials and how to allow each",
    .about = "Shows the last 10 distinct denials of one sandbox, or of all yours, newest last, each with its "
             "processes, its rule and the command that would allow it. It then names the quiet refusals, and "
             "the variables that were removed from the environment. Inside a sandbox it shows that "
             "sandbox's denials, so an agent can run it.\nWith --wait it waits for the answer to the latest "
             "approval request. It exits with 0 if the request was approved, and with 1 if it was rejected, "
             "its sandbox ended or the timeout passed.",
    .flags =
        FLAGS({"all", NULL, "show earlier denials too"},
              {"quiet", NULL, "include the denials that a profile expects"},
              {"wait", NULL, "wait for the answer to the latest approval request"},
              {"timeout", "TIME", "stop waiting after this long, such as 15m", .needs = "wait"}, JSON_FLAG),
    .examples = EXAMPLES("picket why", "picket why build-7 --all --json",
                         "git push || { picket why --wait --timeout 1h && git push; }"),
    .run = why,
};
