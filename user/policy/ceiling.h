// The host's ceiling: further policies that must also allow whatever a sandbox does.
#pragma once

#include "policy/compile.h"
#include "policy/query.h"

// A layer that the host does not have has no document and no tables.
struct ceiling {
    struct policy layers[PK_CEILINGS];
    struct pk_tables_header *tables[PK_CEILINGS];
};

#define AUTO_CEILING CLEANUP(ceiling_free)

extern const char *const ceiling_files[PK_CEILINGS];

// Returns 1 with the layer loaded, or 0 if there is no such file.
int ceiling_load(const char *path, enum pk_ceiling layer, struct policy *ceiling);
// All that the host has. The audited layer stops nothing, so it is left out if it does not load.
int ceiling_load_all(struct ceiling *ceiling);
// Takes the document over, also when it fails.
int ceiling_from_document(cJSON *document, const char *file, enum pk_ceiling layer, struct policy *ceiling);
// Compiles it for one sandbox, trusting nothing that the sandbox's user chose but the workspace.
// `home` is from the user database.
int ceiling_compile(const struct policy *ceiling, const char *profile_directory,
                    const struct context *sandbox, const char *home, struct pk_tables_header **tables);
// The same with profiles that are loaded already. It picks among them anew.
int ceiling_compile_with(const struct policy *ceiling, profiles *all, const struct context *sandbox,
                         const char *home, struct pk_tables_header **tables);
struct rulebook ceiling_rules(const struct ceiling *ceiling, const struct pk_tables_header *policy);
void ceiling_free(struct ceiling *ceiling);
