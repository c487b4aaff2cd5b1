// Converts the settings of Anthropic's sandbox-runtime (srt), as its version 0.0.78 defines them.
#pragma once

#include "policy/context.h"

// `settings` is from source_read, and `context` says where its relative paths and ~ lead. Each of the `notes`
// is a line about something that was not carried over, or that now means something else.
int srt_convert(const char *file, const cJSON *settings, const struct context *context, cJSON *policy,
                strings *notes);
