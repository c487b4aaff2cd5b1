#include "vm/record_file.h"

#include <time.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "event/reader.h"

#define KEPT_RECORDS 100

// The names sort by time.
static void remove_oldest(const char *directory)
{
    AUTO_STRINGS strings names = {0};
    directory_list(AT_FDCWD, directory, &names);
    for (size_t index = 0; index + KEPT_RECORDS <= names.count; index++) {
        AUTO_FREE char *path = path_join(directory, names.items[index]);
        unlink(path);
    }
}

// If the user named no file, it goes in picket's cache, which no sandbox can reach.
int record_file_open(struct launch *launch, struct outcome *outcome, struct record_file *file)
{
    *file = (struct record_file){launch, outcome};
    if (launch->events_file)
        return 0;
    const char *home = launch->plan.context.home;
    if (!home)
        return fail(ENOENT, "there is no home directory to keep the record in; name a file with --events");
    AUTO_FREE char *directory = path_join(home, CACHE_DIRECTORY_IN_HOME "/vm");
    directory_make(directory, 0700);
    remove_oldest(directory);
    char now[32];
    strftime(now, sizeof now, "%Y%m%dT%H%M%SZ", gmtime(&(time_t){time(NULL)}));
    AUTO_FREE char *path = format_string("%s/%s-%d.jsonl", directory, now, getpid());
    launch->events = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (launch->events < 0)
        return fail_errno("name a file with --events, as the record cannot be kept in %s", directory);
    file->own_path = TAKE(path);
    launch->events_file = file->own_path;
    return 0;
}

// The parser lets through what no daemon writes, and a terminal would obey.
static bool is_plain_text(const char *line)
{
    for (size_t left = strlen(line), length; left; line += length, left -= length)
        if (!(length = text_character_length(line, left)) || (unsigned char)*line < ' ')
            return false;
    return true;
}

static void take_record(const cJSON *record, const char *line, void *context)
{
    struct record_file *file = context;
    if (!is_plain_text(line)) {
        file->has_gaps = true;
        return;
    }
    buffer_format(&file->unwritten, "%s\n", line);
    outcome_note(file->outcome, record);
    if (!file->sandbox && record_is(record, "sandbox", "start"))
        file->sandbox = must(strndup(json_string(record, "sandbox", ""), 64));
}

void record_file_read(struct record_file *file, int source)
{
    char chunk[65536];
    struct log_visitor visitor = {take_record, file};
    for (ssize_t length; (length = read(source, chunk, sizeof chunk)) > 0;) {
        if (log_visit_chunk(&file->unread, chunk, (size_t)length, &visitor) < 0) {
            buffer_truncate(&file->unread, 0);
            file->has_gaps = true;
        }
    }
    file->has_gaps |= visitor.skipped > 0;
    int *events = &file->launch->events;
    if (*events >= 0 && descriptor_write(*events, file->unwritten.bytes, file->unwritten.length) < 0) {
        // Not said now, as the command may have the terminal.
        file->write_error = copy_string(error_message());
        close_descriptor(events);
    }
    buffer_truncate(&file->unwritten, 0);
}

void record_file_print_summary(struct record_file *file)
{
    struct outcome *outcome = file->outcome;
    outcome->is_recorded &=
        outcome->has_ended && !file->has_gaps && !file->unread.length && file->launch->events >= 0;
    if (!file->launch->is_quiet)
        outcome_print_summary(outcome, file->launch, file->sandbox ? file->sandbox : "");
    if (file->write_error)
        say("%s: %s; the rest of the record is lost", file->launch->events_file, file->write_error);
    if (!outcome->is_recorded)
        say("the record in %s is incomplete", file->launch->events_file);
    else if (file->own_path)
        say("the record is in %s", file->own_path);
}

void record_file_free(struct record_file *file)
{
    if (file->own_path && !file->sandbox)
        unlink(file->own_path);
    free(file->own_path);
    free(file->write_error);
    free(file->sandbox);
    buffer_free(&file->unread);
    buffer_free(&file->unwritten);
}
