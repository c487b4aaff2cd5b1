#include "cli/recordings.h"

#include "base/error.h"
#include "base/files.h"
#include "base/progress.h"
#include "base/text.h"
#include "control/records.h"

struct selection {
    struct log_visitor *visitor;
    const char *sandbox; // An id or a name, or NULL for all.
    strings ids;         // Of the sandboxes that have that name.
    size_t seen, chosen;
    const char *source; // What is being read, and
    int file;           // its descriptor, or -1.
};

static void show_progress(const struct selection *selection)
{
    struct stat status;
    if (fstat(selection->file, &status) == 0 && S_ISREG(status.st_mode) && status.st_size)
        progress_show("picket: %zu records, %lld%% of %s", selection->seen,
                      (long long)(100 * lseek(selection->file, 0, SEEK_CUR) / status.st_size),
                      selection->source);
    else
        progress_show("picket: %zu records of %s", selection->seen, selection->source);
}

static void select_record(const cJSON *record, const char *line, void *context)
{
    struct selection *selection = context;
    const char *wanted = selection->sandbox, *id = wanted ? json_string(record, "sandbox", "") : NULL;
    selection->seen++;
    if (progress_is_due())
        show_progress(selection);
    if (wanted && record_is(record, "sandbox", "start") &&
        text_equal(json_string(record, "name", ""), wanted))
        strings_add_unique(&selection->ids, id);
    if (wanted && !text_equal(id, wanted) && !strings_contain(&selection->ids, id))
        return;
    selection->chosen++;
    selection->visitor->visit(record, line, selection->visitor->context);
}

static const char *guess_format(int file)
{
    char start[3] = {0};
    if (pread(file, start, 2, 0) == 2 && (text_equal(start, "\xff\xfe") || text_equal(start, "\xfe\xff")))
        return "it is UTF-16; convert it with `iconv -f UTF-16 -t UTF-8`";
    return "a log has one JSON object a line, as `picket run --events` writes it";
}

static int visit_file(const char *path, struct selection *selection)
{
    bool is_input = text_equal(path, "-");
    const char *name = is_input ? "standard input" : path;
    AUTO_CLOSE int file = is_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (file < 0)
        return fail_errno("cannot read %s", name);
    size_t seen_before = selection->seen;
    struct log_visitor visitor = {select_record, selection};
    selection->source = name;
    selection->file = file;
    int result = log_visit_file(file, &visitor);
    progress_clear();
    if (result < 0)
        return fail(EIO, "%s: %s", name, error_message());
    if (visitor.is_cut)
        say("%s: the compressed data is cut short, so its last records are missing", name);
    if (visitor.skipped && selection->seen == seen_before)
        return fail(EINVAL, "%s holds no picket record: %s", name, guess_format(file));
    if (visitor.skipped)
        say("%s: skipped %zu %s", name, visitor.skipped,
            visitor.skipped == 1 ? "line that is not a record" : "lines that are not records");
    selection->visitor->skipped += visitor.skipped;
    selection->visitor->is_cut |= visitor.is_cut;
    return 0;
}

static int visit_host_log(const char *sandbox, struct log_visitor *visitor)
{
    AUTO_PLACE struct log_place place = {0};
    TRY(records_find(sandbox, &place));
    struct selection all = {.visitor = visitor, .source = "the host's log", .file = -1};
    struct log_visitor counting = {select_record, &all};
    int result = records_visit(&place, true, &counting);
    progress_clear();
    TRY(result);
    visitor->skipped += counting.skipped;
    if (visitor->skipped)
        say("skipped %zu lines of the host's log that are not records", visitor->skipped);
    return 0;
}

static void selection_free(struct selection *selection)
{
    strings_free(&selection->ids);
}

int recordings_visit_files(char *const *paths, size_t count, const char *sandbox, struct log_visitor *visitor)
{
    CLEANUP(selection_free) struct selection selection = {visitor, sandbox};
    for (size_t index = 0; index < count; index++)
        TRY(visit_file(paths[index], &selection));
    if (sandbox && !selection.chosen)
        return fail(ENOENT, "there is no record of a sandbox \"%.100s\"", sandbox);
    return 0;
}

int recordings_visit(const struct invocation *invocation, struct log_visitor *visitor)
{
    const char *sandbox = flag_value(invocation, "sandbox");
    if (!invocation->operands.count)
        return visit_host_log(sandbox, visitor);
    return recordings_visit_files(invocation->operands.items, invocation->operands.count, sandbox, visitor);
}
