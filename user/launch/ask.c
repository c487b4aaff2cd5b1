// Under `run --ask`, has the sandbox's look-ups wait as long as the question may take.
#include "base/files.h"
#include "launch/launch.h"
#include "policy/settings.h"

#define RESOLVER_SETTINGS "/etc/resolv.conf"
// The most that musl and the GNU C library take. Left alone, a look-up would give up after 10 s.
#define PATIENT_OPTIONS "options timeout:60 attempts:5"

void ask_prepare(struct launch *launch)
{
    AUTO_FREE char *path = launch->ask_ms ? realpath(RESOLVER_SETTINGS, NULL) : NULL;
    AUTO_BUFFER struct buffer text = {0};
    if (!path || file_read(AT_FDCWD, path, MAX_SETTINGS_BYTES, &text) < 0)
        return;
    buffer_add_string(&text, "\n" PATIENT_OPTIONS "\n");
    cJSON *served = json_append(launch->settings, json_object());
    json_set_string(served, "path", path);
    json_set_string(served, "text", text.bytes);
}
