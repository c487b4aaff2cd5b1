// A trial's results, for people, for programs and for CI.
#pragma once

#include <stdio.h>

#include "report/junit.h"
#include "trial/trial.h"

extern const char *const run_result_names[JUNIT_RESULT_COUNT];

// report.c: what the three forms share. The first two return a string to free.
// Why a run did not pass, on one line, or NULL if it did.
char *report_cause(const struct trial_run *run);
// A command that repeats one run alone.
char *report_repeat_command(const struct trial *trial, uint32_t seed);
// How a requirement came out, in words. Returns a string to free.
char *report_requirement(const struct trial *trial, const struct requirement *requirement);
double report_power(const struct trial *trial, unsigned power);

// report_text.c
void report_print_run(FILE *stream, const struct trial *trial, size_t index);
void report_print(const struct trial *trial, bool shows_all);

// report_data.c
cJSON *report_to_json(const struct trial *trial, bool shows_all);
void report_to_junit(const struct trial *trial, struct junit *junit);
