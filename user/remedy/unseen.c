#include "remedy/unseen.h"

#include "base/terminal.h"
#include "base/text.h"
#include "event/action.h"
#include "event/reader.h"
#include "remedy/hint.h"

// clang-format off
static const char *const noise[] = {
    // Other processes, and the services that the C library asks before it reads the files.
    "/proc/*", "unix:/run/nscd/*", "unix:/run/systemd/*", "unix:/var/lib/sss/*", "unix:/run/avahi-daemon/*",
    // The kernel asks whether root has these, and goes on either way.
    "CAP_*",
    // What is saved only for the next time.
    "*/__pycache__", "*/__pycache__/*", "*_history", "*_history?*", "*/.cache/dconf*", "*/.config/go",
    "*/.config/go/telemetry*", "*/.local/share/applications*",
    // The variables that these would set are inherited.
    "*/.profile", "*/.bashrc", "*/.bash_profile", "*/.bash_log*", "*/.zshenv", "*/.zprofile", "*/.zshrc", "*/.zlogin",
    NULL,
};
// clang-format on

bool unseen_is_noise(const cJSON *record)
{
    bool is_listing = record_is(record, "file", "read") && record_has(record, "fileType", "directory");
    return is_listing || text_matches_any(json_string(record, "target", ""), noise, 0);
}

// Returns a string to free.
static char *join_names(const strings *names, size_t most)
{
    struct buffer text = {0};
    for (size_t index = 0; index < names->count && index < most; index++)
        buffer_format(&text, "%s%.200s", index ? ", " : "", names->items[index]);
    if (names->count > most)
        buffer_format(&text, " and %zu more", names->count - most);
    return buffer_take(&text);
}

void unseen_print_refusals(FILE *stream, const struct denials *denials, const char *sandbox, size_t most)
{
    if (!denials->quiet_subjects.count)
        return;
    AUTO_FREE char *subjects = join_names(&denials->quiet_subjects, most);
    if (sandbox)
        print_line(stream, "picket: quietly refused: %s; `picket why %s --quiet` says more", subjects,
                   sandbox);
    else
        print_line(stream, "picket: quietly refused: %s", subjects);
}

static void print_variables(FILE *stream, const char *fate, const strings *variables,
                            const struct surroundings *where, const char *sandbox, size_t most)
{
    if (!variables->count)
        return;
    AUTO_FREE char *names = join_names(variables, most);
    AUTO_FREE char *hint = hint_for(where, sandbox, false, &grant_kinds[GRANT_PASS_ENV], variables->items[0]);
    print_line(stream, "picket: %s: %s; to hand %s over: %s", fate, names,
               variables->count > 1 ? "one" : "it", hint);
}

void unseen_print_variables(FILE *stream, const struct stripped *stripped, const struct surroundings *where,
                            const char *sandbox, size_t most)
{
    print_variables(stream, "removed from the environment", &stripped->removed, where, sandbox, most);
    print_variables(stream, "passed on without a password", &stripped->edited, where, sandbox, most);
}
