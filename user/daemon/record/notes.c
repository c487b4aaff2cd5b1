#include "daemon/record/notes.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/locations.h"
#include "daemon/state/registry.h"
#include "event/redact.h"
#include "log/pages.h"

static const struct {
    const char *type, *op;
} names[] = {
    [NOTE_START] = {"sandbox", "start"},      [NOTE_ADOPT] = {"sandbox", "adopt"},
    [NOTE_END] = {"sandbox", "end"},          [NOTE_RELOAD] = {"sandbox", "reload"},
    [NOTE_GRANT] = {"sandbox", "grant"},      [NOTE_GRANT_END] = {"sandbox", "grant-end"},
    [NOTE_FREEZE] = {"sandbox", "freeze"},    [NOTE_KILL] = {"sandbox", "kill"},
    [NOTE_THAW] = {"sandbox", "thaw"},        [NOTE_DETACH] = {"sandbox", "detach"},
    [NOTE_EXPIRE] = {"sandbox", "expire"},    [NOTE_LIMIT] = {"sandbox", "limit"},
    [NOTE_CEILING] = {"sandbox", "ceiling"},  [NOTE_REQUEST] = {"approval", "request"},
    [NOTE_APPROVE] = {"approval", "approve"}, [NOTE_REJECT] = {"approval", "reject"},
    [NOTE_ACCEPT] = {"fleet", "accept"},      [NOTE_REFUSE] = {"fleet", "refuse"},
    [NOTE_OVERFLOW] = {"loss", "overflow"},   [NOTE_RESTART] = {"loss", "restart"},
};

_Static_assert(ARRAY_LENGTH(names) == NOTE_COUNT, "a note has no name");

static const enum entry_role roles[NOTE_COUNT] = {
    [NOTE_START] = ENTRY_OPENS_CHAIN, [NOTE_ADOPT] = ENTRY_OPENS_CHAIN, [NOTE_END] = ENTRY_ENDS_CHAIN};

const char *note_op(enum note note)
{
    return names[note].op;
}

// Takes `members` over, and returns a string to free.
static char *spell(enum note note, cJSON *members)
{
    redact_record(members);
    AUTO_FREE char *rest = record_print_members(members);
    cJSON_Delete(members);
    return format_string("\"type\":\"%s\",\"op\":\"%s\"%s%s", names[note].type, names[note].op,
                         *rest ? "," : "", rest);
}

static struct log_entry entry_of(const char *id, uid_t owner, enum note note, const char *members)
{
    return (struct log_entry){clock_to_wall(clock_since_boot()), id, owner, members, 1, .role = roles[note]};
}

void note_add(const char *id, uid_t owner, enum note note, cJSON *members)
{
    AUTO_FREE char *all = spell(note, members);
    struct log_entry entry = entry_of(id, owner, note, all);
    entry.retry_on_write_error = note != NOTE_REQUEST;
    log_writer_add(&picketd.log, entry);
    journal_tell_note(owner, note, (struct attempts){0});
}

void note_announce(const struct sandbox *sandbox, enum note note, cJSON *members)
{
    note_add(sandbox->id, sandbox->saved.owner, note, members);
    journal_flush();
}

static int commit(const struct sandbox *sandbox, enum note note, const char *members)
{
    if (journal_commit(entry_of(sandbox->id, sandbox->saved.owner, note, members), note) == 0)
        return 0;
    return fail(EIO, "the %s cannot be logged, so it is refused (" LOG_DIRECTORY ": %s). Fix: " FIX_FOR_LOG,
                note == NOTE_APPROVE ? "approval" : note_op(note), error_message());
}

int note_commit(const struct sandbox *sandbox, enum note note, cJSON *members)
{
    AUTO_FREE char *all = spell(note, members);
    journal_flush();
    return commit(sandbox, note, all);
}

// The log decides: the staged state names the line that makes it valid.
int note_commit_change(struct sandbox *sandbox, enum note note, cJSON *members)
{
    AUTO_FREE char *all = spell(note, members);
    journal_flush();
    TRY(registry_stage(sandbox, picketd.log.sequence + 1));
    int result = commit(sandbox, note, all);
    registry_resolve_staged(sandbox->id, result == 0);
    return result;
}

void notes_visit_since(const char *id, uint64_t after, struct log_visitor visitor)
{
    AUTO_BUFFER struct buffer lines = {0};
    while (log_read_page(&picketd.log, &after, &(struct log_filter){.sandbox = id}, &lines) > 0)
        continue;
    log_visit_lines(lines.bytes, lines.length, &visitor);
}

static void strike_off(const cJSON *record, const char *line, void *awaited)
{
    if ((uint64_t)json_count(record, "seq", 0) == *(uint64_t *)awaited)
        *(uint64_t *)awaited = 0;
}

void note_resolve_change(const char *id)
{
    uint64_t sequence = registry_staged_sequence(id), awaited = sequence;
    if (sequence)
        notes_visit_since(id, sequence - 1, (struct log_visitor){strike_off, &awaited});
    registry_resolve_staged(id, sequence && !awaited);
}

void note_loss(const char *id, uid_t owner, enum note cause, struct attempts lost, bool is_last_chance)
{
    if (!lost.denials && !lost.allowed)
        return;
    AUTO_FREE char *members =
        format_string("\"type\":\"loss\",\"op\":\"%s\",\"allowed\":%" PRIu64, note_op(cause), lost.allowed);
    struct log_entry entry = entry_of(id, owner, cause, members);
    entry.count = lost.denials;
    entry.retry_on_write_error = is_last_chance;
    log_writer_add(&picketd.log, entry);
    journal_tell_note(owner, cause, lost);
}
