#include "cli/recordings.h"

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "control/records.h"

struct selection {
    struct log_visitor *visitor;
    const char *sandbox; // An id or a name, or NULL for all.
    strings ids;         // Of the sandboxes that have that name.
    size_t seen, chosen;
};

static void select_record(const cJSON *record, const char *line, void *context)
{
    struct selection *selection = context;
    const char *id = json_string(record, "sandbox", ""), *wanted = selection->sandbox;
    selection->seen++;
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
    if (pread(file, start, 2, 0) == 2 && text_equal(start, "\x1f\x8b"))
        return "it is compressed; pipe it in through zcat";
    if (text_equal(start, "\xff\xfe") || text_equal(start, "\xfe\xff"))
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
    if (log_visit_file(file, &visitor) < 0)
        return fail(EIO, "%s: %s", name, error_message());
    if (visitor.skipped && selection->seen == seen_before)
        return fail(EINVAL, "%s holds no picket record: %s", name, guess_format(file));
    if (visitor.skipped)
        say("%s: skipped %zu %s", name, visitor.skipped,
            visitor.skipped == 1 ? "line that is not a record" : "lines that are not records");
    selection->visitor->skipped += visitor.skipped;
    return 0;
}

static int visit_host_log(const char *sandbox, struct log_visitor *visitor)
{
    AUTO_PLACE struct log_place place = {0};
    TRY(records_find(sandbox, &place));
    TRY(records_visit(&place, true, visitor));
    if (visitor->skipped)
        say("skipped %zu lines of the host's log that are not records", visitor->skipped);
    return 0;
}

static void selection_free(struct selection *selection)
{
    strings_free(&selection->ids);
}

int recordings_visit(const struct invocation *invocation, struct log_visitor *visitor)
{
    const char *sandbox = flag_value(invocation, "sandbox");
    if (!invocation->operands.count)
        return visit_host_log(sandbox, visitor);
    CLEANUP(selection_free) struct selection selection = {visitor, sandbox};
    vector_each(path, &invocation->operands)
        TRY(visit_file(*path, &selection));
    if (sandbox && !selection.chosen)
        return fail(ENOENT, "there is no record of a sandbox \"%.100s\"", sandbox);
    return 0;
}
