#include "cli/recordings.h"

#include "base/error.h"
#include "base/files.h"
#include "base/progress.h"
#include "base/text.h"
#include "cli/flags.h"
#include "control/records.h"
#include "event/vocabulary.h"

struct selection {
    struct log_visitor *visitor;
    const char *sandbox; // An id or a name, or NULL for all.
    strings ids;         // Of the sandboxes that have that name, as ID@HOST.
    bool (*pause)(enum feed_state state, void *context);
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

static bool is_chosen(struct selection *selection, const cJSON *record)
{
    const char *wanted = selection->sandbox, *id = json_string(record, "sandbox", "");
    int id_length = (int)strcspn(id, "@");
    if (strncmp(id, wanted, (size_t)id_length) == 0 && !wanted[id_length])
        return true;
    bool is_named =
        record_is(record, "sandbox", "start") && text_equal(json_string(record, "name", ""), wanted);
    if (!is_named && !selection->ids.count && !strchr(wanted, '@'))
        return false;
    AUTO_FREE char *whole = format_string("%.*s@%s", id_length, id, json_string(record, "host", ""));
    if (is_named)
        strings_add_unique(&selection->ids, whole);
    return text_equal(whole, wanted) || strings_contain(&selection->ids, whole);
}

static void select_record(const cJSON *record, const char *line, void *context)
{
    struct selection *selection = context;
    selection->seen++;
    if (!selection->pause && progress_is_due())
        show_progress(selection);
    if (selection->sandbox && !is_chosen(selection, record))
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

static int check_found(const struct selection *selection)
{
    if (selection->sandbox && !selection->chosen)
        return fail(ENOENT, "there is no record of a sandbox \"%.100s\"", selection->sandbox);
    return 0;
}

int recordings_visit_files(char *const *paths, size_t count, const char *sandbox, struct log_visitor *visitor)
{
    struct selection selection = {visitor, sandbox};
    for (size_t index = 0; index < count; index++)
        TRY(visit_file(paths[index], &selection));
    return check_found(&selection);
}

static bool pause_selection(enum feed_state state, void *context)
{
    struct selection *selection = context;
    bool is_hopeless = state == FEED_CURRENT && selection->sandbox && !selection->chosen;
    return !is_hopeless && (!selection->pause || selection->pause(state, selection->visitor->context));
}

int recordings_visit_fleet(const struct invocation *invocation, const char *sandbox,
                           struct feed_options options, struct log_visitor *visitor)
{
    struct selection selection = {visitor, sandbox, .pause = options.pause, .source = "the fleet",
                                  .file = -1};
    struct log_visitor selecting = {select_record, &selection};
    options.pause = pause_selection;
    int result = fleet_feed_visit(invocation, &options, &selecting);
    progress_clear();
    TRY(result);
    visitor->skipped += selecting.skipped;
    return check_found(&selection);
}

int recordings_check_source(const struct invocation *invocation)
{
    if (has_flag(invocation, "fleet") && invocation->operands.count)
        return fail(EINVAL,
                    "give files or --fleet, not both; `picket events --fleet` saves the fleet's as one");
    return 0;
}

static int add_class(const char *name, struct filter *filter)
{
    AUTO_BUFFER struct buffer known = {0};
    for (unsigned each = PK_ALLOWED + 1; each < PK_CLASS_COUNT; each++) {
        if (strcasecmp(name, class_name(each)) == 0) {
            strings_add_unique(&filter->classes, class_name(each));
            return 0;
        }
        buffer_format(&known, "%s%s", known.length ? ", " : "", class_name(each));
    }
    return fail(EINVAL, "there is no class \"%.50s\"; there are %s", name, buffer_text(&known));
}

int recordings_parse_filter(const struct invocation *invocation, struct filter *filter)
{
    TRY(recordings_check_source(invocation));
    TRY(flag_time(invocation, "since", &filter->since_us));
    TRY(flag_time(invocation, "until", &filter->until_us));
    if (filter->until_us && filter->until_us <= filter->since_us)
        return fail(EINVAL, "--until must be later than --since");
    each_given(given, invocation, "class")
        TRY(add_class(given->value, filter));
    filter->host = flag_value(invocation, "host");
    filter->program = flag_value(invocation, "program");
    const char *pid = flag_value(invocation, "pid");
    char *end;
    if (pid && ((filter->pid = strtoll(pid, &end, 10)) <= 0 || *end))
        return fail(EINVAL, "--pid takes a process id, not \"%.50s\"", pid);
    return 0;
}

int recordings_visit(const struct invocation *invocation, struct log_visitor *visitor)
{
    const char *sandbox = flag_value(invocation, "sandbox");
    if (has_flag(invocation, "fleet")) {
        struct feed_options options = {0};
        // These need what came before: a sandbox's start, and who started whom.
        if (!sandbox && !has_flag(invocation, "pid") && !has_flag(invocation, "policy") &&
            !has_flag(invocation, "recorded-policy"))
            TRY(flag_time(invocation, "since", &options.since_us));
        return recordings_visit_fleet(invocation, sandbox, options, visitor);
    }
    if (!invocation->operands.count)
        return visit_host_log(sandbox, visitor);
    return recordings_visit_files(invocation->operands.items, invocation->operands.count, sandbox, visitor);
}
