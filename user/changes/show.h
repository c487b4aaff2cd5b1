// A change set, for people.
#pragma once

#include "changes/changes.h"

// show.c. As in "3 added, 1 removed". Returns a string to free.
char *changes_format_counts(const cJSON *record);
// Relative to the workspace, if it is in it.
const char *dry_run_short_path(const struct dry_run *dry_run, const char *path);
void change_print(FILE *stream, const struct dry_run *dry_run, const struct change *change);
void dry_run_print_approvals(FILE *stream, const struct dry_run *dry_run, size_t most);
// Indented, and no more than a hundred.
void changes_print_lines(FILE *stream, const strings *lines);
// What names it in a command. Returns a string to free.
char *dry_run_handle(const struct identity *user, const char *id);
// What `run` says at the end. Discards a dry run that changed nothing.
void dry_run_print_summary(const struct identity *user, struct dry_run *dry_run);

// diff.c. A unified diff, which cannot steer a terminal. A dry run's is against the host's file as it is now.
int change_print_diff(FILE *stream, const struct identity *user, const struct dry_run *dry_run,
                      const struct change *change);
