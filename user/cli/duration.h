#pragma once

// Reads a flag's value such as "90s", "1.5h" or "1h30m".
int duration_parse(const char *flag, const char *text, long long *milliseconds);
