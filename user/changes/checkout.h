// `picket --undo-checkout`, which takes the place of a git that was refused a file halfway through a
// checkout.
#pragma once

// Puts back what this process had changed as git, and returns the status to exit with.
int checkout_undo(const char *lock, const char *refused);
