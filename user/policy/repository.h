// The repository that a workspace is only a part of: a monorepo, or a superproject.
#pragma once

#include "policy/context.h"
#include "policy/policy.h"

// Fills in context->repositories.
void repository_find(struct context *context);
// The top of the nearest work tree, which may be the workspace.
const char *repository_checkout(const struct context *context);
// The top of the outermost.
const char *repository_top(const struct context *context);
// As bpf/secrets.h would find for a resolved path, if the sandbox has made no file yet.
bool repository_knows_content(const struct context *context, const struct policy *policy, const char *path,
                              bool writing);
