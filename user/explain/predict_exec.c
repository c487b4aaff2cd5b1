// Finds the files that an exec would open, as the kernel and env do, and takes its steps with them.
#include <sys/param.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "explain/executable.h"
#include "explain/predict.h"

// The kernel's limit within one exec. It also ends scripts that lead to each other through env.
#define MAX_INTERPRETERS 5

struct attempt {
    const struct predictor *predictor;
    struct prediction *prediction;
    struct pk_task task;
    struct executable top; // The last file opened.
    strings argv;          // The kernel's copy.
    char *missing;         // The first file that is not there.
};

// Puts copies of `words` in place of the first `count` of argv.
static void replace_words(strings *argv, size_t count, const strings *words)
{
    strings replaced = {0};
    strings_add_copies(&replaced, words);
    for (size_t index = count; index < argv->count; index++)
        strings_add(&replaced, argv->items[index]);
    strings_free(argv);
    *argv = replaced;
}

// A denial is the answer. Failing that, the first step that names a rule is.
static bool take_step(struct attempt *attempt, struct prediction *step)
{
    struct prediction *answer = attempt->prediction;
    bool is_allowed = !step->verdict.class;
    if (!is_allowed || !answer->record || !*answer->verdict.rule_name) {
        prediction_free(answer);
        *answer = (struct prediction){step->verdict, TAKE(step->record)};
    }
    return is_allowed;
}

static bool may_open(struct attempt *attempt, const char *path)
{
    AUTO_PREDICTION struct prediction step = {0};
    return predict_file(attempt->predictor, path, false, &step) == 0 &&
           (!step.verdict.class || take_step(attempt, &step));
}

static bool open_program(struct attempt *attempt, const char *path)
{
    AUTO_FREE char *file = predictor_resolve(attempt->predictor, path);
    struct stat status;
    executable_free(&attempt->top);
    if (predictor_stat(attempt->predictor, file, &status) && S_ISREG(status.st_mode))
        attempt->top = executable_read(file);
    else if (!attempt->missing)
        attempt->missing = copy_string(file);
    return may_open(attempt, path);
}

static bool judge(struct attempt *attempt, const char *path, enum pk_exec_step which)
{
    AUTO_FREE char *file = predictor_resolve(attempt->predictor, path);
    const strings *argv = &attempt->argv;
    struct stat status = {0};
    predictor_stat(attempt->predictor, file, &status);
    struct program program = {
        .path = file,
        .inode = status.st_ino,
        .size = (__u64)status.st_size,
        .argv = argv->items,
        .argc = argv->count,
        .flags = attempt->top.is_script ? PK_EXEC_SCRIPT : 0,
        .step = which,
    };
    AUTO_PREDICTION struct prediction step = {0};
    prediction_set(&step, PK_OP_EXEC, file,
                   query_exec(plan_rules(attempt->predictor->plan), &program, &attempt->task));
    json_set_strings(step.record, "argv", argv->items, argv->count);
    return take_step(attempt, &step);
}

// One execve. Returns whether it led to env on a "#!" line, which will make another.
static bool execute(struct attempt *attempt, const char *path)
{
    if (!open_program(attempt, path))
        return false;
    // A script sees the name it was run by, not argv[0].
    if (attempt->top.is_script) {
        free(attempt->argv.items[0]);
        attempt->argv.items[0] = copy_string(path);
    }
    if (!judge(attempt, path, PK_STEP_FILE))
        return false;

    size_t depth = 0;
    for (; attempt->top.interpreter.count && depth < MAX_INTERPRETERS; depth++) {
        replace_words(&attempt->argv, 0, &attempt->top.interpreter);
        const char *interpreter = attempt->argv.items[0];
        if (!open_program(attempt, interpreter) || !judge(attempt, interpreter, PK_STEP_INTERPRETER))
            return false;
    }
    if (attempt->top.loader && !may_open(attempt, attempt->top.loader))
        return false;
    if (depth && !judge(attempt, attempt->argv.items[0], PK_STEP_COMMITTED))
        return false;
    pk_commit_exec(&attempt->task, depth, (__u32)attempt->argv.count);
    return pk_exec_is_relayed(&attempt->task, depth);
}

// As a shell finds it. One that is not installed is put where it most likely would be.
static char *find_program(const struct predictor *predictor, const char *name)
{
    if (strchr(name, '/'))
        return copy_string(name);
    AUTO_FREE char *directories = copy_string(predictor->plan->context.search_path);
    for (char *rest = directories, *directory; (directory = strsep(&rest, ":"));) {
        AUTO_FREE char *candidate = path_join(*directory ? directory : ".", name);
        AUTO_FREE char *file = predictor_resolve(predictor, candidate);
        struct stat status;
        if (predictor_stat(predictor, file, &status) && S_ISREG(status.st_mode) && (status.st_mode & 0111))
            return TAKE(candidate);
    }
    return path_join("/usr/bin", name);
}

// Turns the argv of `#!/usr/bin/env [-S] program` into the one that env goes on to run.
static bool pass_through_env(struct attempt *attempt)
{
    AUTO_STRINGS strings argv = {0};
    char *rest = attempt->argv.items[1];
    bool splits = text_starts_with(rest, "-S");
    rest += splits ? 2 : 0;
    for (char *word; (word = strsep(&rest, splits ? " \t" : ""));)
        if (*word && (argv.count || (*word != '-' && !strchr(word, '='))))
            strings_add(&argv, word);
    replace_words(&attempt->argv, 2, &argv);
    return attempt->argv.count;
}

// When the dynamic loader is run directly, the file it is given is the real program.
static void load_directly(struct attempt *attempt)
{
    replace_words(&attempt->argv, 1, &(strings){0});
    const char *path = attempt->argv.count ? attempt->argv.items[0] : "";
    if (*path && *path != '-' && open_program(attempt, path))
        judge(attempt, path, PK_STEP_LOADED);
}

int predict_exec(const struct predictor *predictor, const strings *argv, struct prediction *prediction)
{
    if (!argv->count || !*argv->items[0])
        return fail(EINVAL, "the program's name is empty");
    prediction_free(prediction);
    struct attempt attempt = {.predictor = predictor, .prediction = prediction};
    strings_add_copies(&attempt.argv, argv);
    unsigned fault = 0;
    bool goes_on = true;
    for (size_t round = 0; goes_on && round < MAX_INTERPRETERS; round++) {
        AUTO_FREE char *path = find_program(predictor, attempt.argv.items[0]);
        goes_on = execute(&attempt, path) && pass_through_env(&attempt);
        fault = MAX(fault, attempt.task.fault_rule);
    }
    if (attempt.task.loader_argc)
        load_directly(&attempt);
    prediction->verdict.fault = prediction->verdict.class ? 0 : fault;
    if (attempt.missing) {
        AUTO_FREE char *note =
            format_string("there is no program at %s; it was judged as if one appeared", attempt.missing);
        json_set_string(prediction->record, "note", note);
    }
    executable_free(&attempt.top);
    strings_free(&attempt.argv);
    free(attempt.missing);
    return 0;
}
