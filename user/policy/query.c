#include "policy/query.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/files.h"
#include "base/text.h"
#include "event/vocabulary.h"
#include "shared/endpoint.h"
#include "shared/match.h"

static void begin(struct pk_request *request, struct rulebook rules, enum pk_op op)
{
    memset(request, 0, offsetof(struct pk_request, text));
    request->tables = (uintptr_t)rules.policy;
    for (size_t layer = 0; layer < PK_CEILINGS; layer++)
        request->ceilings[layer] = (uintptr_t)rules.ceilings[layer];
    request->event.op = op;
}

static void set_text(struct pk_request *request, enum pk_text which, const char *text)
{
    size_t length = strlen(text);
    if (length >= PK_TEXT_BYTES) {
        request->broken = true;
        return;
    }
    memcpy(PK_TEXT_AT(request, which), text, length + 1);
    request->span[which].length = (__u32)length;
}

struct verdict verdict_builtin(enum pk_class class, enum pk_builtin_rule rule)
{
    struct verdict verdict = {.class = class, .rule = rule};
    snprintf(verdict.rule_name, sizeof verdict.rule_name, "%s", builtin_rule_name(rule));
    return verdict;
}

const char *verdict_word(const struct verdict *verdict)
{
    return !verdict->class ? "allow" : verdict->audited ? "audit" : "deny";
}

cJSON *verdict_to_json(const struct verdict *verdict)
{
    cJSON *json = json_object();
    json_set_string(json, "verdict", verdict_word(verdict));
    json_set_string(json, "class", verdict->class ? class_name(verdict->class) : NULL);
    json_set_string(json, "rule", *verdict->rule_name ? verdict->rule_name : NULL);
    json_set_string(json, "entry", *verdict->entry ? verdict->entry : NULL);
    return json;
}

// `fault` is the rule of one that would hit the action, or 0.
static struct verdict verdict_of(const struct pk_request *request, unsigned fault)
{
    const struct pk_event *event = &request->event;
    struct verdict verdict = {.class = event->class, .rule = event->rule};
    AUTO_FREE char *name =
        rule_name(event, request->rule.name, MIN(request->rule.name_length, PK_RULE_NAME_BYTES));
    snprintf(verdict.rule_name, sizeof verdict.rule_name, "%s", name);
    const char *entry =
        event->class && request->rule.name_length ? rule_entry(request->rule.name, PK_RULE_NAME_BYTES) : NULL;
    if (entry)
        snprintf(verdict.entry, sizeof verdict.entry, "%s", entry);
    verdict.response = event->response;
    verdict.by_ceiling = event->flags & PK_EVENT_CEILING;
    verdict.audited = event->class != PK_ALLOWED && !request->error;
    verdict.needs_review = pk_awaits_review(request);
    verdict.quiet = event->flags & PK_EVENT_QUIET;
    verdict.mocked = (event->flags & PK_EVENT_MOCKED) && !request->error;
    verdict.mock = event->mock;
    verdict.fault = event->class == PK_ALLOWED ? fault : 0;
    return verdict;
}

struct verdict query_path(struct rulebook rules, const char *path, enum pk_kind kind, bool writing)
{
    return query_file(rules, path, &(struct file_facts){PK_NAMING_EXACT, kind},
                      writing ? PK_OP_WRITE : PK_OP_READ);
}

struct verdict query_file(struct rulebook rules, const char *path, const struct file_facts *facts,
                          enum pk_op op)
{
    bool writing = op != PK_OP_READ;
    struct pk_request request;
    begin(&request, rules, op);
    set_text(&request, PK_TEXT_TARGET, path);
    request.naming[PK_TEXT_TARGET] = facts->naming;
    request.kind = facts->kind;
    request.content = facts->content;
    request.parent_length = (__u32)(path_name(path) - path);
    enum pk_access change = facts->kind == PK_KIND_SYMLINK ? PK_ACCESS_SYMLINK : PK_ACCESS_WRITE;
    pk_judge_file(&request, writing ? change : PK_ACCESS_READ);
    if (pk_is_protected(&facts->file, writing))
        pk_deny_protected(&request);
    else
        pk_judge_edit(&request, facts->edit);
    struct verdict verdict = verdict_of(&request, 0);
    if (verdict.class == PK_ALLOWED && (rules.policy->flags & PK_TABLES_FAULTS))
        verdict.fault = pk_fault_on_paths(&request);
    return verdict;
}

