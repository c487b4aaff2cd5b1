// The last of what the guest's kernel and QEMU printed, which is shown only if they fail.
#pragma once

#include "base/buffer.h"

// Takes in a little of what the descriptor, which does not block, has now.
void console_read(int console, struct buffer *text);
void console_show(struct buffer *text);
