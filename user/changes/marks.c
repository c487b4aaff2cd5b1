#include "changes/marks.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "base/error.h"
#include "changes/content.h"
#include "launch/script.h"

// Directories are handed over as descriptors, since a sandbox may have closed the way to one. This many stay
// well within the usual limit.
#define BATCH 256

typedef VECTOR(int) descriptors;

static void descriptors_close(descriptors *list)
{
    vector_each(descriptor, list)
        close(*descriptor);
    free(list->items);
}

// Takes the descriptor over, and returns its number as a string to free.
static char *hand_over(descriptors *handed, int descriptor)
{
    vector_push(handed, descriptor);
    fcntl(descriptor, F_SETFD, 0);
    return format_string("%d", descriptor);
}

static int run_helper(const struct script *script)
{
    AUTO_CLOSE int channel = -1;
    pid_t child = script_start(script, &(struct identity){.uid = getuid(), .gid = getgid()}, &channel);
    TRY(child);
    error_set(LAUNCH_HELPER " ended without a word");
    int status = script_hear(channel, STATUS_CANNOT_ENFORCE, &(bool){false});
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return status ? -EIO : 0;
}

static int read_batch(char *const *paths, size_t count, strings *marks)
{
    CLEANUP(descriptors_close) descriptors handed = {0};
    AUTO_SCRIPT struct script script = {0};
    for (size_t index = 0; index < count; index++) {
        int directory = content_force_open(paths[index], O_PATH | O_DIRECTORY);
        TRY(directory);
        AUTO_FREE char *number = hand_over(&handed, directory);
        script_step(&script, "read-marks", number);
    }
    int output = memfd_create("marks", MFD_CLOEXEC);
    if (output < 0)
        return fail_errno("cannot prepare " LAUNCH_HELPER);
    AUTO_FREE char *number = hand_over(&handed, output);
    script_job(&script, "write-marks", number);
    TRY(run_helper(&script));

    AUTO_BUFFER struct buffer text = {0};
    lseek(output, 0, SEEK_SET);
    TRY(descriptor_read(output, SIZE_MAX, &text));
    size_t expected = marks->count + count;
    for (size_t at = 0; at < text.length; at += strlen(text.bytes + at) + 1)
        strings_add(marks, text.bytes + at);
    return marks->count == expected ? 0 : fail(EIO, LAUNCH_HELPER "'s answer was cut short");
}

int marks_read(const strings *paths, strings *marks)
{
    for (size_t first = 0; first < paths->count; first += BATCH)
        if (read_batch(paths->items + first, MIN(BATCH, paths->count - first), marks) < 0)
            return fail(EIO, "cannot tell which directories it renamed: %s", error_message());
    return 0;
}
