// Converts the settings of Anthropic's sandbox-runtime (srt), as its version 0.0.78 defines them.
#pragma once

#include "suggest/importer.h"

// `settings` is from source_read.
int srt_convert(struct importer *importer, const cJSON *settings);
// For the "sandbox" in Claude Code's settings, which has the same fields. `relative` is the path entry at
// which its relative paths start.
int srt_convert_section(struct importer *importer, const cJSON *section, const char *relative);
