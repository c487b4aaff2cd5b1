// `picket --undo-checkout`, which takes the place of a git that was refused a file halfway through a
// checkout.
#pragma once

// Puts back what this process had changed as git, and returns the status to exit with.
int checkout_undo(const char *lock, const char *refused);
// The work of that, from the top of the work tree. Fails if any of git's changes may remain.
int checkout_put_back(const char *lock, const char *refused);
