// Tells an agent's model that it is confined, through the hooks or instructions that its profile's "briefing"
// describes. None of the user's files is changed.
#pragma once

#include "launch/launch.h"

// The standing instructions. `program` is picket's path. Returns a string to free.
char *briefing_instructions(const char *program);
// Once the profiles' other variables are set, and after settings_prepare.
void briefing_prepare(struct launch *launch);
// For the job, once scratch space is mounted.
void briefing_plan_files(const struct launch *launch, struct script *script);
// Appends the arguments for the launched command.
void briefing_list_arguments(struct launch *launch, strings *arguments);
// Whether this is the directory in scratch space that holds the files.
bool briefing_is_at(const struct launch *launch, const char *path);
