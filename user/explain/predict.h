// What the kernel would say to an action by a process in a sandbox, worked out without one. The matcher
// gives the verdicts; this adds what the hooks and the kernel do around it.
#pragma once

#include <sys/stat.h>

#include "policy/plan.h"

struct predictor {
    const struct plan *plan; // Compiled, with its ceiling.
    const char *directory;   // Where relative paths start.
};

struct prediction {
    struct verdict verdict;
    cJSON *record; // The step that decided, as the log would have it. A "note" says what was assumed.
};

#define AUTO_PREDICTION CLEANUP(prediction_free)

// Each fails only if the question makes no sense.
int predict_file(const struct predictor *predictor, const char *path, bool writing,
                 struct prediction *prediction);
// `argv` is not empty. The parent is a shell in the sandbox: the launched command has rights of its own.
int predict_exec(const struct predictor *predictor, const strings *argv, struct prediction *prediction);
int predict_connect(const struct predictor *predictor, const char *target, struct prediction *prediction);
void prediction_free(struct prediction *prediction);

// Replaces the prediction.
void prediction_set(struct prediction *prediction, enum pk_op op, const char *target, struct verdict verdict);
// Where a path leads in the sandbox, whose scratch space hides the host's. Returns a string to free.
char *predictor_resolve(const struct predictor *predictor, const char *path);
// Whether the sandbox would find anything at a resolved path.
bool predictor_stat(const struct predictor *predictor, const char *path, struct stat *status);
