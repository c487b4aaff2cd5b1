// What overlayfs has noted on a layer's directories, as picket-launch tells it.
#pragma once

#include "base/memory.h"

// Appends one string for each path, in the form that control/layer_marks.h gives.
int marks_read(const strings *paths, strings *marks);
