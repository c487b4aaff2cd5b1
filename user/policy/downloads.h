// Which of the user's downloaded packages a repository depends on. The others may be private to other
// projects. A sandbox can write the files that say so, but gains nothing by it: see vouched.h.
#pragma once

#include "policy/compiler.h"
#include "policy/vouched.h"

// For each tool. What lies past a limit stays unreadable.
#define MAX_DOWNLOADS 10000
#define MAX_PROJECT_FILE_BYTES (16 << 20)
#define MAX_PACKAGE_NAME_BYTES 200

// One entry of a profile's "downloads". All paths are resolved.
struct downloads {
    const struct context *context;
    const struct policy *profile;
    const struct entry *entry;
    struct vouched *vouched;
    bool reads_only_vouched;
    strings directories; // Where the tool keeps them.
    strings files;       // The repository's lock files or build files.
    strings unvouched;   // Those of them that a sandbox may have changed.
    strings found;
    bool is_cut; // A limit was met, so the repository may need more.
};

typedef VECTOR(struct downloads) downloads_list;

bool downloads_tool_exists(const char *name);
// Allows what the repository needs of the picked profiles' tools, and lists it in the compiler's output.
void downloads_compile(struct compiler *compiler);

// For the tools' own searches.
// A sandbox writes the repository's files, so no name from one may be a wildcard or lead upwards.
bool downloads_name_is_plain(const char *name, size_t length);
bool downloads_profile_allows(const struct downloads *downloads, const char *path);
bool downloads_read(struct downloads *downloads, const char *file, struct buffer *text);
void downloads_list_directory(const struct downloads *downloads, const char *directory, strings *names);
// Adds it to `found`, if it is there and no symlink leads to it.
void downloads_add(struct downloads *downloads, const char *directory, const char *relative);

// downloads_locked.c
void downloads_find_go(struct downloads *downloads);
void downloads_find_cargo(struct downloads *downloads);
void downloads_find_yarn(struct downloads *downloads);
void downloads_find_poetry(struct downloads *downloads);

// downloads_jvm.c. Gradle takes from Maven's repository too, so both are searched at once. Either may be
// NULL.
void downloads_find_jvm(struct downloads *maven, struct downloads *gradle);
