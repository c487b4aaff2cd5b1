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
#include "remedy/denials.h"

#define RECENT 10
#define POLL_INTERVAL_US 200000

static void take_record(const cJSON *record, const char *line, void *denials)
{
    denials_add(denials, record);
}

static const cJSON *find_member(const cJSON *list, const char *key, const char *value)
{
    json_each(item, list)
        if (text_equal(json_string(item, key, ""), value))
            return item;
    return NULL;
}

static int print_denials(const struct invocation *invocation, const struct denials *denials)
{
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
    else if (!count && !denials->lost)
        puts("nothing was denied");
    else if (is_in_live_sandbox)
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
    AUTO_DENIALS struct denials denials = {.keeps_quiet = has_flag(invocation, "quiet"),
                                           .keeps_latest = true};
    TRY(records_visit(&place, true, &(struct log_visitor){take_record, &denials}));
    denials_sort(&denials);
    if (!has_flag(invocation, "wait"))
        return print_denials(invocation, &denials);
    const char *latest = NULL;
    vector_each(denial, &denials.groups)
        latest = json_string(denial->record, "approval", latest);
    return latest ? wait_for_answer(invocation, latest, timeout_ms)
                  : fail(ENOENT, "no command has asked for approval");
}

const struct command command_why = {
    .name = "why",
    .operands = "[SANDBOX]",
    .summary = "Explain recent denials and how to allow each",
    .about = "Shows the last 10 distinct denials of one sandbox, or of all yours, newest last, each with its "
             "processes, its rule and the command that would allow it. Inside a sandbox it shows that "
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
