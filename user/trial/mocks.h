// The servers of one run. They run unconfined, as the user, each in a process group of its own.
#pragma once

#include "trial/trial.h"

struct mocks {
    const struct scenario *scenario;
    size_t count; // How many were started.
    pid_t pids[MAX_MOCKS];
    unsigned ports[MAX_MOCKS];
    char *logs[MAX_MOCKS];
    const char *broken_log; // After a failure, the output of the one to blame, or NULL.
};

#define AUTO_MOCKS CLEANUP(mocks_stop)

// Returns once each one listens. Their logs go in `directory`, and `state` is theirs to write.
int mocks_start(struct mocks *mocks, const struct trial *trial, uint32_t seed, const char *directory,
                const char *state);
// Fails if one has ended.
int mocks_check(struct mocks *mocks);
void mocks_stop(struct mocks *mocks);
