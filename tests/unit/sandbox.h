// One sandbox's policy, compiled against the test's tree, and the verdicts to expect of it.
#pragma once

#include "policy/plan.h"

#define HOME "/home/a"
#define WS "/task/ws"

extern struct plan sandbox;

// Forgets the last sandbox. The context can be changed between this and sandbox_compile.
void sandbox_begin(void);
// The texts are JSON with ' for ". `grants` may be NULL.
int sandbox_compile(const char *policy, const char *grants);
int sandbox_add_layer(enum pk_ceiling layer, const char *ceiling);
// The local layer.
int sandbox_add_ceiling(const char *ceiling);
// The first two in one, for a policy that is valid.
void given(const char *policy);
struct rulebook sandbox_rules(void);

// A verdict is written "allow" or as its class, then as much as matters of " rule quiet audit".
#define ALLOW "allow"
#define OUTSIDE "SCOPE_ESCAPE"
#define BLOCKED "BLOCKED_PATH"
#define PROTECTED "PRIVILEGE_DENIED self-protection"

#define expect_verdict(verdict, expected, subject)                                                           \
    check_verdict(__FILE__, __LINE__, verdict, expected, subject)
void check_verdict(const char *file, int line, struct verdict verdict, const char *expected,
                   const char *subject);

// A final slash makes it a directory. With no `write`, that is the same as `read`.
struct path_case {
    const char *path, *read, *write;
};

#define expect_paths(...) check_paths(__FILE__, __LINE__, (const struct path_case[]){__VA_ARGS__, {0}})
void check_paths(const char *file, int line, const struct path_case *cases);

// Runs a file of the tree. `line` is the argv, split at spaces. `lineages` goes from parent to child.
struct verdict sandbox_exec(const char *path, const char *line, __u32 flags, struct pk_task *task);
// `address` is as in a policy, with a port. `host` is the name that led to it, or NULL.
struct verdict sandbox_connect(const char *address, const char *host);
