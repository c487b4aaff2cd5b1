// Turns records of execs into their steps. Of a script's exec, the log has either the script or, if no entry
// lists it, the interpreter; and any step that was refused. The steps that are missing are filled in.
#include "base/files.h"
#include "base/text.h"
#include "event/action.h"
#include "event/notation.h"
#include "event/redact.h"
#include "replay/replay_judge.h"

struct attempt {
    struct effective_policy *effective;
    struct exec_state *state;
    const cJSON *record;
    struct judgement result;
};

static unsigned severity(const struct judgement *judgement)
{
    if (judgement->unknown)
        return 2;
    return verdict_denies(&judgement->verdict) ? 3 : judgement->verdict.class != PK_ALLOWED;
}

// The first denial is the answer. Failing that, the first step that names a rule is.
static void add_step(struct attempt *attempt, struct judgement step)
{
    unsigned so_far = severity(&attempt->result);
    if (severity(&step) > so_far || (!so_far && !*attempt->result.verdict.rule_name))
        attempt->result = step;
}

// With `only_allowing`, in the lists that can allow a command.
static bool mentions(const struct policy *policy, const char *text, bool only_allowing)
{
    static const enum policy_list lists[] = {LIST_COMMANDS_ALLOWED, LIST_ACTIONS, LIST_COMMANDS_DENIED,
                                             LIST_TRIP_COMMANDS};
    for (size_t index = 0; index < (only_allowing ? 2 : ARRAY_LENGTH(lists)); index++)
        vector_each(entry, &policy->lists[lists[index]])
            if (strstr(entry->text, text))
                return true;
    return false;
}

// Whether an entry could spell a word that is partly redacted, going by how the word or its value starts.
static bool could_be_spelt(const struct effective_policy *effective, const char *word)
{
    const char *hidden = strstr(word, REDACTED);
    if (!hidden)
        return false;
    const char *equals = memchr(word, '=', (size_t)(hidden - word));
    const char *value = *word != '-' ? word : equals ? equals + 1 : hidden;
    AUTO_FREE char *start = must(strndup(value, (size_t)(hidden - value)));
    bool could =
        mentions(&effective->plan->policy, start, false) || mentions(&effective->plan->granted, start, false);
    for (size_t layer = 0; layer < PK_CEILINGS; layer++)
        could |= mentions(&effective->ceiling.layers[layer], start, false);
    return could;
}

// Asks as if the arguments were cut at the first such word: the matcher knows whether a rule
// could still match.
static bool hangs_on_redacted(const struct attempt *attempt, struct program program,
                              const struct verdict *verdict)
{
    if (program.argc && strstr(*program.argv, REDACTED))
        return true;
    size_t known = 1;
    while (known < program.argc && !could_be_spelt(attempt->effective, program.argv[known]))
        known++;
    if (known >= program.argc)
        return false;
    program.argc = known;
    program.is_cut = true;
    struct pk_task task = attempt->state->task;
    if (query_exec(attempt->effective->rules, &program, &task).class == PK_ARG_OVERFLOW)
        return true;
    AUTO_FREE char *with_words = format_string("%s ", path_name(*program.argv));
    return verdict->rule == PK_RULE_NOT_LISTED && record_was_allowed(attempt->record) &&
           mentions(&attempt->effective->plan->policy, with_words, true);
}

static const char *find_doubt(const struct attempt *attempt, const struct program *program,
                              const struct verdict *verdict)
{
    const struct effective_policy *effective = attempt->effective;
    // The kernel saw those words, under these very rules.
    bool is_confirmed = !effective->candidate &&
                        record_has(attempt->record, "verdict", "deny") == verdict_denies(verdict) &&
                        record_was_allowed(attempt->record) == !verdict->class;
    if (json_is_true(attempt->record, "redacted") && !is_confirmed &&
        hangs_on_redacted(attempt, *program, verdict))
        return "a rule might match the arguments that were redacted";
    if (verdict->class == PK_ARG_OVERFLOW && effective->candidate &&
        !record_has(attempt->record, "class", "ARG_OVERFLOW"))
        return "a rule might match the arguments that were cut";
    if (verdict->rule == PK_RULE_NOT_LISTED && !verdict->by_ceiling && program->argc &&
        effective_policy_lacks_program(effective, path_name(program->argv[0])) &&
        !query_allows(effective->rules.policy, program->path, true))
        return "the log does not say which file that name meant on the PATH";
    return NULL;
}

// The kernel opens each file first, and that is recorded only if it is refused.
static void check_opening(struct attempt *attempt, const char *file)
{
    const struct effective_policy *effective = attempt->effective;
    if (!effective->candidate || *file != '/')
        return;
    struct verdict verdict = query_path(effective->rules, file, PK_KIND_FILE, false);
    if (verdict.class && !query_path(effective->recorded_rules, file, PK_KIND_FILE, false).class)
        add_step(attempt, (struct judgement){verdict});
}

