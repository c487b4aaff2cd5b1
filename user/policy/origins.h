// Which file each entry of a merged policy is from. It is kept in the document, as a file's allow entries
// reopen only its own blocks, and so a reload, a replay and a virtual machine have to know it too.
//
// The member lists the files that were extended. Each has its "file", a short "name", and under "at" the
// first index and the count of its entries for each key. All else is the outermost file's.
#pragma once

#include "policy/keys.h"

#define ORIGINS_KEY "$origins"

// Sets the member and returns it. `bases` are followed by the outermost file.
cJSON *origins_begin(cJSON *document, const struct policy *bases, size_t count);
// `origin` is NULL for the outermost file.
void origins_note(cJSON *origin, const struct key *key, int first, int count);
// Gives the entries of a policy that has just been read their files, and rule names such as
// "commands.denylist[0] in base.json".
void origins_apply(struct policy *policy);
// The file that a single setting is from.
const char *origins_file_of(const struct policy *policy, const struct key *key);
// Undoes the merge: leaves the outermost file's entries, and an "extends" for the rest.
void origins_separate(cJSON *document);
