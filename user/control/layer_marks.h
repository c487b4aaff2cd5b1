// Between picket and picket-launch, about a dry run's layer that can hold renamed directories.
#pragma once

// picket-launch makes this in the layer's work directory. For as long as it is there, the layer's marks are
// overlayfs's trusted.* attributes, and its user.* ones mean nothing.
#define TRUSTED_MARKS_FLAG "trusted-marks"

// The step "write-marks" writes, for each "read-marks", one of these, the redirect if any, and a NUL.
enum {
    MARK_MERGED = 'm',
    MARK_OPAQUE = 'o',
};