bool query_allows(const struct pk_tables_header *tables, const char *path, bool writing)
{
    return query_path((struct rulebook){tables}, path, PK_KIND_DIRECTORY, writing).class == PK_ALLOWED;
}

struct verdict query_move(struct rulebook rules, const char *from, const char *to, enum pk_kind kind)
{
    return query_move_named(rules, PK_OP_RENAME, from, &(struct file_facts){.kind = kind}, to,
                            PK_NAMING_EXACT);
}

struct verdict query_move_named(struct rulebook rules, enum pk_op op, const char *from,
                                const struct file_facts *facts, const char *to, enum pk_naming to_naming)
{
    struct pk_request request;
    begin(&request, rules, op);
    set_text(&request, PK_TEXT_TARGET, from);
    set_text(&request, PK_TEXT_OTHER, to);
    request.naming[PK_TEXT_TARGET] = facts->naming;
    request.naming[PK_TEXT_OTHER] = to_naming;
    request.kind = facts->kind;
    request.content = facts->content;
    request.parent_length = (__u32)(path_name(to) - to);
    pk_judge_file(&request, PK_ACCESS_MOVE);
    return verdict_of(&request, 0);
}

// Cuts where the kernel does.
static void set_argv(struct pk_request *request, char *const *argv, size_t argc)
{
    __u32 *used = &request->span[PK_TEXT_ARGV].length;
    for (size_t index = 0; index < argc; index++) {
        size_t length = strlen(argv[index]) + 1, room = PK_TEXT_BYTES - 1 - *used;
        memcpy(PK_TEXT_AT(request, PK_TEXT_ARGV) + *used, argv[index], MIN(length, room));
        *used += MIN(length, room);
        if (length > room) {
            request->event.flags |= PK_EVENT_ARGV_CUT;
            return;
        }
    }
}

struct verdict query_exec(struct rulebook rules, const struct program *program, struct pk_task *task)
{
    struct pk_request request;
    begin(&request, rules, PK_OP_EXEC);
    set_text(&request, PK_TEXT_TARGET, program->path);
    set_argv(&request, program->argv, program->argc);
    request.event.flags |= program->is_cut ? PK_EVENT_ARGV_CUT : 0;
    request.exec.inode = program->inode;
    request.exec.size = program->size;
    pk_begin_step(&request.exec, task, program->step, program->flags);
    pk_split_argv(&request);
    pk_judge_exec(&request);
    pk_end_step(&request, task, program->step);
    return verdict_of(&request, task->fault_rule);
}

static void judge_peer(struct pk_request *request, const struct peer_facts *peer, bool is_mocked)
{
    if (peer->socket) {
        pk_forget_marks(request);
        pk_match_unix(request, *peer->socket == '@');
        pk_judge_unix(request, peer->is_own);
        return;
    }
    pk_match_address(request, PK_ROOT_ADDRESS);
    // With no address yet, only the name's rules count.
    if (pk_is_wildcard(&request->event.endpoint))
        pk_forget_marks(request);
    if (peer->host && !is_mocked)
        pk_match_host(request);
    if (pk_judge_endpoint(request) && request->event.rule == PK_RULE_EGRESS && peer->is_own && !is_mocked &&
        pk_is_loopback(&request->event.endpoint))
        pk_conclude(request, PK_ALLOWED, PK_RULE_OWN_LISTENER);
}

