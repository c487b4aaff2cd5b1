#pragma once

// Removes a directory and all in it, whatever their modes and however deep. Follows no symlink.
int tree_remove(const char *top);
