// The `tools` key: which tools a harness may call, and with what arguments.
#pragma once

#include "policy/ceiling.h"
#include "shared/event.h"

#define TOOL_NAME_BYTES 256

// tools.c
int tools_read(struct policy *policy, const cJSON *value);
// Whether a tool's name fits an entry, which may have wildcards.
bool tools_entry_covers(const char *entry, const char *name);
// `types` is one type's name or a list of them.
bool tools_type_admits(const cJSON *types, const cJSON *value);

// tools_judge.c
// Each `tools` has passed tools_read, or is NULL if there is no such key.
struct tool_rules {
    const cJSON *policy, *ceiling;
    bool audits;
    const cJSON *fleet, *audited; // The other layers of the ceiling.
};

struct tool_verdict {
    enum pk_class class;
    bool audited;        // It has a class, but goes ahead.
    char *rule, *reason; // NULL if it is allowed. The reason quotes no value but a number.
    char *expected;      // For the agent: the names or values that would do. May be NULL.
};

#define AUTO_TOOL_VERDICT CLEANUP(tool_verdict_free)

struct tool_rules tools_rules_of(const struct policy *policy, const struct ceiling *ceiling, bool audits);
// With no `args`, only the name is judged.
struct tool_verdict tools_judge(struct tool_rules rules, const char *name, const cJSON *args);
// True also if there is no list.
bool tools_list_covers(const cJSON *allowlist, const char *name);
bool tools_bound_arguments(struct tool_rules rules, const char *name);
void tool_verdict_free(struct tool_verdict *verdict);
