// Built into the sanitized programs, as neither the daemon nor a setuid program takes its caller's variables.
#include <errno.h>
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#include <string.h>

// Where conftest.py looks.
#define REPORTS "log_path=/run/sanitizer/report"

const char *__ubsan_default_options(void);

const char *__asan_default_options(void)
{
    return REPORTS;
}

const char *__ubsan_default_options(void)
{
    return REPORTS ":print_stacktrace=1";
}

// The search for leaks needs ptrace, which a sandbox refuses. Only the daemon runs long enough to suffer from
// one.
int __lsan_is_turned_off(void)
{
    return strcmp(program_invocation_short_name, "picketd") != 0;
}
