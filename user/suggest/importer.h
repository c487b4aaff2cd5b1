// Turning another tool's settings into a policy, with a note on each one that does not come through whole.
#pragma once

#include "policy/pattern.h"
#include "policy/plan.h"

// One list of a policy.
struct target {
    const char *section, *key;
};

// An entry, and the setting that it came from.
struct converted {
    struct target target;
    char *entry, *field;
    const cJSON *value;
};

struct importer {
    const char *file;
    const struct plan *defaults; // For {}. Its context says where relative paths and ~ lead.
    cJSON *policy;
    strings *notes;
    const char *field; // The one being converted.
    // Why a valid entry must stay out, as a string to free, or NULL. May itself be NULL.
    char *(*find_objection)(const void *context, struct target target, const char *entry);
    const void *objection_context;
    VECTOR(struct converted) converted;
};

#define AUTO_IMPORTER CLEANUP(importer_free)

// `value` is the setting, from source_read.
void importer_note_change(struct importer *importer, const cJSON *value, const char *how);
void importer_drop(struct importer *importer, const cJSON *value, const char *cause);
// Puts the entry last in its list. Returns false, and drops the setting, if it would not load or meets an
// objection.
bool importer_add(struct importer *importer, const cJSON *value, struct target target, const char *entry);
// The same for a command that is to need approval.
bool importer_add_approval(struct importer *importer, const cJSON *value, const char *entry);
// A path entry with its literal part resolved, which is NULL if the entry is not usable.
struct pattern importer_locate(const struct importer *importer, const char *entry);
bool importer_covers(const struct importer *importer, const char *entry, const char *path);
// Drops the entries with the most wildcards until the policy compiles.
int importer_fit(struct importer *importer);
void importer_free(struct importer *importer);
