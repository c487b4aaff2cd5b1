// Puts questions to compiled tables on the host, through the matcher that the kernel runs.
#pragma once

#include "base/json.h"
#include "shared/exec_steps.h"
#include "shared/kernel_files.h"
#include "shared/naming.h"

// Any layer of the ceiling may be NULL.
struct rulebook {
    const struct pk_tables_header *policy, *ceilings[PK_CEILINGS];
};

struct verdict {
    enum pk_class class;
    unsigned rule;
    char rule_name[PK_RULE_NAME_BYTES + sizeof "ceiling:"];
    char entry[PK_RULE_NAME_BYTES]; // Of a refusal's rule, as far as the tables have it.
    enum pk_response response;
    bool by_ceiling;
    bool audited; // It has a class, but would go ahead.
    bool quiet;
    bool needs_review; // It is denied, but can be done on the sandbox's behalf if the content is harmless.
    unsigned fault;    // The rule that can fail it although it is allowed, or 0.
    bool mocked;
    struct pk_endpoint mock;
};

struct program {
    const char *path; // Resolved.
    __u64 inode, size;
    char *const *argv;
    size_t argc;
    bool is_cut; // There were more arguments than these.
    __u32 flags; // PK_EXEC_SCRIPT and PK_EXEC_APPROVED.
    enum pk_exec_step step;
};

struct file_facts {
    enum pk_naming naming;
    enum pk_kind kind;
    struct pk_file_facts file;
    struct pk_edit_facts edit;
    enum pk_content content;
};

// The other end of a connection.
struct peer_facts {
    const char *socket; // A Unix socket, or else
    struct pk_endpoint endpoint;
    const char *host; // The name that led to the address, or NULL.
    bool is_own;      // The listener is the sandbox's.
};

// Paths are absolute and resolved.
struct verdict query_path(struct rulebook rules, const char *path, enum pk_kind kind, bool writing);
struct verdict query_move(struct rulebook rules, const char *from, const char *to, enum pk_kind kind);
// The same, with the naming, kind and content in `facts`.
struct verdict query_move_named(struct rulebook rules, enum pk_op op, const char *from,
                                const struct file_facts *facts, const char *to, enum pk_naming to_naming);
// With the naming, and with self-protection, which goes by more than the path.
struct verdict query_file(struct rulebook rules, const char *path, const struct file_facts *facts,
                          enum pk_op op);
bool query_allows(const struct pk_tables_header *tables, const char *path, bool writing);
// Takes one step of an exec by `task`, which is zeroed for a process that owes nothing to its ancestors.
struct verdict query_exec(struct rulebook rules, const struct program *program, struct pk_task *task);
struct verdict query_peer(struct rulebook rules, const struct peer_facts *peer);
// The same, for a listener that is not the sandbox's.
struct verdict query_unix(struct rulebook rules, const char *path);
struct verdict query_endpoint(struct rulebook rules, const struct pk_endpoint *endpoint, const char *host);
// Listening at an address, or being called there.
struct verdict query_listen(struct rulebook rules, const struct pk_endpoint *endpoint);

struct name_verdict {
    struct verdict verdict; // Whether the name may be looked up at all.
    bool may_forward;       // A mocked name is only really looked up if an allow entry names it too.
    bool has_rules;         // Any entry names it.
};

struct name_verdict query_name(struct rulebook rules, const char *host);

// A verdict that does not come from the tables.
struct verdict verdict_builtin(enum pk_class class, enum pk_builtin_rule rule);
// "allow", "deny" or "audit".
const char *verdict_word(const struct verdict *verdict);
// An object with its "verdict", "class", "rule" and "entry", as the log has them.
cJSON *verdict_to_json(const struct verdict *verdict);
