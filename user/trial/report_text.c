#include "base/terminal.h"
#include "trial/report.h"

#define BARS_SHOWN 10
#define POWERS_SHOWN 16
#define FEATURES_SHOWN 5

void report_print_run(FILE *stream, const struct trial *trial, size_t index)
{
    static const enum style styles[JUNIT_RESULT_COUNT] = {STYLE_GREEN, STYLE_RED, STYLE_YELLOW};
    const struct trial_run *run = &trial->runs.items[index];
    AUTO_FREE char *cause = report_cause(run);
    fprintf(stream, "run %*zu of %u  seed %-*u  ", snprintf(NULL, 0, "%u", trial->planned), index + 1,
            trial->planned, snprintf(NULL, 0, "%u", trial->first_seed + trial->planned - 1), run->seed);
    print_styled(stream, styles[run->result], "%-5s", run_result_names[run->result]);
    print_line(stream, " %5.1f s%s%s", run->seconds, cause ? "  " : "", cause ? cause : "");
}

static void print_powers(const struct trial *trial, bool shows_all)
{
    unsigned runs = (unsigned)trial->runs.count, passes = trial->counts[JUNIT_PASSED];
    unsigned errors = trial->counts[JUNIT_ERROR];
    putchar('\n');
    print_styled(stdout, STYLE_BOLD, "%s: %u of %u run%s passed", trial->scenario.name, passes, runs,
                 runs == 1 ? "" : "s");
    if (errors)
        printf("; %u could not be judged, which counts as not passing", errors);
    if (trial->interruption)
        printf("; interrupted with %u to go", trial->planned - runs);
    putchar('\n');
    for (unsigned power = 1; power <= runs; power++) {
        bool is_power_of_two = !(power & (power - 1));
        if (shows_all || power <= POWERS_SHOWN || is_power_of_two || power == runs)
            printf("  pass^%-*u  %.4f\n", snprintf(NULL, 0, "%u", runs), power, report_power(trial, power));
    }
}

static void print_reasons(const struct trial *trial)
{
    AUTO_BARS struct bars bars = axis_bars(&trial->reasons);
    if (bars.count)
        print_heading("Runs that did not pass, by reason");
    vector_each(bar, &bars)
        histogram_print_bar(bar, (long long)trial->runs.count, STYLE_RED);
}

static void add_share(strings *cells, const char *indent, unsigned count, unsigned of)
{
    strings_keep(cells, of ? format_string("%s%u of %u", indent, count, of) : format_string("%s-", indent));
}

static void print_differences(const struct differences *differences, bool shows_all)
{
    AUTO_VECTOR feature_list ranked = differences_rank(differences);
    AUTO_STRINGS strings cells = {0};
    size_t shown[FEATURE_KIND_COUNT] = {0}, hidden = 0;
    vector_each(item, &ranked) {
        const struct feature *feature = *item;
        if (!shows_all && shown[feature->kind]++ >= FEATURES_SHOWN) {
            hidden++;
            continue;
        }
        add_share(&cells, "  ", feature->passed.count, differences->passed);
        add_share(&cells, "", feature->failed.count, differences->failed);
        strings_add(&cells, feature_kind_names[feature->kind]);
        strings_keep(&cells, feature->variant ? format_string("%s (%s)", feature->subject, feature->variant)
                                              : copy_string(feature->subject));
    }
    print_heading("How the runs differed");
    if (ranked.count)
        print_table(STRINGS("  passed", "failed", "kind", "what"), &cells);
    else
        puts("  In no file, command, fault, denial or exit status.");
    if (hidden)
        printf("  and %zu more; --all shows them\n", hidden);
    if (differences->is_cut)
        puts("  The runs did too many different things to compare them all.");
}

// An error comes first, as it has to be mended before the figures mean much.
static void print_example(const struct trial *trial)
{
    const struct trial_run *worst = trial->runs.items;
    vector_each(run, &trial->runs)
        worst = run->result > worst->result ? run : worst;
    if (!worst || worst->result == JUNIT_PASSED)
        return;
    AUTO_FREE char *output = worst->output ? copy_string(worst->output) : NULL;
    AUTO_FREE char *repeat_command = report_repeat_command(trial, worst->seed);
    print_heading("Seed %u: %s", worst->seed, worst->reason);
    for (char *rest = output, *line; (line = strsep(&rest, "\n")) && rest;)
        print_line(stdout, "  %s", line);
    print_line(stdout, "  to repeat it: %s", repeat_command);
}

static void print_kept(const struct trial *trial)
{
    print_heading(
        "Kept; `picket changes SANDBOX --diff` shows a run's files, and `picket discard` drops them");
    vector_each(run, &trial->runs)
        if (run->directory)
            print_line(stdout, "  %-10s  %s", run->sandbox ? run->sandbox : "-", run->directory);
}

void report_print(const struct trial *trial, bool shows_all)
{
    print_powers(trial, shows_all);
    print_reasons(trial);
    if (trial->denials.denied.total || trial->denials.audited.total || trial->denials.lost) {
        putchar('\n');
        histogram_print(&trial->denials, shows_all ? SIZE_MAX : BARS_SHOWN);
    }
    if (trial->differences.passed + trial->differences.failed > 1)
        print_differences(&trial->differences, shows_all);
    print_example(trial);
    if (trial->keeps && trial->runs.count)
        print_kept(trial);
    vector_each(requirement, &trial->requirements) {
        AUTO_FREE char *verdict = report_requirement(trial, requirement);
        fputs(requirement == trial->requirements.items ? "\n" : "", stdout);
        print_styled(stdout, trial_meets(trial, requirement) ? STYLE_GREEN : STYLE_RED, "%s", verdict);
        putchar('\n');
    }
}
