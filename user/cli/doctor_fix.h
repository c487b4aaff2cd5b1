// `doctor --fix`.
#pragma once

#include <stdbool.h>

// Returns the exit status, or a negative errno.
int doctor_fix(bool is_confirmed);
