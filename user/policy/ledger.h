// The contents that a user's sandboxes have made under secret-looking names, so that the next run with the
// same policy can use them. It holds only hashes, and no sandbox can reach it.
#pragma once

#include "base/buffer.h"

enum ledger_proof {
    LEDGER_BY_KERNEL = 'k', // Nothing else opened the file for writing.
    LEDGER_BY_TIME = 't', // It last changed when the sandbox alone wrote it. Lifts only what a search finds.
};

struct ledger {
    const char *home; // May be NULL.
    const char *policy_hash;
};

// Returns a string to free.
char *ledger_path(const struct ledger *ledger);
// A line is this, a space, and the escaped path. Returns a string to free.
char *ledger_key(const struct ledger *ledger, const char *path, const struct buffer *content,
                 enum ledger_proof proof);
bool ledger_holds(const struct ledger *ledger, const char *path, const struct buffer *content,
                  enum ledger_proof proof);
