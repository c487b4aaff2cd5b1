// What libbpf and the verifier say while the programs load.
#include <bpf/libbpf.h>
#include <stdio.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "kernel/kernel.h"

// libbpf prints "prog 'NAME': " and these around the verifier's log.
#define LOG_BEGINS "': -- BEGIN PROG LOAD LOG --\n"
#define LOG_ENDS "-- END PROG LOAD LOG --"
// The verifier's own last line, which only counts its work.
#define STATISTICS "processed "
// Newer verifiers follow the reason with a page of explanation, which starts so.
#define EXPLANATION "Verification failed: "

static struct buffer warnings;

static int keep_warning(enum libbpf_print_level level, const char *format, va_list arguments)
{
    AUTO_FREE char *text = NULL;
    if (level == LIBBPF_WARN && vasprintf(&text, format, arguments) >= 0)
        buffer_add_string(&warnings, text);
    return 0;
}

void load_log_start(void)
{
    libbpf_set_print(keep_warning);
}

static const char *last_reason(char *log)
{
    const char *reason = "no reason given";
    for (const char *line; (line = strsep(&log, "\n"));) {
        if (text_equal(line, LOG_ENDS) || text_starts_with(line, EXPLANATION))
            break;
        if (*line && !text_starts_with(line, STATISTICS))
            reason = line;
    }
    return reason;
}

// Returns a string to free.
static char *describe_failure(void)
{
    AUTO_FREE char *text = copy_string(buffer_text(&warnings));
    char *begins = strstr(text, LOG_BEGINS);
    // With no word from the verifier, libbpf's first warning names what failed.
    if (!begins)
        return format_string("the programs did not load (%.*s)", (int)strcspn(text, "\n"), text);
    *begins = '\0';
    const char *quote = strrchr(text, '\'');
    return format_string("the kernel's verifier refused the program %s (%s)", quote ? quote + 1 : "?",
                         last_reason(begins + strlen(LOG_BEGINS)));
}

int load_log_blame(void)
{
    AUTO_FREE char *failure = describe_failure();
    if (directory_make(STATE_DIRECTORY, 0700) < 0 || file_replace(LOAD_LOG, buffer_text(&warnings), 0600) < 0)
        return fail(EIO, "%s, and the whole log was not kept: %s", failure, error_message());
    return fail(EIO,
                "%s. Fix: boot without lockdown=confidentiality, and with no other pins under " PIN_DIRECTORY
                "; if that is so already, report it with the whole log, " LOAD_LOG,
                failure);
}
