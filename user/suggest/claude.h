// Converts the permissions in Claude Code's settings.json, as its version 2.1 defines them.
#pragma once

#include "suggest/importer.h"

// `settings` is from source_read.
bool claude_has_settings(const char *file, const cJSON *settings);
int claude_convert(struct importer *importer, const cJSON *settings);

// What the parts share.

#define CLAUDE_STILL_APPLIES "; Claude Code still applies the rule to its own tools"

enum claude_list {
    CLAUDE_ALLOW,
    CLAUDE_ASK,
    CLAUDE_DENY,
};

struct claude {
    struct importer *importer;
    char *source;                   // The path entry at which a rule's `/path` starts.
    strings unreadable, unwritable; // Path entries that overrule what allows.
};

// claude_commands.c. `pattern` is what stands in Bash(…).
void claude_restrict_command(struct importer *importer, const cJSON *rule, const char *pattern,
                             enum claude_list list);

// claude_paths.c
// The entry for what stands in Read(…) or Edit(…). Returns a string to free.
char *claude_path_entry(const struct claude *claude, const char *pattern, enum claude_list list);
void claude_block_path(struct claude *claude, const cJSON *rule, const char *pattern, bool only_writing);
void claude_allow_path(struct claude *claude, const cJSON *rule, const char *entry, bool writing);
// As importer.find_objection, for the lists of paths.
char *claude_object_to_path(const struct claude *claude, const char *key, const char *entry);
