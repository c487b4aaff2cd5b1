#include "changes/journal.h"

#include <stdio.h>

#include "base/error.h"

#define NOTES_FILE "notes"

static const char *const phase_names[APPLY_PHASE_COUNT] = {
    [APPLY_BACKING_UP] = "backing-up",
    [APPLY_WRITING] = "landing",
    [APPLY_COMMITTED] = "committed",
    [APPLY_UNDOING] = "undoing",
};

enum apply_phase journal_phase(const char *dry_run_directory)
{
    for (enum apply_phase phase = APPLY_BACKING_UP; phase < APPLY_PHASE_COUNT; phase++) {
        AUTO_FREE char *path = path_join(dry_run_directory, phase_names[phase]);
        if (access(path, F_OK) == 0)
            return phase;
    }
    return APPLY_NOT_BEGUN;
}

bool journal_lacks_backups(const cJSON *record)
{
    return json_is_true(record, "applying");
}

bool journal_has_applied_any(const char *dry_run_directory, const cJSON *record)
{
    return journal_phase(dry_run_directory) >= APPLY_WRITING || journal_lacks_backups(record);
}

char *journal_path(const struct journal *journal)
{
    return path_join(journal->dry_run->directory, phase_names[journal->phase]);
}

static int open_files(struct journal *journal, int flags)
{
    AUTO_FREE char *path = journal_path(journal);
    close_descriptor(&journal->directory);
    close_descriptor(&journal->file);
    if ((journal->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        (journal->file = openat(journal->directory, NOTES_FILE, O_RDWR | O_CLOEXEC | flags, 0600)) < 0)
        return fail_errno("cannot open %s/" NOTES_FILE, path);
    return 0;
}

int journal_open(struct dry_run *dry_run, const changes *list, struct journal *journal)
{
    size_t bytes = list->count * sizeof *journal->notes;
    *journal = (struct journal){dry_run, list, journal_phase(dry_run->directory), allocate(bytes), -1, -1};
    journal->staged = format_string(".picket-apply-%s", dry_run_id(dry_run));
    if (journal->phase == APPLY_NOT_BEGUN)
        return 0;
    int opened = open_files(journal, 0);
    if (opened < 0)
        return opened == -ENOENT && journal->phase == APPLY_BACKING_UP ? 0 : opened;
    AUTO_BUFFER struct buffer saved = {0};
    TRY(descriptor_read(journal->file, bytes, &saved));
    memcpy(journal->notes, buffer_text(&saved), saved.length);
    return 0;
}

// Every note gets its room now, so that a disk that fills up later does not stop an undo.
static int begin(struct journal *journal)
{
    journal->phase = APPLY_BACKING_UP;
    AUTO_FREE char *path = journal_path(journal);
    TRY(directory_make(path, 0700));
    TRY(open_files(journal, O_CREAT));
    int result =
        descriptor_write(journal->file, journal->notes, journal->list->count * sizeof *journal->notes);
    return result < 0 ? fail(-result, "%s/" NOTES_FILE ": %s", path, error_message()) : 0;
}

int journal_enter(struct journal *journal, enum apply_phase phase)
{
    if (phase == APPLY_BACKING_UP)
        return begin(journal);
    int directory = journal->dry_run->lock;
    if (renameat(directory, phase_names[journal->phase], directory, phase_names[phase]) < 0)
        return fail_errno("cannot write in %s", journal->dry_run->directory);
    journal->phase = phase;
    return fsync(directory) < 0 ? fail_errno("cannot write %s to disk", journal->dry_run->directory) : 0;
}

struct change_note *journal_note(const struct journal *journal, const struct change *change)
{
    return &journal->notes[change - journal->list->items];
}

int journal_save_note(const struct journal *journal, const struct change *change)
{
    const struct change_note *note = journal_note(journal, change);
    errno = ENOSPC;
    if (pwrite(journal->file, note, sizeof *note, (note - journal->notes) * (off_t)sizeof *note) !=
        sizeof *note)
        return fail_errno("cannot write in %s", journal->dry_run->directory);
    return 0;
}

int journal_retire(const char *dry_run_directory, const char *retired)
{
    enum apply_phase phase = journal_phase(dry_run_directory);
    if (phase == APPLY_NOT_BEGUN)
        return 0;
    AUTO_FREE char *path = path_join(dry_run_directory, phase_names[phase]);
    if (rename(path, retired) < 0)
        return fail_errno("cannot write in %s", dry_run_directory);
    AUTO_STRINGS strings names = {0};
    AUTO_CLOSE int directory = open(retired, O_PATH | O_DIRECTORY | O_CLOEXEC);
    directory_list(directory, ".", &names);
    vector_each(name, &names)
        unlinkat(directory, *name, 0);
    return 0;
}

void journal_close(struct journal *journal)
{
    if (!journal->notes)
        return;
    close_descriptor(&journal->directory);
    close_descriptor(&journal->file);
    free(TAKE(journal->notes));
    free(journal->staged);
}