static struct program program_of(const struct attempt *attempt, const char *file, char *const *argv,
                                 size_t argc)
{
    const struct fact *fact = facts_find(&attempt->effective->plan->facts, file);
    uint64_t inode = fact ? fact->inode : 0, size = fact ? fact->size : 0;
    AUTO_FREE char *target = json_raw_string(attempt->record, "target");
    if (target && text_equal(target, file) && json_member(attempt->record, "fileId"))
        file_id_parse(json_string(attempt->record, "fileId", ""), &inode, &size);
    return (struct program){file, inode, size, argv, argc, json_is_true(attempt->record, "argvCut")};
}

static void take_step(struct attempt *attempt, struct program program, enum pk_exec_step step)
{
    program.step = step;
    if (action_kind_of(attempt->record) == ACTION_APPROVED)
        program.flags |= PK_EXEC_APPROVED;
    if (step != PK_STEP_COMMITTED)
        check_opening(attempt, program.path);
    struct pk_task task = attempt->state->task;
    struct verdict verdict = query_exec(attempt->effective->rules, &program, &task);
    add_step(attempt, (struct judgement){verdict, find_doubt(attempt, &program, &verdict)});
    attempt->state->task = task;
}

static void commit(struct exec_state *state, bool is_interpreted)
{
    // Replay needs only to know that there is a program to load, as the next record has its arguments.
    pk_commit_exec(&state->task, is_interpreted, 1);
    state->done = STEP_NONE;
}

// After the commit, the argv is the interpreter, the one argument that "#!" may have, and the script.
static void fill_in_script(struct attempt *attempt, const strings *argv)
{
    bool has_argument = record_has(attempt->record, "step", "commit") && argv->count > 2 &&
                        (*argv->items[1] == '-' || text_equal(path_name(argv->items[0]), "env") ||
                         (!strchr(argv->items[1], '/') && strchr(argv->items[2], '/')));
    size_t first = has_argument ? 2 : 1;
    AUTO_FREE char *directory = json_raw_string(attempt->record, "cwd");
    const char *called = argv->items[first];
    AUTO_FREE char *path =
        *called == '/' ? copy_string(called) : path_join(directory ? directory : "/", called);
    AUTO_FREE char *file = effective_policy_resolve(attempt->effective, path);
    struct program script = program_of(attempt, file, argv->items + first, argv->count - first);
    script.flags = PK_EXEC_SCRIPT;
    take_step(attempt, script, PK_STEP_FILE);
}

struct judgement replay_exec(struct effective_policy *effective, struct exec_state *state,
                             const cJSON *record)
{
    struct attempt attempt = {effective, state, record};
    AUTO_FREE char *file = json_raw_string(record, "target");
    AUTO_STRINGS strings argv = {0};
    json_raw_strings(record, "argv", &argv);
    bool is_commit = record_has(record, "step", "commit");
    bool is_interpreter = is_commit || record_has(record, "step", "interpreter");
    if (!file || !*file || !json_member(record, "argv") || (is_interpreter && argv.count < 2))
        return MALFORMED;
    struct program program = program_of(&attempt, file, argv.items, argv.count);
    program.flags = json_is_true(record, "script") ? PK_EXEC_SCRIPT : 0;
    if (!is_interpreter && state->task.loader_argc) {
        take_step(&attempt, program, PK_STEP_LOADED);
        state->task.loader_argc = 0; // Even if a candidate refuses it.
        return attempt.result;
    }
    if (!is_interpreter) {
        take_step(&attempt, program, PK_STEP_FILE);
        state->done = STEP_SCRIPT;
        if (!program.flags)
            commit(state, false);
        return attempt.result;
    }

    if (state->done == STEP_NONE)
        fill_in_script(&attempt, &argv);
    if (state->done != STEP_INTERPRETER || !is_commit)
        take_step(&attempt, program, PK_STEP_INTERPRETER);
    // After a refusal, no record of the commit follows.
    if (is_commit || record_has(record, "verdict", "deny"))
        take_step(&attempt, program, PK_STEP_COMMITTED);
    commit(state, true);
    state->done = is_commit ? STEP_NONE : STEP_INTERPRETER;
    return attempt.result;
}

struct judgement replay_interpreter(struct effective_policy *effective, struct exec_state *state,
                                    const cJSON *script, const char *file)
{
    if (!file) {
        bool decides = false;
        for (size_t layer = 0; layer <= PK_CEILINGS; layer++)
            decides |= state->task.pending.lineages.all[layer].role == PK_ROLE_UNLISTED_SCRIPT;
        commit(state, false);
        return (struct judgement){
            .unknown = decides ? "it depends on the script's interpreter, which no record names" : NULL};
    }
    // The "#!" line may have called it by any of its names.
    AUTO_STRINGS strings names = {0};
    effective_policy_name_program(effective, file, &names);
    const struct exec_state before = *state;
    struct judgement mildest = {0};
    vector_each(name, &names) {
        struct exec_state tried = before;
        struct attempt attempt = {effective, &tried, script};
        take_step(&attempt, program_of(&attempt, file, name, 1), PK_STEP_INTERPRETER);
        if (name == names.items || severity(&attempt.result) < severity(&mildest)) {
            mildest = attempt.result;
            *state = tried;
        }
    }
    commit(state, true);
    return mildest;
}
