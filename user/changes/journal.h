// What an apply keeps beside the layers, so that it can be finished or undone from any point: a backup of
// each file that it replaces or removes, and a note on each change. The name of the directory that holds
// them is the phase, because a rename is atomic and seldom needs disk space.
#pragma once

#include "changes/changes.h"

enum apply_phase {
    APPLY_NOT_BEGUN,
    APPLY_BACKING_UP, // No file of the host's has changed yet.
    APPLY_WRITING,    // The backups are on disk.
    APPLY_COMMITTED,  // So is every new file. All that is left is to remove directories and set their modes.
    APPLY_UNDOING,
    APPLY_PHASE_COUNT,
};

// Each field is written before the step that it describes. If a power cut loses a note, the file looks like
// somebody else's edit and is left alone.
struct change_note {
    uint64_t old_stamp;   // Replaces the change's, which making the backup invalidated.
    uint64_t new_stamp;   // Of what this apply put there, or 0.
    uint32_t parent_mode; // To go back to, while the directory is opened to its owner. Otherwise 0.
    uint8_t is_rewritten; // In place, so it may hold any prefix of its old or its new content.
    uint8_t is_recreated; // Under its own name, so it may hold such a prefix, or be missing.
    uint16_t is_moved;    // It can be neither linked nor read, so it becomes its own backup.
};

struct journal {
    struct dry_run *dry_run;
    const changes *list;
    enum apply_phase phase;
    struct change_note *notes; // One for each change.
    int directory, file;       // Valid once `notes` is set, and -1 until an apply has begun.
    // What a file is called until it is put in place. Always the same, so that it can be found after a kill.
    char *staged;
};

#define AUTO_JOURNAL CLEANUP(journal_close)

// journal.c
enum apply_phase journal_phase(const char *dry_run_directory);
// Whether the host may have some of the changes.
bool journal_has_applied_any(const char *dry_run_directory, const cJSON *record);
// Release 0.1.0 marked the record instead, and took no backups.
bool journal_lacks_backups(const cJSON *record);
int journal_open(struct dry_run *dry_run, const changes *list, struct journal *journal);
// Returns once the new phase is on disk.
int journal_enter(struct journal *journal, enum apply_phase phase);
struct change_note *journal_note(const struct journal *journal, const struct change *change);
int journal_save_note(const struct journal *journal, const struct change *change);
// Of the directory. Returns a string to free.
char *journal_path(const struct journal *journal);
// Once nothing is left to finish or roll back. The directory takes another name, and is emptied.
int journal_retire(const char *dry_run_directory, const char *retired);
void journal_close(struct journal *journal);

// backup.c
// Within journal->directory. Returns a string to free.
char *backup_name(const struct journal *journal, const struct change *change);
// A hard link where that can be made, and otherwise a copy.
int backup_make(const struct journal *journal, const struct change *change);
// Makes it a copy, so that the host's file can be written.
int backup_detach(const struct journal *journal, const struct change *change);
// Whether it is the host's file itself, under another name.
bool backup_is_link_to(const struct journal *journal, const struct change *change, const struct stat *now);
// For content.h's functions, or a negative errno.
int backup_open(const struct journal *journal, const struct change *change);