struct verdict query_peer(struct rulebook rules, const struct peer_facts *peer)
{
    struct pk_request request;
    begin(&request, rules, PK_OP_CONNECT);
    request.event.endpoint = peer->endpoint;
    if (peer->socket)
        set_text(&request, PK_TEXT_TARGET, peer->socket);
    else if (peer->host)
        set_text(&request, PK_TEXT_OTHER, peer->host);
    else if (pk_is_wildcard(&peer->endpoint))
        pk_set_loopback(&request.event.endpoint);
    judge_peer(&request, peer, false);
    pk_apply_audit_mode(&request);
    pk_each_ceiling(&request, layer) {
        bool is_mocked = request.event.flags & PK_EVENT_MOCKED;
        if (is_mocked)
            request.event.endpoint = request.event.mock;
        judge_peer(&request, peer, is_mocked);
        pk_take_stricter(&request);
    }
    return verdict_of(&request, pk_marked_rule(&request, PK_NETWORK_FAULT));
}

struct verdict query_endpoint(struct rulebook rules, const struct pk_endpoint *endpoint, const char *host)
{
    return query_peer(rules, &(struct peer_facts){.endpoint = *endpoint, .host = host});
}

struct verdict query_unix(struct rulebook rules, const char *path)
{
    return query_peer(rules, &(struct peer_facts){.socket = path});
}

struct verdict query_listen(struct rulebook rules, const struct pk_endpoint *endpoint)
{
    struct pk_request request;
    begin(&request, rules, PK_OP_LISTEN);
    request.event.endpoint = *endpoint;
    pk_judge_local_address(&request);
    pk_apply_audit_mode(&request);
    pk_each_ceiling(&request, layer) {
        pk_judge_local_address(&request);
        pk_take_stricter(&request);
    }
    return verdict_of(&request, 0);
}

// Returns whether any entry names it. A deny entry with a port leaves the name usable on other ports.
static bool judge_name(struct pk_request *request, bool is_refused)
{
    __u16 *slot = request->cursor.marks.slot;
    pk_forget_marks(request);
    pk_scan_host(request, PK_ANY_LISTED_PORT);
    bool has_rules =
        slot[PK_NETWORK_ALLOW] || slot[PK_NETWORK_MOCK] || slot[PK_NETWORK_DENY] || slot[PK_NETWORK_TRIPWIRE];
    __u16 tripwire = slot[PK_NETWORK_TRIPWIRE];
    slot[PK_NETWORK_DENY] = slot[PK_NETWORK_TRIPWIRE] = 0;
    pk_scan_host(request, 0);
    // A name that is refused is never connected to, so a tripwire on one of its ports can only trip now.
    if (pk_judge_endpoint(request) || is_refused) {
        slot[PK_NETWORK_TRIPWIRE] = tripwire;
        pk_meets_tripwire(request, PK_NETWORK_TRIPWIRE);
    }
    return has_rules;
}

struct name_verdict query_name(struct rulebook rules, const char *host)
{
    struct pk_request request;
    begin(&request, rules, PK_OP_RESOLVE);
    set_text(&request, PK_TEXT_OTHER, host);
    struct name_verdict answer = {.has_rules = judge_name(&request, false)};
    bool is_mocked = request.event.flags & PK_EVENT_MOCKED;
    answer.may_forward =
        !pk_apply_audit_mode(&request) && (!is_mocked || pk_marked_rule(&request, PK_NETWORK_ALLOW));
    answer.verdict = verdict_of(&request, 0);
    pk_each_ceiling(&request, layer) {
        answer.has_rules |= judge_name(&request, request.error);
        answer.may_forward &= !pk_take_stricter(&request);
        // A mocked name that is not forwarded leaves the host no more than its stand-in does.
        if (!is_mocked)
            answer.verdict = verdict_of(&request, 0);
    }
    return answer;
}
